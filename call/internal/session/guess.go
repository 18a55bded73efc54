package session

import (
	"sync/atomic"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/llm"
)

// Guesses counts the replies that an engine's calls have asked for before the
// caller's turn was over, and those of them that were dropped.
type Guesses struct{ Asked, Dropped atomic.Int64 }

// guess is such a reply. Nothing of it is played, run or recorded while it is one.
type guess struct {
	debt floor.Debt // as it stood before
}

// Guessing reports whether the seat's latest reply may yet be dropped.
func (s *Seat) Guessing() bool { return s.guess != nil }

// mayGuess reports whether a reply may be asked for though the caller has the floor.
func (ss *Seats) mayGuess(s *Seat) bool {
	f := s.Ear.following
	return s == ss.Active && f != nil && f.Ask && !f.Unfinished && f.take == f.Take && f.guessed != f.Take && s.Playout.Empty() && len(ss.Typed) == 0 && !ss.greets(s)
}

func (ss *Seats) startGuess(s *Seat) {
	s.Ear.following.guessed, s.guess = s.Ear.following.Take, &guess{debt: s.Visit.Debt}
	s.Visit.Debt.OweAnswer()
	ss.models.Shared.Guesses.Asked.Add(1)
}

// retract drops the seat's guess, if it has one, as if it had never been asked for.
func (ss *Seats) retract(s *Seat) {
	g := s.guess
	if g == nil {
		return
	}
	s.guess, s.Playout, s.Replies.Calls = nil, line.Playout{}, nil
	g.debt.OweIf(s.Visit.Debt.Owed())
	s.Visit.Debt = g.debt
	ss.models.Shared.Guesses.Dropped.Add(1)
	if !s.Replies.awaited {
		*s.Replies.Latest = Reply{Done: s.Replies.Latest.Done, Silenced: true, Void: true, retracted: true}
	}
	s.withdraw()
}

// withdraw takes back the reply last asked for, which may not have begun.
func (s *Seat) withdraw() {
	switch {
	case !s.Working() || s.Replies.withdrawn:
	case s.Traits.Forgets:
		s.Replies.withdrawn = s.Replies.awaited
		s.session.(llm.Follower).Retract()
	default: // the caller's sound ends it, and it may never be reported
		s.Replies.awaited = false
		s.session.Cancel()
	}
}
