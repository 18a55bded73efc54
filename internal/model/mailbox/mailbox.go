// Package mailbox carries a session's events to the engine as [llm.Model]
// promises: one at a time, in order, and never from inside a session's method.
package mailbox

import (
	"context"
	"errors"
	"sync"

	"github.com/callengine/callengine/llm"
)

// Limit is how many events may wait: several times what the longest reply makes.
const Limit = 16 << 10

var (
	// ErrNotTaken ends a session that has more than [Limit] events waiting.
	ErrNotTaken = errors.New("the session's events are not being taken")
	// ErrClosed is the cause of a closed mailbox's context.
	ErrClosed = errors.New("the session was closed")
)

// Mailbox is safe for concurrent use. It takes no event after an [llm.Lost],
// and has a goroutine only while events wait.
type Mailbox struct {
	emit func(llm.Event)
	ctx  context.Context
	end  context.CancelCauseFunc

	mu       sync.Mutex
	waiting  []llm.Event
	emitting bool
	emitted  sync.Cond // emitting has become false
}

// New returns a mailbox that delivers to emit.
func New(emit func(llm.Event)) *Mailbox {
	m := &Mailbox{emit: emit}
	m.ctx, m.end = context.WithCancelCause(context.Background())
	m.emitted.L = &m.mu
	return m
}

// Context is the session's: it ends at Close, or as soon as [llm.Lost] is queued.
func (m *Mailbox) Context() context.Context { return m.ctx }

// Post queues events and has them delivered. It never blocks, so it may be
// called with a lock held.
func (m *Mailbox) Post(events ...llm.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue(events)
	if !m.emitting && len(m.waiting) > 0 {
		m.emitting = true
		go func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.deliver()
		}()
	}
}

// Queue is Post for a caller that will Flush once it has let go of its lock.
func (m *Mailbox) Queue(events ...llm.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue(events)
}

// Flush delivers all that waits, on the calling goroutine. A socket's reader
// that flushes holds the server back when emit is slow, so nothing piles up.
func (m *Mailbox) Flush() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.emitting {
		m.emitted.Wait()
	}
	m.emitting = true
	m.deliver()
}

// Close drops what waits. It does not wait for an emit that is under way, which
// may itself be waiting for Close's caller. No other follows it.
func (m *Mailbox) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = nil
	m.end(ErrClosed)
}

func (m *Mailbox) queue(events []llm.Event) {
	for _, event := range events {
		if m.ctx.Err() != nil {
			return
		}
		if len(m.waiting) == Limit {
			event = llm.Lost{Err: ErrNotTaken}
		}
		m.waiting = append(m.waiting, event)
		if lost, ok := event.(llm.Lost); ok {
			m.end(lost.Err)
		}
	}
}

// deliver is called with the lock, and releases it around each emit.
func (m *Mailbox) deliver() {
	for len(m.waiting) > 0 {
		event := m.waiting[0]
		if m.waiting[0] = nil; len(m.waiting) == 1 {
			m.waiting = m.waiting[:0] // the next event needs no allocation
		} else {
			m.waiting = m.waiting[1:]
		}
		m.mu.Unlock()
		m.emit(event)
		m.mu.Lock()
	}
	m.emitting = false
	m.emitted.Broadcast()
}
