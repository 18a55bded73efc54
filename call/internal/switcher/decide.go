package switcher

import (
	"fmt"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
)

// Decide picks among the requests once the agent's reply and tools have ended. It
// starts a handoff that wins, and returns a transfer or a hang-up that does.
func (a *Arbiter) Decide() *Request {
	s, now := a.Seats.Active, a.Loop.Now
	if !a.Pending() && !a.Values.Written || s.Visit.Running > 0 || !s.Visit.Entered || a.switcher.Phase() == HandingOver || !s.ReplyOver(now) || s.Guessing() {
		return nil
	}
	if !a.Pending() {
		auto := a.autoEdge(s.Visit)
		if auto == nil {
			return nil
		}
		a.submit(auto)
	}
	if a.readingSince.IsZero() {
		a.readingSince = now
		a.Values.Refresh(func() { a.read = true })
	}
	if !a.read || a.awaitsWords() {
		return nil
	}
	winner := a.choose(a.takeQueue())
	if !a.switcher.serves(winner) {
		a.switcher.drop()
	}
	if winner == nil {
		s.CarryOn()
		return nil
	}
	if s.SayNoMore(); winner.Edge == nil {
		return winner
	}
	a.switcher.handOver(winner)
	return nil
}

func (a *Arbiter) awaitsWords() bool {
	words := a.Transcript.Messages.LatestWords()
	return words != nil && words.Awaited && a.Loop.Now.Sub(a.readingSince) < a.Team.Limits.TranscriptWait &&
		slices.ContainsFunc(a.queue, func(r *Request) bool { return r.Edge != nil && handoff.NeedsWords(r.Edge) })
}

// choose returns the first valid request, if any, and refuses the others.
func (a *Arbiter) choose(requests []*Request) (winner *Request) {
	for _, r := range requests {
		if winner != nil {
			a.fail(r, failedBusy, phaseRequest, "another handoff came first")
		} else if a.admit(r) {
			winner = r
		}
	}
	return winner
}

func (a *Arbiter) admit(r *Request) bool {
	switch {
	case r.Transfer != nil && a.Line.TextOnly:
		transfer.ReportUnbegun(a.Report, r.Transfer, transfer.Failed)
		a.tell(r, "this is a text chat, and a person can be reached only by phone", true)
		return false
	case r.Edge == nil:
		return true
	case a.unreadable(r.Edge):
		a.fail(r, failedCondition, phaseRequest, r.Edge.To.Name+" is private, and takes only voice calls, and this is a text chat")
		return false
	}
	if r.Edge.When != nil {
		holds, err := r.Edge.When.Holds(a.Scope(r))
		a.traceCondition(r, a.Seats.Active.Visit, holds, err)
		if !holds {
			a.fail(r, failedCondition, phaseRequest, "it needs this to be true: "+r.Edge.When.Source())
			return false
		}
	}
	if why := a.Route.Refusal(a.Team.Limits); why != "" {
		a.fail(r, failedLimit, phaseRequest, why)
		return false
	}
	return true
}

// unreadable reports whether the caller would get nothing from an edge's target: a
// text call is read from its events, and those have none of a private agent's words.
func (a *Arbiter) unreadable(edge *agents.Edge) bool { return a.Line.TextOnly && edge.To.Private }

// Step runs the switch as far as it will go, and deals with its end.
func (a *Arbiter) Step() Outcome {
	ch := a.switcher.change
	outcome := a.switcher.step()
	switch {
	case outcome == Underway:
		if next := a.Seats.Next; next != nil && next.Primed {
			a.Seats.Watch(next)
			a.TakeCalls(next)
			a.Seats.Respond(next)
		}
	case ch.failure != "" && ch.handover != nil:
		a.fail(ch.handover.Request, ch.failure, ch.reached, ch.visit.Agent.Name+" could not be reached")
		a.Seats.Active.CarryOn()
	case ch.exit != nil:
		a.submit(ch.exit)
	}
	return outcome
}

// fail ends a request, and tells the agent that made it.
func (a *Arbiter) fail(r *Request, reason, phase, why string) {
	a.reportFailure(r, reason, phase, why)
	a.tell(r, why, reason != failedCondition) // a model that can mend a condition may try
}

// GiveBack leaves the caller with the agent after all, when its transfer or its
// hang-up has not happened.
func (a *Arbiter) GiveBack(r *Request, why string) {
	a.tell(r, why, true)
	a.Seats.Active.CarryOn()
}

func (a *Arbiter) tell(r *Request, why string, mustSpeak bool) {
	debt := &a.Seats.Active.Visit.Debt
	a.Values.Written = true // its auto edges were not tried meanwhile
	a.mentionMessage(r)
	attempt := "Hanging up"
	if r.Edge != nil {
		attempt = "The handoff to " + r.Edge.To.Name
	} else if r.Transfer != nil {
		attempt = "The transfer"
	}
	if r.key != 0 {
		attempt += fmt.Sprintf(", for which the caller pressed %c,", r.key)
	}
	problem := fmt.Sprintf("%s did not happen: %s. You still have the caller.", attempt, why)
	switch {
	case r.Call != nil:
		result := map[string]any{"error": problem}
		if r.result() != nil {
			result["result"] = r.result()
		}
		if a.Seats.Answer(r.Call, result); mustSpeak {
			debt.MustSpeak()
		}
	case r.said != nil || r.key != 0 || r.Transfer != nil || r.via == ViaTransfer:
		a.Seats.Inform(problem, nil)
		debt.Owe()
	}
}

func (a *Arbiter) reportFailure(r *Request, reason, phase, why string) {
	if r.Transfer != nil {
		transfer.ReportUnbegun(a.Report, r.Transfer, transfer.Cancelled)
	}
	if r.Edge != nil {
		a.Report.Announce(nil)
		a.Report.Emit(event.AgentHandoffFailed{
			HandoffID: r.id, FromAgentName: a.Seats.Active.Visit.Agent.Name, ToName: r.Edge.To.Name, Edge: r.Edge.Name, Via: r.via, By: r.by,
			Reason: reason, Phase: phase, Detail: why,
		})
	}
}
