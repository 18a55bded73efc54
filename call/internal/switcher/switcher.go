package switcher

import (
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// renewRetry is the wait after a renewal has failed.
const renewRetry = 10 * time.Second

// Phase says what the switcher is doing.
type Phase int

// In Renewing and Anticipating the next session is only made ready, and the
// active one goes on as if there were none.
const (
	Idle         Phase = iota
	Renewing           // the agent's session will expire; leads to Reseating
	Reseating          // the agent is getting a new session
	Anticipating       // a handoff has been named; leads to HandingOver
	HandingOver        // a handoff has been decided
)

// Outcome is what a step did.
type Outcome int

// The outcomes of a step.
const (
	Underway Outcome = iota // or there is no switch
	Ended
	NoModel // the agent has no session, and none can be had
)

// Switcher carries out the switch that is under way.
type Switcher struct {
	*Parts
	change *change // nil while Idle
}

// change is one switch. Its target is the Next of the seats.
type change struct {
	phase    Phase
	machine  *handoff.Switch
	attempts *handoff.Attempts
	visit    *visit.Visit // that the target will serve
	handover *handover    // nil if that is the active visit
	entry    *ops.List    // the next agent's on_enter, until it has ended
	exit     *Request     // made by the next agent on entry, so that it needs no session

	decidedAt, primedAt time.Time
	retry               bool   // a session has failed on this setup
	reached             string // how far the last attempt to fail had come
	failure             string // why the switch failed

	seeded handoff.View // what the target was primed with
	given  []llm.Item   // the history that it has now
	stale  bool         // that may be out of date
	// The seats' counts when it was last brought up to date.
	recordChanges, speechCuts int
}

// Phase is that of the switch under way.
func (s *Switcher) Phase() Phase {
	if s.change == nil {
		return Idle
	}
	return s.change.phase
}

// EntersPrivate reports whether the caller is being handed to a private agent.
func (s *Switcher) EntersPrivate() bool {
	return s.Phase() == HandingOver && s.change.visit.Agent.Private
}

func (s *Switcher) serves(r *Request) bool {
	return s.change != nil && s.change.handover != nil && s.change.handover.Request == r
}

func (s *Switcher) start(phase Phase, v *visit.Visit, attempts *handoff.Attempts) {
	wayBack := phase != Reseating
	s.change = &change{
		phase: phase, attempts: attempts, visit: v, reached: phaseConnect, decidedAt: s.Loop.Now,
		machine: handoff.NewSwitch(s.Loop.Now, attempts, s.Team.Limits.HandoffTimeout, wayBack),
	}
}

func (s *Switcher) decide(phase Phase) { s.change.phase, s.change.decidedAt = phase, s.Loop.Now }

func (s *Switcher) drop() {
	if s.change != nil {
		s.discardTarget()
		s.change = nil
	}
}

// anticipate makes a session ready for a handoff that may not happen.
func (s *Switcher) anticipate(r *Request) { s.follow(s.plan(r)) }

// follow takes up a plan of a handoff, or a newer plan of the same one.
func (s *Switcher) follow(h *handover) {
	if s.change == nil {
		s.start(Anticipating, h.to, handoff.NewAttempts(h.to.Agent.Model))
	}
	s.change.handover, s.change.visit, s.change.stale = h, h.to, true
	if target := s.Seats.Next; target != nil {
		target.Visit = h.to
	}
}

// handOver goes ahead with a request that has won.
func (s *Switcher) handOver(r *Request) {
	switch {
	case !r.Edge.Summary.IsZero():
		r.summary, r.author = r.Edge.Summary.Fill(s.Scope(r)), handoff.ByTeam
	case r.author == "" && r.Edge.Context == agents.Summary:
		r.summary, r.author = r.arguments.Summary(), handoff.ByAgent
	}
	s.sayMessage(r)

	h := s.plan(r)
	s.Report.Guard(h.passed.Values)
	s.Report.Guard(h.to.Values())
	s.traceDeparture(h)
	if s.change != nil && s.Seats.Next != nil && s.Seats.Next.Primed {
		s.keepOrRedo(h)
	} else {
		s.follow(h)
	}
	s.decide(HandingOver)
	if h.resumed == nil {
		s.change.entry = s.Runner.Enter(h.to)
	} else {
		h.to.Entered, s.change.entry = true, &ops.List{Done: true}
	}
}

// Mend starts a switch to the same agent if it has no session, or if its session
// is expiring or lacks tools. That one goes on working until the next has connected
// and the conversation is at rest. No switch starts while the agent is leaving.
func (s *Switcher) Mend(leaving bool) {
	seat, now := s.Seats.Active, s.Loop.Now
	if s.Phase() == Renewing {
		switch target := s.Seats.Next; {
		case !seat.Working() || s.change.attempts.Model() == nil:
			s.drop()
			seat.RenewAt = now.Add(renewRetry)
		case target != nil && !target.ReadyAt.IsZero() && !s.Seats.AgentBusy() && !s.Seats.CallerUnsettled() && len(s.Runner.Running) == 0:
			s.Seats.Mute()
			s.decide(Reseating)
		}
	}
	switch {
	case s.change != nil || leaving:
	case !seat.Working():
		s.start(Reseating, seat.Visit, seat.Attempts)
		s.change.retry = seat.Replies.Misfires > 0 && seat.Blame != session.Blameless
	case s.Values.Lend(seat.Visit): // a session's tools are fixed
		seat.RenewAt, seat.LacksTools = now, true
	case !seat.RenewAt.IsZero() && !now.Before(seat.RenewAt) && !seat.Replies.Busy():
		s.start(Renewing, seat.Visit, handoff.NewAttempts(seat.Model))
	}
}

// step runs the switch as far as it will go.
func (s *Switcher) step() Outcome {
	ch := s.change
	if ch == nil {
		return Underway
	}
	if l := ch.entry; l != nil && l.Done {
		ch.entry, ch.handover.inserted = nil, s.Values.Inserted(ch.visit)
		if ch.exit = s.exitOf(l); ch.exit == nil {
			ch.exit = s.autoEdge(ch.visit)
		}
	}
	if ch.exit != nil {
		if s.leavesPrivate() && s.Seats.CallerUnsettled() {
			return Underway
		}
		s.passThrough()
		return Ended
	}
	for {
		if s.Seats.Next == nil {
			s.Seats.Patience.SkipBusy(ch.attempts)
		}
		switch ch.machine.Step(s.Loop.Now, s.facts()) {
		case handoff.Wait:
			s.updateHistory()
			s.startListening()
			return Underway
		case handoff.Open:
			s.Seats.OpenNext(ch.visit, ch.attempts)
			ch.given, ch.stale = nil, true
		case handoff.Prime:
			s.prime()
		case handoff.Discard:
			ch.retry = ch.retry || s.Seats.Next == nil || s.Seats.Next.Working() || s.Seats.Next.Blame != session.Blameless
			s.discardTarget()
		case handoff.Commit:
			s.commit()
			return Ended
		case handoff.TimeOut:
			return s.abandon(failedTimeout)
		case handoff.GiveUp:
			return s.abandon(failedModel)
		}
	}
}

func (s *Switcher) facts() handoff.Facts {
	ch, source, target := s.change, s.Seats.Active, s.Seats.Next
	f := handoff.Facts{
		Decided: ch.phase == Reseating || ch.phase == HandingOver, Complete: ch.visit.Entered,
		Speaking: !source.Playout.Empty() || s.Seats.CallerSpeaking(),
	}
	if model := ch.attempts.Model(); model != nil && (target == nil || ch.visit.Debt.Owed()) {
		f.Busy = s.Seats.Patience.Busy(model)
	}
	if target == nil {
		return f
	}
	f.Ready, f.Speaking = s.TargetReady(), f.Speaking || target.Ear.Speaking()
	f.Failed, f.Permanent, f.Blameless = !target.Working(), target.Blame == session.Lasting, target.Blame == session.Blameless
	f.Early = ch.phase == Anticipating && (target.Primed || s.mayAskEarly())
	f.Complete = f.Complete || f.Early
	f.Complete = f.Complete && (target.Primed || !s.awaitsText())

	// A turn that only the source has noticed is waited for, not talked over.
	f.LineFree = s.Line.Connected && !s.Line.Screened && source.Playout.Empty() && (target.Ear.Speaking() ||
		!source.Ear.Speaking() && (ch.handover == nil || s.Line.Quiet() >= s.Team.Limits.HandoffPause))
	f.LineFree = f.LineFree && (!s.leavesPrivate() || !s.Seats.CallerUnsettled())
	return f
}
