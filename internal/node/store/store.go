// Package store keeps calls in Redis: their userdata, their events, and an
// index of them. docs/redis.md describes the keys and what is promised of them.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
)

var (
	// ErrNotFound means that no such call is stored.
	ErrNotFound = errors.New("no such call")
	// ErrActive means that the call has not ended.
	ErrActive = errors.New("the call has not ended")
	// ErrBadCursor means that a cursor or event id is not one that the store gave out.
	ErrBadCursor = errors.New("not a cursor or event id that this server gave out")
	// ErrOutage is what [Outage] wraps a failure in.
	ErrOutage = errors.New("no answer from Redis")
)

// Outage marks a failure of Redis as one, unless the request caused it.
func Outage(err error) error {
	if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrBadCursor) || errors.Is(err, ErrIndexing) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrOutage, err)
}

// DefaultRetention is how long an ended call is kept unless Config says otherwise.
const DefaultRetention = 7 * 24 * time.Hour

const (
	ioTimeout     = 2 * time.Second // for one exchange with Redis
	retryInterval = 200 * time.Millisecond
)

// Config says where calls are kept, and for how long.
type Config struct {
	// URL names the Redis. Empty starts an embedded one, which keeps nothing after Close.
	URL string
	// Retention is how long an ended call is kept. Zero means a week.
	Retention time.Duration
	Log       zerolog.Logger
	// OnLost, if set, is told of a call of this node's that another node has taken
	// over, or ended as node_lost, or whose id proves to be another call's. Nothing
	// more of it is stored. It must not block.
	OnLost func(sessionID string)

	tuning tuning
}

// tuning holds the limits that tests make small. Zero is the default.
type tuning struct {
	heartbeat  time.Duration
	lease      time.Duration
	sharedCap  int64 // entries in the shared stream
	callQueue  int   // bytes that one call may have waiting
	totalQueue int   // bytes that all calls may
	history    int   // bytes of a call's events that are kept once stored
}

func (c *Config) setDefaults() {
	c.Retention = cmp.Or(c.Retention, DefaultRetention)
	t := &c.tuning
	t.heartbeat = cmp.Or(t.heartbeat, time.Second)
	t.lease = cmp.Or(t.lease, 2*time.Second)
	t.callQueue = cmp.Or(t.callQueue, 8<<20)
	t.totalQueue = cmp.Or(t.totalQueue, 256<<20)
	if c.URL == "" {
		t.sharedCap = cmp.Or(t.sharedCap, 10_000) // the embedded Redis reads a stream in linear time
	} else {
		t.history = cmp.Or(t.history, historyBytes) // the embedded Redis never fails over
	}
	t.sharedCap = cmp.Or(t.sharedCap, 100_000)
}

// backend is what every part of the store works with. It never changes.
type backend struct {
	Config
	client   redis.UniversalClient
	node     string
	troubles *troubles
}

// Redis is a [call.Store]. Its methods are safe for concurrent use.
type Redis struct {
	*backend
	queue    *queue
	tail     *tail
	lease    *lease
	witness  *witness
	restored atomic.Int64
	indexer  *indexer
	taking   sync.Map  // session IDs that Take is at work on
	embedded *embedded // nil with a real Redis

	closed  <-chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup
}

var _ call.Store = (*Redis)(nil)

// Open connects to Redis and checks the stored format. ctx bounds only that.
func Open(ctx context.Context, cfg Config) (*Redis, error) {
	cfg.setDefaults()
	if cfg.Retention < time.Millisecond {
		return nil, fmt.Errorf("a retention of %s keeps nothing: give a duration such as 168h", cfg.Retention)
	}
	logClientTo(cfg.Log)
	r := &Redis{backend: &backend{Config: cfg, node: strings.ToLower(rand.Text()[:12]), troubles: newTroubles(cfg.Log)}}
	url := cfg.URL
	var err error
	if url == "" {
		if r.embedded, err = startEmbedded(); err != nil {
			return nil, err
		}
		url = r.embedded.url
	}
	if r.client, err = connect(ctx, url); err != nil {
		r.embedded.close()
		return nil, err
	}
	r.client.AddHook(r.troubles)
	r.queue = newQueue(r.backend)
	r.witness = &witness{backend: r.backend, queue: r.queue}
	r.tail = newTail(r.backend)
	r.lease = newLease(r.backend, r.queue)
	r.indexer = &indexer{backend: r.backend, wake: make(chan struct{}, 1)}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.closed, r.stop = life.Done(), stop
	r.workers.Go(func() {
		(&writer{backend: r.backend, queue: r.queue, witness: r.witness, restored: &r.restored}).run(life)
	})
	r.workers.Go(func() { (&sweeper{backend: r.backend, holds: r.queue.holds}).run(life) })
	r.workers.Go(func() { r.tail.run(life) })
	r.workers.Go(func() { r.indexer.run(life) })
	r.workers.Go(func() { r.lease.run(life) })
	r.workers.Go(func() { r.lease.watchPauses(life) })
	if r.embedded == nil {
		r.workers.Go(func() { (&examiner{backend: r.backend, evicted: map[string]int64{}}).run(life) })
	}
	return r, nil
}

// Open starts a call's journal, or returns the one that Take has made.
func (r *Redis) Open(sessionID string, sensitiveKeys []string) call.Journal {
	return r.queue.open(sessionID, sensitiveKeys)
}

// Close writes what is queued, for as long as ctx allows, and disconnects.
// With no deadline on ctx, it gives up after ten seconds.
func (r *Redis) Close(ctx context.Context) error {
	select {
	case <-r.closed:
		return nil
	default:
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	err := r.queue.awaitAll(ctx)
	if err != nil {
		err = fmt.Errorf("the last %s of writes did not reach Redis: %w", r.Lag().Round(time.Millisecond), err)
	}
	r.stop()
	_ = r.client.Close() // wakes the workers that wait on a socket
	r.workers.Wait()
	r.embedded.close()
	return err
}

// Client is the store's connection, for what else the nodes share. It closes with the store.
func (r *Redis) Client() redis.UniversalClient { return r.client }

// Ping reports whether Redis answers.
func (r *Redis) Ping(ctx context.Context) error {
	_, err := promptly(ctx, func(ctx context.Context) (string, error) { return r.client.Ping(ctx).Result() })
	return err
}

// Lag is the age of the oldest write that has not reached Redis.
func (r *Redis) Lag() time.Duration { return r.queue.lag() }

// Restored counts the events that were written again, since Redis had lost them.
func (r *Redis) Restored() int64 { return r.restored.Load() }

// Node is the name under which this store holds calls. Each Open makes a new one.
func (r *Redis) Node() string { return r.node }

// promptly returns as soon as ctx ends, which the client does not while it
// waits on a socket. The read that is left behind ends within ioTimeout.
func promptly[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, ioTimeout)
		defer cancel()
		value, err := read(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
