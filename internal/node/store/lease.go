package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const renewalsPerLease = 8

// lease is a node's claim on its calls: while its key exists, no other node
// takes them. Losing it ends nothing, so calls go on through an outage.
type lease struct {
	*backend
	queue *queue

	mu      sync.Mutex
	renewed time.Time // when the last renewal that worked was sent
	since   time.Time // from when Redis has taken renewals without a break
	checked chan struct{}
	pulse   atomic.Int64 // when the process was last known to run, in Unix ns
}

func newLease(b *backend, q *queue) *lease {
	l := &lease{backend: b, queue: q, checked: make(chan struct{})}
	l.pulse.Store(time.Now().UnixNano())
	return l
}

// doubt is a break in the renewals after which the lease may have run out.
func (l *lease) doubt() time.Duration { return l.tuning.lease / 2 }

func (l *lease) run(ctx context.Context) {
	_ = l.renew(ctx) // the writer reports outages
	for sleep(ctx, l.tuning.lease/renewalsPerLease) {
		_ = l.renew(ctx)
	}
}

// renew puts off the lease's end. After a break it has each call written, which
// shows those that were taken meanwhile, and spoils a takeover that is under way.
func (l *lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.doubt())
	defer cancel()
	sent := time.Now()
	err := l.client.SetArgs(ctx, leaseKey(l.node), 1, redis.SetArgs{TTL: l.tuning.lease, Get: true}).Err()
	if err != nil && !missing(err) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if missing(err) || time.Since(l.renewed) > l.doubt() {
		l.since = time.Now()
		l.queue.touchAll()
	}
	l.renewed = sent
	return nil
}

// steady reports that every node which reaches Redis has had time to renew its
// lease. Just after an outage, all of them have run out.
func (l *lease) steady() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.renewed) <= l.doubt() && time.Since(l.since) >= l.tuning.lease
}

// stoodStill goes by the wall clock, which also runs while a machine is suspended.
func (l *lease) stoodStill() bool { return time.Now().UnixNano()-l.pulse.Load() > int64(l.doubt()) }

// watchPauses does no I/O unless the process has stood still, so that a slow
// Redis is never taken for a pause.
func (l *lease) watchPauses(ctx context.Context) {
	for sleep(ctx, l.tuning.lease/renewalsPerLease) {
		l.takePulse(ctx)
	}
}

func (l *lease) takePulse(ctx context.Context) {
	now := time.Now()
	if l.stoodStill() && l.checkCalls(ctx) != nil {
		now = time.Now() // Redis does not answer, and calls do not wait out an outage
	}
	l.pulse.Store(now.UnixNano())
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.checked)
	l.checked = make(chan struct{})
}

// checkCalls returns once OnLost has been told of each call that was taken.
func (l *lease) checkCalls(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	if err := l.renew(ctx); err != nil {
		return err
	}
	l.queue.touchAll()
	now := time.Now()
	for _, j := range l.queue.all() {
		if err := l.queue.await(ctx, func() bool { return j.storedUpTo(now) }); err != nil {
			return err
		}
	}
	return nil
}

// Awake returns at once, unless the whole process has just stood still for so
// long that its calls may have been taken. Then it waits, for ioTimeout at most,
// until OnLost has been told of those.
func (r *Redis) Awake() {
	for l := r.lease; l.stoodStill(); {
		l.mu.Lock()
		checked := l.checked
		l.mu.Unlock()
		if !l.stoodStill() {
			return
		}
		select {
		case <-checked:
		case <-r.closed:
			return
		}
	}
}
