package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/call"
)

// recheckInterval is how often a follower looks without being woken. It covers
// a call's events that never showed in the shared stream.
const recheckInterval = 2 * time.Second

var errClosed = errors.New("the store is closed")

// Filter selects events.
type Filter struct {
	Types     []string // empty for all
	SessionID string   // reads that call's own stream, whose ids are its own
	After     string   // the ID of the last entry seen, with the same SessionID
	FromStart bool     // with no After: begin with what is stored, not with what is new
	Follow    bool     // wait for more, through outages too
	// Ready, if set, is called once before any entry, when the starting point is
	// fixed: no event written after it is missed.
	Ready func()
}

// Entry is an event with its place in a stream, or a gap.
type Entry struct {
	ID    string
	Event call.Event
	// Gap says that entries here may have been trimmed away. ID and Event are then empty.
	Gap bool
}

// Events gives yield each event that passes the filter, in stream order, and
// returns yield's first error. With Follow it runs until then, or until ctx ends
// or the store closes; if the one call that it follows is erased, it returns
// [ErrNotFound]. yield may be as slow as it likes, and must not change a payload.
func (r *Redis) Events(ctx context.Context, filter Filter, yield func(Entry) error) error {
	e := &eventReader{Filter: filter, tail: r.tail, key: sharedKey, yield: yield, resuming: filter.After != ""}
	if filter.SessionID != "" {
		e.key = eventsKey(filter.SessionID)
	}
	if e.resuming {
		var ok bool
		if e.after, ok = parseStreamID(filter.After); !ok {
			return ErrBadCursor
		}
	}
	if !filter.Follow {
		r.queue.settle(ctx)
	}
	end, err := inSlot(ctx, r.tail, func() (streamID, error) { return r.streamEnd(ctx, e.key) })
	if err != nil {
		return fmt.Errorf("read events from Redis: %w", err)
	}
	if e.after.compare(end) > 0 && time.Until(time.UnixMilli(int64(e.after.ms))) > 24*time.Hour {
		return ErrBadCursor // no entry would ever follow it
	}
	if !e.resuming && !filter.FromStart {
		e.after = end
	}
	if filter.Ready != nil {
		filter.Ready()
	}
	if filter.Follow {
		return e.follow(ctx, r.closed)
	}
	return e.replay(ctx, end)
}

// inSlot runs a follower's read of Redis when its turn comes.
func inSlot[T any](ctx context.Context, t *tail, read func() (T, error)) (T, error) {
	select {
	case t.readSlots <- struct{}{}:
		defer func() { <-t.readSlots }()
		return read()
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}

// eventReader is the state of one call of Events.
type eventReader struct {
	Filter
	tail     *tail
	key      string
	yield    func(Entry) error
	after    streamID
	lastSeq  int  // of one call: after a failover, its stream has events again under new ids
	resuming bool // after came from the client, and is not yet known to be in the stream
}

func (e *eventReader) replay(ctx context.Context, end streamID) error {
	for {
		p, err := e.fetch(ctx)
		if err != nil {
			return fmt.Errorf("read events from Redis: %w", err)
		}
		p.entries = slices.DeleteFunc(p.entries, func(entry streamEntry) bool { return entry.id.compare(end) > 0 })
		if err := e.deliver(p); err != nil || !p.full() {
			return err
		}
	}
}

func (e *eventReader) follow(ctx context.Context, closed <-chan struct{}) error {
	wake, cancel := e.tail.subscribe(e.SessionID)
	defer cancel()
	recheck := time.NewTicker(recheckInterval)
	defer recheck.Stop()
	// The past is read from Redis, since the tail still has what has been erased.
	for caughtUp := false; ; {
		if entries, ok := e.tail.since(e.after); ok && caughtUp && e.SessionID == "" {
			if err := e.deliver(page{entries: entries}); err != nil {
				return err
			}
		} else {
			tailEnd := e.tail.end()
			if p, err := e.fetch(ctx); errors.Is(err, ErrNotFound) {
				return err
			} else if err == nil { // an outage is waited out
				if err := e.deliver(p); err != nil {
					return err
				}
				if caughtUp = !p.full(); !caughtUp {
					continue
				}
				if e.SessionID == "" && tailEnd.compare(e.after) > 0 {
					e.after = tailEnd
				}
			}
		}
		select {
		case <-wake:
		case <-recheck.C:
		case <-closed:
			return errClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (e *eventReader) fetch(ctx context.Context) (page, error) {
	p, err := inSlot(ctx, e.tail, func() (page, error) { return e.tail.readPage(ctx, e.key, e.after) })
	if err != nil {
		return page{}, err
	}
	if e.Follow && e.SessionID != "" && p.trimmed && len(p.entries) == 0 {
		return page{}, ErrNotFound // a call's own stream only ever goes whole
	}
	// A reader with nothing left to read misses nothing when its last entry expires.
	p.trimmed = p.trimmed && (e.resuming || len(p.entries) > 0)
	e.resuming = false
	return p, nil
}

func (e *eventReader) deliver(p page) error {
	if p.trimmed {
		if err := e.yield(Entry{Gap: true}); err != nil {
			return err
		}
	}
	for _, entry := range p.entries {
		if entry.gapBefore {
			if err := e.yield(Entry{Gap: true}); err != nil {
				return err
			}
		}
		e.after = entry.id
		if e.SessionID != "" && entry.Event.Seq <= e.lastSeq {
			continue
		}
		e.lastSeq = entry.Event.Seq
		if entry.readable && (len(e.Types) == 0 || slices.Contains(e.Types, entry.Event.Type)) {
			if err := e.yield(entry.Entry); err != nil {
				return err
			}
		}
	}
	return nil
}
