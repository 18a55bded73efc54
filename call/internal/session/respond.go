package session

import (
	"errors"
	"slices"
	"time"

	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

const (
	// stallTimeout is the least time for which a reply may show no sign of life.
	// A team with slow models gets twice its handoff_timeout.
	stallTimeout = 10 * time.Second

	// Replies asked for since the caller last spoke. Past the first limit the
	// model is offered no tools, and past the second its session has failed.
	toolLoopLimit  = 15
	replyLoopLimit = 25
)

var (
	errStalled = errors.New("the model stopped answering")
	errLooping = errors.New("the model calls tools without end")
)

// Respond asks for the reply that a seat's agent owes, once nothing stands in its way.
func (ss *Seats) Respond(s *Seat) {
	v, replies := s.Visit, &s.Replies
	if !v.Debt.Owed() || !s.Working() || s.Ear.muted || s.Ear.Speaking() || replies.Busy() || len(replies.Calls) > 0 ||
		replies.Latest != nil && replies.Latest.Running > 0 || ss.loop.Now.Before(replies.holdUntil) {
		return
	}
	if ss.rounds++; ss.rounds > replyLoopLimit {
		ss.lose(s, errLooping)
		return
	}
	prompt := v.Debt.Pay()
	prompt.NoTools = prompt.NoTools || ss.rounds > toolLoopLimit
	if ss.greets(v) {
		prompt.Cue = "Open the call by saying this, and then wait for the caller:\n" + quote.Block(v.Greeting)
	}
	replies.await(ss.loop.Now)
	s.session.Respond(prompt)
}

// greets reports whether the visit's next reply opens the call. Only a clip of
// an agent who passed the call straight on may have come before it.
func (ss *Seats) greets(v *visit.Visit) bool {
	return v.Greeting != "" && !slices.ContainsFunc(ss.transcript.Messages, func(m *handoff.Message) bool {
		return !m.Unheard && (m.Role == llm.Caller || m.Agent == v.Agent.Name)
	})
}

// Watch keeps a session that has gone quiet from leaving the caller in silence.
func (ss *Seats) Watch(s *Seat) {
	now, r := ss.loop.Now, &s.Replies
	if !s.Working() || !r.Busy() {
		return
	}
	if now.Sub(r.progressAt) > max(stallTimeout, 2*ss.team.Limits.HandoffTimeout) {
		ss.lose(s, errStalled)
	} else if r.awaited && r.Current() == nil && !s.Ear.muted && !r.nudgeAt.IsZero() && now.After(r.nudgeAt) {
		r.nudgeAt = time.Time{}
		s.session.Respond(llm.Prompt{})
	}
}
