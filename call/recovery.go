package call

import (
	"errors"
	"slices"
	"time"

	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/sound/apology"
	"github.com/callengine/callengine/llm"
)

const (
	// provenAge is how long a session must last for its loss not to count with
	// the failures before it.
	provenAge = 30 * time.Second
	// renewRetry is the wait after a renewal has failed.
	renewRetry = 10 * time.Second
	// lingerLimit is how long a retired session may take to report text and usage.
	lingerLimit = 5 * time.Second
)

var errNotReady = errors.New("the session was not ready within handoff_timeout")

// lose gives up a session that cannot go on. What it has sent of a reply still
// plays, which covers some of the time that the next one needs.
func (c *Call) lose(s *seat, cause error) {
	c.reportModelError(s, cause)
	s.failure = cause
	if s != c.seat {
		s.close()
		return
	}
	s.visit.owed = s.visit.owed || s.turns.owesReply()
	if r := s.turns.current(); r != nil {
		r.done = true
		s.playout.complete(!r.called)
	}
	s.turns.awaited = false
	c.file()
	c.takeBackTurn(s)
	s.ear.mute(&c.line.tape, tapeLength)
	s.close()
	c.change.recordChanged()

	if !s.readyAt.IsZero() && c.now.Sub(s.readyAt) > provenAge {
		s.attempts.Forgive(s.model)
	}
	s.attempts.Fail(errors.Is(cause, llm.ErrPermanent), false)
}

// takeBackTurn has the tape give the next session a turn to which this one gave
// neither text nor an answer.
func (c *Call) takeBackTurn(s *seat) {
	view := s.visit.view
	if len(view) == 0 || s.ear.muted || s.ear.speaking() || s.ear.turnStart < c.line.tape.first || c.ledger.runsOn(s.visit) || len(s.turns.calls) > 0 {
		return
	}
	if m := view[len(view)-1].Message; m != nil && m == s.ear.lastTurn && m.Awaited {
		m.Unheard, m.Awaited, m.Audio = true, false, nil
		s.ear.muted, s.ear.heard, s.ear.cut = true, true, s.ear.turnStart
	}
}

// mendSeat starts a switch to the same agent if it has no session, or if its
// session is expiring. That one goes on working until the next has connected
// and the conversation is at rest.
func (c *Call) mendSeat() {
	s := c.seat
	if ch := c.change; ch.reseats() && !ch.decided {
		switch {
		case !s.working() || ch.attempts.Model() == nil:
			c.dropChange()
			s.renewAt = c.now.Add(renewRetry)
		case ch.target != nil && !ch.target.readyAt.IsZero() && c.atRest():
			c.fileTurnsAndMute()
			ch.decide(c.now)
		}
	}
	if c.change != nil || len(c.ledger.requests) > 0 || c.life.leaving != "" || c.life.failing || c.transfer != nil {
		return
	}
	switch {
	case !s.working():
		c.change = c.newChange(s.visit, s.attempts, false)
		c.change.retry = s.turns.misfires > 0
		c.change.decide(c.now)
	case !s.renewAt.IsZero() && !c.now.Before(s.renewAt) && !s.turns.busy():
		c.change = c.newChange(s.visit, handoff.NewAttempts(s.model), true)
	}
}

func (c *Call) atRest() bool {
	s := c.seat
	return !s.turns.busy() && !s.ear.speaking() && !s.visit.owed && len(s.turns.calls)+len(c.ledger.running)+len(c.typed) == 0
}

// reportReseating writes model.reconnected, unless the session that has just
// taken the line is the agent's first and is on its own model.
func (c *Call) reportReseating(source, target *seat, sameVisit bool) {
	expected, reason := target.visit.Agent.Model, ""
	if sameVisit && source.model != nil {
		expected, reason = source.model, "lost"
		if source.failure == nil {
			reason = "expiring"
		}
	}
	if target.model != expected {
		reason = "fallback"
	}
	if reason != "" {
		c.log.Info().Str("agent", target.visit.Agent.Name).Str("model", target.model.Name).Str("reason", reason).Msg("model reconnected")
		c.emit("model.reconnected", payload{"agent": target.visit.Agent.Name, "model": target.model.Name, "reason": reason})
	}
}

// noModelAnswers runs the team's on_failure, once a call. Unless that finds the
// caller a person, they hear an apology.
func (c *Call) noModelAnswers() {
	l := &list{visit: c.seat.visit, name: "on_failure"}
	if !c.life.failedBefore {
		l.operations = c.team.OnFailure
	}
	c.life.failing, c.life.failedBefore = true, true
	c.startList(l, func() {
		c.life.failing = false
		c.reportList(l)
		if exit := c.exitOf(l); exit != nil && exit.transfer != nil {
			c.submit(exit)
		} else if !c.life.ended() {
			c.playClip(apology.Audio(c.line.format), apology.Text).Private = false
			c.life.leaving = endModelError
		}
	})
}

// retire takes a seat out of the conversation. Its session stays open while the
// record waits for something from it.
func (c *Call) retire(s *seat, deadline time.Time) {
	if s.working() && s.turns.current() != nil {
		s.session.Cancel()
	}
	s.hush()
	s.ear.listening, s.releaseAt = false, deadline
	c.retired = append(c.retired, s)
}

func (c *Call) releaseRetired() {
	c.retired = slices.DeleteFunc(c.retired, func(s *seat) bool {
		if !c.now.Before(s.releaseAt) || s.turns.current() == nil && !s.turns.usageDue && !s.ear.expectsText() {
			s.close()
		}
		return !s.working()
	})
}
