package gemini

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/internal/model/mailbox"
	"github.com/callengine/callengine/llm"
)

// What may wait for the server: about five minutes of audio. Past it the session is lost.
const (
	maxWaitingSteps = 16_000
	maxWaitingBytes = 16 << 20
)

var errBehind = errors.New("the Gemini server has fallen too far behind")

// step is a call of one of the session's methods.
type step func(*conversation)

// session keeps a socket whose setup is the latest, and holds every other call
// back until the server has accepted that. The history goes only with the first
// of those calls, so a new history costs nothing, and a new setup one more dial.
type session struct {
	model *Model
	box   *mailbox.Mailbox
	ctx   context.Context // ends with Close or Lost
	wake  chan struct{}

	mu       sync.Mutex
	prepared *llm.Setup // not yet seen by run
	begun    bool       // Listen or Respond has been called, which fixes the setup
	steps    []step
	waiting  int // bytes in steps
	overflow bool

	// The rest belongs to run.
	link         *link
	setup        llm.Setup
	wanted, sent []byte // setup messages
	connected    bool   // on any socket
	accepted     bool   // what was sent on this one
	owesReady    bool
	conversation *conversation // nil until it has begun
}

func newSession(model *Model, emit func(llm.Event)) *session {
	box := mailbox.New(emit)
	return &session{model: model, box: box, ctx: box.Context(), wake: make(chan struct{}, 1)}
}

func (s *session) Prepare(setup llm.Setup) {
	setup.History, setup.Tools = slices.Clone(setup.History), slices.Clone(setup.Tools)
	s.change(func() {
		if !s.begun {
			s.prepared = &setup
		}
	})
}

func (s *session) Listen(frames []byte) {
	frames = slices.Clone(frames)
	s.queue(len(frames), true, func(c *conversation) { c.listen(frames) })
}

func (s *session) Add(item llm.Item) {
	s.queue(len(item.Text), false, func(c *conversation) { c.untold.add(item) })
}

func (s *session) Answer(callID, result string) {
	s.queue(len(result), false, func(c *conversation) { c.untold.answer(callID, result) })
}

func (s *session) Respond(prompt llm.Prompt) {
	s.queue(len(prompt.Cue), true, func(c *conversation) { c.respond(prompt) })
}

func (s *session) Commit(itemID string, continues bool) {
	s.queue(0, false, func(c *conversation) { c.follow(turnStep{itemID: itemID, continues: continues}) })
}

func (s *session) Clear()                    { s.queue(0, false, (*conversation).clear) }
func (s *session) Forget(string)             {}
func (s *session) Retract()                  { s.Cancel() }
func (s *session) Cancel()                   { s.queue(0, false, (*conversation).cancel) }
func (s *session) Cut(string, time.Duration) {}
func (s *session) Close()                    { s.box.Close() }

func (s *session) queue(size int, begins bool, next step) {
	s.change(func() {
		s.begun = s.begun || begins
		s.overflow = s.overflow || len(s.steps) == maxWaitingSteps || s.waiting+size > maxWaitingBytes
		if !s.overflow && s.ctx.Err() == nil {
			s.steps, s.waiting = append(s.steps, next), s.waiting+size
		}
	})
}

func (s *session) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *session) emit(event llm.Event) { s.box.Queue(event) }

func (s *session) run() {
	defer s.box.Flush()
	s.link = s.model.endpoint.open(s.ctx)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var err error
		select {
		case <-s.ctx.Done():
			return
		case <-s.wake:
		case <-alarm.C:
		case n := <-s.link.news:
			err = s.take(n)
		}
		if err == nil {
			err = s.advance()
		}
		if err != nil {
			s.lose(s.model.endpoint.explain(err))
			return
		}
		if s.conversation != nil {
			if next := s.conversation.tick(time.Now()); !next.IsZero() {
				alarm.Reset(time.Until(next))
			}
		}
		s.box.Flush()
	}
}

// lose reports a full context for the reply that met it, too.
func (s *session) lose(err error) {
	if s.conversation != nil && errors.Is(err, llm.ErrContextFull) {
		s.conversation.fail(err)
	}
	s.emit(llm.Lost{Err: err})
}

func (s *session) take(n news) error {
	if n.err != nil {
		return n.err
	}
	if n.opened != nil {
		if s.link.socket = n.opened; !s.connected {
			s.connected = true
			s.emit(llm.Connected{})
		}
		return nil
	}
	m := n.message
	s.accepted = s.accepted || m.SetupComplete != nil && s.sent != nil
	if m.GoAway != nil {
		s.emit(llm.Expiring{})
	}
	if s.conversation == nil {
		return nil
	}
	return s.conversation.receive(m)
}

func (s *session) advance() (err error) {
	s.mu.Lock()
	prepared, overflow := s.prepared, s.overflow
	s.prepared = nil
	s.mu.Unlock()
	if overflow {
		return errBehind
	}
	if prepared != nil {
		s.setup, s.owesReady = *prepared, true
		if s.wanted, err = s.model.setupMessage(s.setup); err != nil {
			return permanent(fmt.Errorf("a tool's parameters or the options are not JSON: %w", err))
		}
		if s.sent != nil && !bytes.Equal(s.sent, s.wanted) {
			s.link.close()
			s.link, s.sent, s.accepted = s.model.endpoint.open(s.ctx), nil, false
		}
	}
	if s.sent == nil && s.wanted != nil && s.link.socket != nil {
		s.sent = s.wanted
		s.link.socket.Send(s.sent)
	}
	if !s.accepted {
		return nil
	}
	if s.owesReady {
		s.owesReady = false
		s.emit(llm.Ready{})
	}
	for _, next := range s.takeSteps() {
		if s.conversation == nil {
			s.send(historyMessage(s.setup.History, s.setup.Retry))
			s.conversation, s.setup = newConversation(s.setup, s.send, s.emit), llm.Setup{}
			s.conversation.thinksAside = s.model.thinksAside()
			if !s.model.endpoint.google { // Google heeds the signals, and would bill the silence
				s.conversation.padding = turnPadding
			}
		}
		next(s.conversation)
	}
	return nil
}

// takeSteps gives nothing until the setup is final, and has been seen.
func (s *session) takeSteps() (steps []step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun && s.prepared == nil {
		steps, s.steps, s.waiting = s.steps, nil, 0
	}
	return steps
}

func (s *session) send(message object) {
	data, _ := json.Marshal(message) // strings, bytes and valid JSON cannot fail
	s.link.socket.Send(data)
}
