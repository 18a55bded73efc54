package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// recentEntries is how far a follower may lag before it must read Redis itself.
	recentEntries = 2 * pageSize
	tailBlock     = time.Second
	// followerReads is how many followers may read Redis at once, which leaves
	// the rest of the connection pool to calls.
	followerReads = 4
)

// tail is a node's one blocking reader of the shared stream. It runs while
// there are followers, and never waits for any of them.
type tail struct {
	*backend
	wanted    chan struct{}
	readSlots chan struct{}

	mu        sync.Mutex
	followers map[string]map[chan struct{}]bool // by session id; "" follows all calls
	live      bool                              // recent is all that was read after base
	base      streamID
	recent    []streamEntry // its elements never change, so followers share them
}

func newTail(b *backend) *tail {
	return &tail{
		backend: b, wanted: make(chan struct{}, 1), readSlots: make(chan struct{}, followerReads),
		followers: map[string]map[chan struct{}]bool{},
	}
}

// subscribe returns a channel that is signalled when there may be more to read.
func (t *tail) subscribe(sessionID string) (wake <-chan struct{}, cancel func()) {
	c := make(chan struct{}, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.followers[sessionID] == nil {
		t.followers[sessionID] = map[chan struct{}]bool{}
	}
	t.followers[sessionID][c] = true
	signal(t.wanted)
	return c, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if delete(t.followers[sessionID], c); len(t.followers[sessionID]) == 0 {
			delete(t.followers, sessionID)
		}
	}
}

// since returns the entries after a place, if the tail has them all.
func (t *tail) since(after streamID) (entries []streamEntry, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.live || after.compare(t.base) < 0 {
		return nil, false
	}
	i, _ := slices.BinarySearchFunc(t.recent, after.next(), func(e streamEntry, id streamID) int { return e.id.compare(id) })
	return t.recent[i:], true
}

// end is the last place that the tail has read.
func (t *tail) end() streamID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.recent) == 0 {
		return t.base
	}
	return t.recent[len(t.recent)-1].id
}

func (t *tail) run(ctx context.Context) {
	for {
		select {
		case <-t.wanted:
		case <-ctx.Done():
			return
		}
		started, behind := false, false
		for ctx.Err() == nil && t.keepRunning() {
			var err error
			if started {
				behind, err = t.read(ctx, behind)
			} else {
				err = t.start(ctx)
				started = err == nil
			}
			if err != nil {
				sleep(ctx, retryInterval)
			}
		}
	}
}

// keepRunning reports whether anyone follows, and otherwise frees the entries.
func (t *tail) keepRunning() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.followers) == 0 {
		t.live, t.base, t.recent = false, streamID{}, nil
	}
	return len(t.followers) > 0
}

func (t *tail) start(ctx context.Context) error {
	end, err := t.streamEnd(ctx, sharedKey)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live, t.base = true, end
	for sessionID := range t.followers {
		t.wakeLocked(sessionID)
	}
	return nil
}

// read takes the next entries. Only a tail that is behind, after a failure or
// a full page, can have had entries trimmed from under it.
func (t *tail) read(ctx context.Context, behind bool) (stillBehind bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, tailBlock+ioTimeout)
	defer cancel()
	after := t.end()
	if !behind {
		streams, err := t.client.XRead(ctx, &redis.XReadArgs{
			Streams: []string{sharedKey, after.String()}, Count: pageSize, Block: tailBlock,
		}).Result()
		if missing(err) || err == nil && len(streams) == 0 {
			return false, nil
		}
		if err != nil || len(streams[0].Messages) == pageSize {
			return true, err
		}
		t.publish(decodeEntries(streams[0].Messages))
		return false, nil
	}
	p, err := t.readPage(ctx, sharedKey, after)
	if err != nil {
		return true, err
	}
	if p.trimmed && len(p.entries) == 0 {
		sleep(ctx, retryInterval) // the gap is told with the next entry
		return true, nil
	}
	if p.trimmed {
		p.entries[0].gapBefore = true
	}
	t.publish(p.entries)
	return p.full(), nil
}

func (t *tail) publish(entries []streamEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent = append(t.recent, entries...)
	if extra := len(t.recent) - recentEntries; extra > 0 {
		t.base, t.recent = t.recent[extra-1].id, t.recent[extra:]
	}
	t.wakeLocked("")
	for _, entry := range entries {
		t.wakeLocked(entry.Event.SessionID)
	}
}

func (t *tail) wakeLocked(sessionID string) {
	for c := range t.followers[sessionID] {
		signal(c)
	}
}
