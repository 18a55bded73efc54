package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// flushWait is how long a read waits for this node's earlier writes.
const flushWait = 2 * time.Second

// queue is the journals that the writer still has work to do for.
type queue struct {
	*backend
	bytes atomic.Int64 // waiting in all journals
	wake  chan struct{}
	// delivers says that new calls join the queue for webhooks.
	delivers atomic.Bool

	mu       sync.Mutex
	journals map[string]*journal
	advanced chan struct{} // closed and replaced after each of the writer's rounds
}

func newQueue(b *backend) *queue {
	return &queue{backend: b, wake: make(chan struct{}, 1), journals: map[string]*journal{}, advanced: make(chan struct{})}
}

func (q *queue) open(id string, sensitiveKeys []string) *journal {
	if taken := q.find(id); taken != nil && taken.epoch > 0 {
		return taken
	}
	sensitive, _ := json.Marshal(append([]string{}, sensitiveKeys...)) // strings always encode
	j := &journal{
		queue: q, id: id, origin: rand.Text(), sensitive: sensitive, userdata: map[string]write{},
		summary: outline{Summary: Summary{SessionID: id, Status: StatusActive}}, progress: progress{renewed: time.Now()},
	}
	if q.full() {
		q.Log.Error().Str("session_id", id).Msg("too many writes are waiting for Redis: this call will not be stored")
		j.closed = true
		return j
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.journals[id] = j
	return j
}

// adopt queues the journal of a call that was taken from another node, or must be written again.
func (q *queue) adopt(j *journal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.journals[j.id] = j
	q.wakeWriter()
}

func (q *queue) touchAll() {
	for _, j := range q.all() {
		j.touch()
	}
}

func (q *queue) full() bool { return q.bytes.Load() >= int64(q.tuning.totalQueue) }

func (q *queue) wakeWriter() { signal(q.wake) }

// signal never blocks: a signal that is already waiting serves for this one too.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (q *queue) find(id string) *journal {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.journals[id]
}

func (q *queue) holds(id string) bool { return q.find(id) != nil }

func (q *queue) all() []*journal {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Values(q.journals))
}

func (q *queue) remove(j *journal) {
	j.discard()
	q.forget(j)
}

// forget takes out a journal that has nothing waiting. It can be adopted again.
func (q *queue) forget(j *journal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.journals[j.id] == j {
		delete(q.journals, j.id)
	}
}

// oldest is when the oldest write with work left was queued, or zero.
func (q *queue) oldest() (oldest time.Time) {
	for _, j := range q.all() {
		if t := j.oldest(); !t.IsZero() && (oldest.IsZero() || t.Before(oldest)) {
			oldest = t
		}
	}
	return oldest
}

func (q *queue) lag() time.Duration {
	if oldest := q.oldest(); !oldest.IsZero() {
		return time.Since(oldest)
	}
	return 0
}

// advance makes those who wait for the writer look again.
func (q *queue) advance() {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.advanced)
	q.advanced = make(chan struct{})
}

func (q *queue) await(ctx context.Context, done func() bool) error {
	for {
		q.mu.Lock()
		advanced := q.advanced
		q.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitAll waits until the writes so far are everywhere that they go.
func (q *queue) awaitAll(ctx context.Context) error {
	now := time.Now()
	return q.await(ctx, func() bool {
		oldest := q.oldest()
		return oldest.IsZero() || oldest.After(now)
	})
}

// settle is a brief awaitAll, for reads that span calls. They go ahead if it
// runs out: one call that cannot be written must not hide the others.
func (q *queue) settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushWait)
	defer cancel()
	_ = q.awaitAll(ctx)
}

// awaitCall waits briefly until a call's writes so far are in its own keys.
func (q *queue) awaitCall(ctx context.Context, id string) error {
	j, now := q.find(id), time.Now()
	if j == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, flushWait)
	defer cancel()
	if err := q.await(ctx, func() bool { return j.storedUpTo(now) }); err != nil {
		return fmt.Errorf("the call's latest writes have not reached Redis: %w", err)
	}
	return nil
}
