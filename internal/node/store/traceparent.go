package store

import "context"

// kindTraceparent is a write, and the field of the meta hash that it sets.
const kindTraceparent = "traceparent"

// KeepTraceparent stores the trace of a call that this node holds. It does not block.
func (r *Redis) KeepTraceparent(id, traceparent string) {
	if j := r.queue.find(id); j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if !j.closed {
			j.traceparent = j.add(write{kind: kindTraceparent, value: []byte(traceparent)}).value
		}
	}
}

// Traceparent is empty for a call that was not traced.
func (r *Redis) Traceparent(ctx context.Context, id string) (string, error) {
	stored := r.client.HGet(ctx, metaKey(id), kindTraceparent)
	return stored.Val(), failure(stored)
}

// Traceparent is empty for a call that was not traced.
func (o *Orphan) Traceparent() string { return o.meta[kindTraceparent] }
