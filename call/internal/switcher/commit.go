package switcher

import (
	"errors"

	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

var errNotReady = errors.New("the session was not ready within handoff_timeout")

// commit gives the target the line.
func (s *Switcher) commit() {
	ch, source, target := s.change, s.Seats.Active, s.Seats.Next
	s.updateHistory()
	s.startListening()
	h := ch.handover
	if h != nil {
		h.tally, h.timings = h.history.Tally(ch.seeded, ch.given), s.timings()
	}
	if s.leavesPrivate() {
		s.sealPrivate()
		target.Ear.ListenFrom(s.Line.Tape.End())
	}
	if len(s.Seats.Typed) > 0 {
		target.DropOpening()
	}
	s.change = nil
	s.Seats.Give(target)
	if h != nil {
		if s.complete(h); target.CallerFirst {
			s.Report.Announce(nil)
		}
	}
	s.reportReseating(source, target, h == nil)
	s.Voice.Rehearse()
}

// passThrough completes a handoff to an agent that hands on or hangs up at once.
// It gets no session, so the source's last words play on from a vacant seat.
func (s *Switcher) passThrough() {
	source, h := s.Seats.Active, s.change.handover
	vacant := session.Vacant(h.to)
	vacant.Ear.TakeCut(&source.Ear)
	if s.leavesPrivate() {
		s.sealPrivate()
		vacant.Ear.CutAt(s.Line.Tape.End())
	}
	vacant.Playout, source.Playout = source.Playout, line.Playout{}
	h.tally = h.history.Tally(h.history.View, h.history.View.Items(llm.Traits{AudioHistory: true}))

	s.discardTarget()
	h.timings, s.change = s.timings(), nil
	s.Seats.Give(vacant)
	s.complete(h)
	s.Report.Announce(nil)
}

// ArriveForVoicemail completes a handoff that waits only for the line, if its agent has a message for a machine.
func (s *Switcher) ArriveForVoicemail() {
	if s.Phase() == HandingOver && s.change.entry == nil && len(s.change.visit.Agent.OnVoicemail) > 0 {
		s.passThrough()
	}
}

// leavesPrivate reports whether the target must hear nothing until it has the line.
func (s *Switcher) leavesPrivate() bool {
	return s.change.handover != nil && s.Seats.Active.Visit.Agent.Private
}

// sealPrivate leaves with a private agent all that the caller has said, typed or
// keyed while it had the line.
func (s *Switcher) sealPrivate() {
	s.Keypad.DropRest(s.Loop.Now)
	s.Seats.AddKeyed(s.Keypad.Take())
	s.Seats.FileAll()
}

// abandon ends a switch that has failed.
func (s *Switcher) abandon(reason string) Outcome {
	ch, seat := s.change, s.Seats.Active
	if t := s.Seats.Next; t.Working() {
		s.Seats.ReportError(t, errNotReady)
	}
	ch.failure = reason
	s.drop()
	switch {
	case ch.handover != nil:
	case seat.Working():
		seat.RenewAt = s.Loop.Now.Add(renewRetry)
		seat.CarryOn()
	case ch.attempts == seat.Attempts:
		return NoModel
	}
	return Ended
}

// reportReseating writes model.reconnected, unless the session that has just
// taken the line is the agent's first and is on its own model.
func (s *Switcher) reportReseating(source, target *session.Seat, sameVisit bool) {
	expected, reason := target.Visit.Agent.Model, ""
	if sameVisit && source.Model != nil {
		switch expected = source.Model; {
		case source.Failure != nil:
			reason = "lost"
		case source.LacksTools:
			reason = "tools"
		default:
			reason = "expiring"
		}
	}
	if target.Model != expected {
		reason = "fallback"
	}
	if reason != "" {
		s.Report.Emit(event.ModelReconnected{Agent: target.Visit.Agent.Name, Model: target.Model.Name, Reason: reason})
	}
}
