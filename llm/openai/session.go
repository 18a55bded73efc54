package openai

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/callengine/callengine/internal/model/mailbox"
	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

// warmAckTimeout is how long a warm socket has to show that it lives.
const warmAckTimeout = 1500 * time.Millisecond

// session joins a conversation to a connection. Its methods and the
// connection's reader change the conversation under a lock, which is never held
// across I/O or emit.
type session struct {
	model *Model
	box   *mailbox.Mailbox
	ctx   context.Context // ends with Close or Lost

	mu     sync.Mutex
	talk   *conversation
	conn   *connection // nil while dialling
	trial  *trial      // nil once the server has acted on what it was sent
	expiry *time.Timer
}

// trial is what a warm connection has been sent and has not answered. If it
// never does, a new one is sent the same.
type trial struct {
	lines []byte
	timer *time.Timer
}

func newSession(model *Model, emit func(llm.Event)) *session {
	s := &session{model: model, talk: newConversation(*model.dialect)}
	s.box = mailbox.New(func(event llm.Event) { emit(model.endpoint.redact(event)) })
	s.ctx = s.box.Context()
	return s
}

func (s *session) Prepare(setup llm.Setup)      { s.change(func() { s.talk.prepare(setup) }) }
func (s *session) Listen(frames []byte)         { s.change(func() { s.talk.listen(frames) }) }
func (s *session) Add(item llm.Item)            { s.change(func() { s.talk.add(item) }) }
func (s *session) Answer(callID, result string) { s.change(func() { s.talk.answer(callID, result) }) }
func (s *session) Respond(prompt llm.Prompt)    { s.change(func() { s.talk.respond(prompt) }) }
func (s *session) Cancel()                      { s.change(s.talk.replies.cancel) }

func (s *session) Cut(itemID string, heard time.Duration) {
	s.change(func() { s.talk.replies.spoken.cut(itemID, heard) })
}

func (s *session) Commit(itemID string, continues bool) {
	s.change(func() { s.talk.commit(itemID, continues) })
}

func (s *session) Clear()               { s.change(s.talk.out.clear) }
func (s *session) Forget(itemID string) { s.change(func() { s.talk.turns.forget(itemID) }) }
func (s *session) Retract()             { s.change(s.talk.replies.retract) }
func (s *session) Close()               { s.box.Close() }

// change runs f under the lock, and passes on its effects.
func (s *session) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		f()
		s.settle(s.box.Post)
	}
}

// settle passes on what the conversation has to send and report, and ends a
// session that has failed.
func (s *session) settle(post func(...llm.Event)) {
	s.talk.advance()
	if err := s.talk.failure(); err != nil {
		if errors.Is(err, errOwnTurns) {
			s.model.ownTurns.Store(true)
		}
		s.talk.events.now(llm.Lost{Err: err})
	} else if s.conn != nil {
		s.talk.out.flushTo(s.send)
	}
	s.talk.events.flushTo(post)
}

func (s *session) send(lines []byte) {
	conn := s.conn
	conn.Send(lines)
	if t := s.trial; t != nil {
		if t.lines = append(t.lines, lines...); t.timer == nil {
			t.timer = time.AfterFunc(warmAckTimeout, func() {
				s.change(func() {
					if s.trial == t {
						conn.Close(socket.ErrSilent)
					}
				})
			})
		}
	}
}

func (s *session) endTrial() (unanswered []byte) {
	if s.trial != nil && s.trial.timer != nil {
		s.trial.timer.Stop()
		unanswered = s.trial.lines
	}
	s.trial = nil
	return unanswered
}

func (s *session) run(warm *connection) {
	err := s.connect(warm)
	s.model.pool.leave()
	s.box.Post(llm.Lost{Err: err})
}

// connect serves the session until it ends.
func (s *session) connect(warm *connection) error {
	var replay []byte
	if warm != nil {
		s.box.Post(llm.Connected{})
		var answered bool
		replay, answered = s.serve(warm, &trial{}, nil)
		if s.ctx.Err() != nil || answered || errors.Is(warm.Err(), llm.ErrPermanent) {
			return warm.Err()
		}
		if errors.Is(warm.Err(), socket.ErrSilent) {
			s.model.pool.distrust()
		}
	}
	fresh, err := s.model.endpoint.dial(s.ctx)
	if err != nil {
		return err
	}
	if warm == nil {
		s.box.Post(llm.Connected{})
	}
	s.serve(fresh, nil, replay)
	return fresh.Err()
}

// serve uses a connection, starting with replay, until its reader has ended.
func (s *session) serve(conn *connection, onTrial *trial, replay []byte) (unanswered []byte, answered bool) {
	defer context.AfterFunc(s.ctx, func() { conn.Close(context.Cause(s.ctx)) })()
	s.mu.Lock()
	s.conn, s.trial = conn, onTrial
	conn.giveTo(socket.LivePing, func(event *serverEvent) {
		s.receive(event)
		s.box.Flush()
	})
	s.watchExpiry()
	conn.Send(replay)
	s.settle(s.box.Post)
	s.mu.Unlock()
	<-conn.Done()

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.conn, answered = nil, s.trial == nil
	return s.endTrial(), answered
}

func (s *session) receive(event *serverEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.trial != nil && s.conn.Err() != nil {
		return
	}
	if s.trial != nil && event.Type == "error" && event.Error.Code == codeExpired {
		s.conn.Close(event.Error.err())
		return
	}
	if s.trial != nil && isAnswer(event.Type) {
		s.endTrial()
	}
	if event.Type == "session.updated" {
		s.model.pool.served()
	}
	if event.Session.ExpiresAt > 0 {
		s.watchExpiry()
	}
	s.talk.handle(event)
	s.settle(s.box.Queue)
}

// isAnswer tells a server's reactions from what it sends unasked.
func isAnswer(eventType string) bool {
	subject, _, _ := strings.Cut(eventType, ".")
	switch subject {
	case "error", "conversation", "response", "input_audio_buffer":
		return eventType != "conversation.created"
	}
	return eventType == "session.updated"
}

// watchExpiry is called with the lock whenever the socket's lifetime may have changed.
func (s *session) watchExpiry() {
	if s.expiry != nil {
		s.expiry.Stop()
	}
	s.expiry = time.AfterFunc(time.Until(s.conn.expiringAt()), func() { s.change(s.talk.expiring) })
}
