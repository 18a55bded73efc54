package store

import (
	"context"
	"time"
)

// An id names one call for as long as anything of it is kept. Knows lets a
// second call be refused. One that starts all the same, in an outage or on two
// nodes at once, cannot read or write the keys of the first: see journal.origin.

const (
	idInUse   = -2 // write.lua's reply
	knowsWait = 200 * time.Millisecond
)

// Knows reports whether a call has had this id, here or on another node. If
// Redis does not answer at once it reports false, since calls go on without it.
func (r *Redis) Knows(id string) bool {
	if r.queue.holds(id) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), knowsWait)
	defer cancel()
	keys, _ := promptly(ctx, func(ctx context.Context) (int64, error) {
		// Not the userdata, which another program may write ahead of a call.
		return r.client.Exists(ctx, metaKey(id), fenceKey(id)).Result()
	})
	return keys > 0 || r.queue.holds(id)
}

// withdraw takes a call whose id was in use out of the index, or the first call
// would be listed twice.
func (w *writer) withdraw(ctx context.Context, l listing) {
	id := l.sessionID()
	first, ok := decodeSummary(w.client.HGet(ctx, metaKey(id), "summary").Val())
	if ok && newListing(first.StartedAt, id) != l {
		pipe := w.client.Pipeline()
		unlist(ctx, pipe, string(l))
		_ = exec(ctx, pipe) // the writer reports outages
	}
}
