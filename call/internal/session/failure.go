package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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

// What a model is told when its reply was cut short, the first time and the second.
var afterCutShort = []string{
	"Your last reply was cut off. Go on from where it stopped, briefly, and if you meant to use a tool, call it and do not write it out. If you cannot say the rest, say that you are sorry.",
	"Your reply was cut off again. Say only that you are sorry that you cannot finish it, and ask how else you can help.",
}

const (
	afterSilence  = "The caller is waiting to hear from you."
	afterPreamble = "You have told the caller that you would do something, and have not. Do it now, or answer them."
)

// Blame is what the loss of a session says of its model.
type Blame int

// From the least to the most.
const (
	Blameless Blame = iota // the next session will do better: it waits, or has less history
	Passing                // another try may work
	Lasting                // none will
)

// judge deals with the end of a reply that the engine did not stop.
func (ss *Seats) judge(s *Seat, r *Reply, done llm.ReplyDone) {
	err, replies, debt := done.Err, &s.Replies, &s.Visit.Debt
	if done.CutShort != "" && err == nil && !r.Called {
		err = fmt.Errorf("the provider cut the reply short (%s)", done.CutShort)
	}
	if done.CutShort != "" && !r.Called && replies.cutShort < len(afterCutShort) {
		ss.ReportError(s, err)
		debt.OweWords(afterCutShort[replies.cutShort])
		replies.cutShort++
		return
	}
	// An opening is never a matter of choice.
	choseSilence := done.Silent && (s == ss.Active || s.Visit == ss.Active.Visit && ss.Active.Model != nil)
	if r.Called || err == nil && (r.Spoke || choseSilence || len(replies.Calls) > 0 || replies.Misfires > 0 && ss.hadLastWord(s)) {
		if r.onlyPreamble() && len(replies.Calls) == 0 && !r.Called && replies.prompt.Cue != afterPreamble {
			debt.OweWords(afterPreamble)
		} else if choseSilence && !replies.toCaller && !ss.hadLastWord(s) && replies.prompt.Cue != afterSilence {
			debt.OweWords(afterSilence)
		}
		replies.Misfires, replies.cutShort, replies.OutputAt = 0, 0, cmp.Or(replies.OutputAt, ss.loop.Now)
		ss.Patience.renew()
		s.Attempts.Forgive(s.Model)
		return
	}
	err = cmp.Or(err, errEmptyReply)
	switch busy, waits := ss.Patience.noteRefusal(s, err); {
	case waits:
		ss.ReportError(s, err)
		ss.rounds--
	// A session that has never been heard is not worth asking again.
	case s != ss.Active || replies.Misfires+1 >= misfireLimit || errors.Is(err, llm.ErrPermanent) || errors.Is(err, llm.ErrContextFull) || busy:
		replies.Misfires++
		ss.lose(s, err)
	default:
		replies.Misfires++
		ss.ReportError(s, err)
	}
	debt.OweAgain(replies.prompt)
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
	s.Failure, s.Blame = cause, ss.blame(s, cause)
	if s != ss.Active {
		s.Close()
		return
	}
	ss.retract(s)
	s.Visit.Debt.OweIf(s.Replies.owed())
	if r := s.Replies.Current(); r != nil {
		r.Done = true
		s.Playout.Complete(!r.Called)
	}
	s.Replies.awaited = false
	ss.File()
	s.takeBackTurn(&ss.line.Tape)
	ss.mute(line.TapeLength)
	s.Close()
	ss.RecordChanges++

	if !s.ReadyAt.IsZero() && ss.loop.Now.Sub(s.ReadyAt) > provenAge {
		s.Attempts.Forgive(s.Model)
	}
	if s.Blame != Blameless {
		s.Attempts.Fail(s.Blame == Lasting, false)
	}
}

func (ss *Seats) blame(s *Seat, cause error) Blame {
	switch busy, waits := ss.Patience.noteRefusal(s, cause); {
	case busy && !waits:
		ss.Patience.renew()
		return Lasting
	case busy, errors.Is(cause, llm.ErrContextFull) && s.Visit.Shrink(s.Traits.HistoryLimit):
		return Blameless
	case errors.Is(cause, llm.ErrPermanent), errors.Is(cause, llm.ErrContextFull):
		return Lasting
	}
	return Passing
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

// reportProblem writes model.error for one that the session survives, once for each cause.
func (ss *Seats) reportProblem(s *Seat, err error) {
	if cause := err.Error(); len(ss.problems) < problemLimit && !slices.Contains(ss.problems, cause) {
		ss.problems = append(ss.problems, cause)
		ss.ReportError(s, err)
	}
}

// ReportError writes model.error.
func (ss *Seats) ReportError(s *Seat, err error) {
	ss.report.EmitAbout(s.Visit.Agent, event.ModelError{Agent: s.Visit.Agent.Name, Model: s.Model.Name, Reason: err.Error()})
}
