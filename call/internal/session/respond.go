package session

import (
	"errors"
	"slices"
	"time"

	"github.com/callengine/callengine/call/internal/floor"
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
	errStalled   = errors.New("the model stopped answering")
	errFoundBusy = errors.New("another call has found the model busy")
	errLooping   = errors.New("the model calls tools without end")
)

// Respond asks for the reply that a seat's agent owes, once nothing stands in its way.
func (ss *Seats) Respond(s *Seat) {
	debt, replies := &s.Visit.Debt, &s.Replies
	if !s.Working() || s.Ear.muted || replies.Busy() || len(replies.Calls) > 0 || s.guess != nil || ss.loop.Now.Before(replies.holdUntil) {
		return
	}
	guesses := ss.mayGuess(s)
	if !guesses && (!debt.Owed() || s.Ear.Speaking() || s.Ear.following != nil && ss.floor.Held() ||
		!debt.ToCaller() && replies.Latest != nil && replies.Latest.Running > 0) {
		return
	}
	if ss.Patience.Busy(s.Model) {
		if ss.Patience.HasSpare(s.Attempts) && !s.Ear.Speaking() {
			ss.lose(s, &llm.BusyError{Err: errFoundBusy})
		}
		return
	}
	if guesses {
		ss.startGuess(s)
	} else if ss.rounds++; ss.rounds > replyLoopLimit {
		ss.lose(s, errLooping)
		return
	}
	unanswered, prompt := debt.ToCaller(), debt.Pay()
	prompt.NoTools = prompt.NoTools || ss.rounds > toolLoopLimit
	replies.await(ss.loop.Now)
	replies.prompt, replies.toCaller, replies.yields = prompt, unanswered, s.Yields(floor.Word)
	if ss.greets(s) {
		prompt.Cue, replies.yields = "Open the call by saying this, and then wait for the caller:\n"+quote.Block(s.Visit.Greeting), s.Yields(floor.Sentence)
		debt.OweIf(unanswered && !s.Visit.Rang)
	}
	s.session.Respond(prompt)
}

// Yields is the least force that stops some speech of the seat's, given what that
// is by default. Where the provider finds the turns, any word stops anything.
func (s *Seat) Yields(usually floor.Force) floor.Force {
	switch {
	case !s.Follows:
		return floor.Word
	case !s.Visit.Agent.Turns.Interruptible:
		return floor.Hangup
	}
	return usually
}

// greets reports whether the seat's next reply opens the call. A caller who has
// spoken first is answered instead, unless the agent must be heard or has rung them.
func (ss *Seats) greets(s *Seat) bool {
	v := s.Visit
	if v.Greeting == "" || !v.Rang && s.Follows && s.Replies.Latest != nil && s.Replies.Latest.Spoke {
		return false
	}
	return !slices.ContainsFunc(ss.transcript.Messages, func(m *handoff.Message) bool {
		if m.Role == llm.Caller {
			return !m.Unheard && !v.Rang && s.Yields(floor.Word) != floor.Hangup
		}
		return !m.Unheard && m.Role == llm.Agent && m.Agent == v.Agent.Name && !ss.recitals.said[m]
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
