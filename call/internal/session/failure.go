package session

import (
	"errors"
	"time"

	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

const (
	// misfireLimit is how many replies in a row may come to nothing before the
	// session is replaced.
	misfireLimit = 2
	// problemLimit bounds the events that a call writes for errors it survives.
	problemLimit = 50
	// provenAge is how long a session must last for its loss not to count with
	// the failures before it.
	provenAge = 30 * time.Second
)

var errEmptyReply = errors.New("the model's reply was empty")

// judge deals with the end of a reply that the engine did not stop.
func (ss *Seats) judge(s *Seat, r *Reply, done llm.ReplyDone) {
	err, replies := done.Err, &s.Replies
	switch {
	case r.Called || err == nil && (r.Spoke || len(replies.Calls) > 0 || replies.Misfires > 0 && ss.hadLastWord(s)):
		replies.Misfires = 0
		s.Attempts.Forgive(s.Model)
		return
	case err == nil:
		err = errEmptyReply
	}
	// A session that has never been heard is not worth asking again.
	if replies.Misfires++; s != ss.Active || replies.Misfires >= misfireLimit || errors.Is(err, llm.ErrPermanent) {
		ss.lose(s, err)
	} else {
		ss.ReportError(s, err)
	}
	s.Visit.Debt.Owe()
}

// hadLastWord reports whether the seat's agent has answered the caller, and so
// may rightly have nothing to add.
func (ss *Seats) hadLastWord(s *Seat) bool {
	last := ss.transcript.Last()
	return s == ss.Active && last != nil && last.Role == llm.Agent && last.Agent == s.Visit.Agent.Name && !last.Interrupted
}

// lose gives up a session that cannot go on. What it has sent of a reply still
// plays, which covers some of the time that the next one needs.
func (ss *Seats) lose(s *Seat, cause error) {
	ss.ReportError(s, cause)
	s.Failure = cause
	if s != ss.Active {
		s.Close()
		return
	}
	s.Visit.Debt.OweIf(s.Replies.owed())
	if r := s.Replies.Current(); r != nil {
		r.Done = true
		s.Playout.Complete(!r.Called)
	}
	s.Replies.awaited = false
	ss.File()
	s.takeBackTurn(&ss.line.Tape)
	s.Ear.mute(&ss.line.Tape, line.TapeLength)
	s.Close()
	ss.RecordChanges++

	if !s.ReadyAt.IsZero() && ss.loop.Now.Sub(s.ReadyAt) > provenAge {
		s.Attempts.Forgive(s.Model)
	}
	s.Attempts.Fail(errors.Is(cause, llm.ErrPermanent), false)
}

// takeBackTurn has the tape give the next session a turn to which this one gave
// neither text nor an answer.
func (s *Seat) takeBackTurn(t *line.Tape) {
	view, ear := s.Visit.View, &s.Ear
	if len(view) == 0 || ear.muted || ear.Speaking() || t.Clamp(ear.turnStart) != ear.turnStart || s.Visit.Running > 0 || len(s.Replies.Calls) > 0 {
		return
	}
	if m := view[len(view)-1].Message; m != nil && m == ear.lastTurn && m.Awaited {
		m.Unheard, m.Awaited, m.Audio = true, false, nil
		ear.muted, ear.heard, ear.cut = true, true, ear.turnStart
	}
}

func (ss *Seats) reportProblem(s *Seat, err error) {
	if ss.problems++; ss.problems <= problemLimit {
		ss.ReportError(s, err)
	}
}

// ReportError writes model.error.
func (ss *Seats) ReportError(s *Seat, err error) {
	ss.report.EmitAbout(s.Visit.Agent, event.ModelError{Agent: s.Visit.Agent.Name, Model: s.Model.Name, Reason: err.Error()})
}
