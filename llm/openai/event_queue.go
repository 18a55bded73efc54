package openai

import (
	"errors"

	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

// What is held back waits one round trip, so these are far from what a working
// server needs.
const (
	maxHeldEvents = 10_000
	maxHeldBytes  = socket.MaxMessage
)

var errUnconfirmed = errors.New("the server keeps replying without having accepted the setup")

// eventQueue holds the events that are yet to be emitted.
type eventQueue struct {
	ready     []llm.Event
	held      []llm.Event
	heldBytes int
	err       error
}

func (q *eventQueue) now(event llm.Event) { q.ready = append(q.ready, event) }

func (q *eventQueue) hold(event llm.Event) {
	switch e := event.(type) {
	case llm.Audio:
		q.heldBytes += len(e.Data)
	case llm.Words:
		q.heldBytes += len(e.Text)
	}
	if len(q.held) == maxHeldEvents || q.heldBytes > maxHeldBytes {
		q.err = errUnconfirmed
		return
	}
	q.held = append(q.held, event)
}

func (q *eventQueue) release() {
	q.ready = append(q.ready, q.held...)
	q.held, q.heldBytes = nil, 0
}

// flushTo hands the events that are ready to post.
func (q *eventQueue) flushTo(post func(...llm.Event)) {
	if len(q.ready) > 0 {
		post(q.ready...)
		clear(q.ready)
		q.ready = q.ready[:0]
	}
}
