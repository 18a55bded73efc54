package switcher

import (
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/jsonvalue"
)

// handover is one handoff: the next visit, and an account of what crosses to it.
type handover struct {
	*Request
	from, to *visit.Visit

	passed   handoff.Passed
	seeding  handoff.Seeding
	history  handoff.History
	resumed  *visit.Visit      // the earlier visit that goes on, if any
	waiter   *visit.Waiter     // if this is a return
	returned *handoff.Returned // what that does to the waiter

	// These are known only later.
	tally    handoff.Tally
	inserted event.Values
	timings  event.HandoffTimings
}

// plan works out a handoff from the call as it stands, and changes nothing. It
// serves before the decision too, when the summary is still being written.
func (p *Parts) plan(r *Request) *handover {
	from, edge, record := p.Seats.Active.Visit, r.Edge, p.Transcript.Messages
	to := visit.New(p.Team, edge.To)
	to.Previous, to.Waiting = from.Agent.Name, from.Waiting
	// An agent that passes the call on before it has had a session leaves the opening to the next.
	to.First = from.First && p.Seats.Active.Model == nil && record.LatestWords() == nil && (r.via == ViaOperation || edge.Auto)
	to.Rang = from.Rang && p.Seats.Active.Model == nil
	to.Debt.Owe()
	h := &handover{Request: r, from: from, to: to}

	h.passed = handoff.Pass(edge, handoff.Departure{From: from.Holdings, Scope: p.Scope(r), Arguments: r.arguments, Words: record.LatestWords()})
	to.Grants = h.passed.Grants
	p.resume(h)
	h.seeding = h.passed.Seed(to.Holdings)
	to.Staged = append(to.Staged, h.passed.Writes...)
	if edge.Return {
		to.Waiting = append(slices.Clip(to.Waiting), visit.Waiter{Visit: from, Edge: edge})
	}

	ask := handoff.Ask{
		ID: r.id, From: from.Agent, Edge: edge, Summary: r.summary, Author: r.author,
		Values: h.passed.Note(h.seeding), Words: h.passed.Words,
	}
	if h.resumed != nil {
		ask.Known = append(handoff.View{}, h.resumed.View...)
		ask.CurrentTurn = h.waiter == nil && r.via != ViaAPI
	}
	if h.returned != nil {
		ask.Values = strings.TrimSpace(h.returned.Note() + "\n" + ask.Values)
	}
	h.history = handoff.Select(record, ask)
	to.View, to.Opening, to.Envelope = h.history.View, h.history.Opening(ask), h.envelope()
	if to.First {
		h.openCall()
	}
	p.Values.Brief(to)
	return h
}

// openCall makes the next agent the first that the caller meets.
func (h *handover) openCall() {
	if !h.to.Agent.Greeting.IsZero() {
		h.to.Opening = ""
	}
	if h.to.Agent.Conversation == "" { // otherwise it looks them up in its own way
		h.to.View = append(h.from.EarlierCalls(), h.to.View...)
	}
}

// resume makes the next visit a continuation, if its agent is waiting.
func (p *Parts) resume(h *handover) {
	from, to := h.from, h.to
	at := from.WaiterAt(to.Agent)
	if at < 0 {
		if last := p.Route.Latest[to.Agent]; last != nil && last.Unfinished() && from.Agent != to.Agent {
			h.resumed, to.Fields = last, maps.Clone(last.Fields)
		}
		return
	}
	h.waiter = &from.Waiting[at]
	h.resumed, to.Waiting = h.waiter.Visit, from.Waiting[:at]

	// The caller may come back from further on than the agent they were sent to.
	results := from.Values()
	if sentTo := p.Route.Latest[h.waiter.Edge.To]; h.waiter.Edge.To != from.Agent && sentTo != nil {
		for _, name := range sentTo.FilledFields() {
			results[name] = sentTo.Fields[name].Value
		}
	}
	returned := handoff.Return(h.waiter.Edge.OnReturn, h.resumed.Holdings, *p.Values.Scope(h.resumed), results)
	h.returned, to.Fields, to.Staged = &returned, returned.Holdings.Fields, returned.Writes
	grants := map[string]bool{}
	maps.Copy(grants, to.Grants)
	maps.Copy(grants, h.resumed.Grants)
	to.Grants = grants
}

// envelope is what a remote target is told of a handoff besides the conversation.
func (h *handover) envelope() map[string]any {
	if h.to.Agent.Remote == nil {
		return nil
	}
	envelope := map[string]any{"handoff_id": h.id, "from": h.from.Agent.Name, "context": h.passed.Values, "return_expected": len(h.to.Waiting) > 0}
	if h.history.Summary != "" {
		envelope["summary"] = h.history.Summary
	}
	return envelope
}

// complete records that the next visit has begun. Its seat has the line.
func (p *Parts) complete(h *handover) {
	if h.Call != nil && h.result() != nil {
		h.from.Remember(h.Call.Account(string(jsonvalue.Must(h.result()))))
	}
	p.Route.Leave(h.from)
	staged := h.to.Staged
	h.to.Staged = nil
	if err := p.Values.Write(h.to, staged); err != nil {
		p.Report.Emit(event.MemoryError{HandoffID: h.id, Target: "userdata", Reason: err.Error()})
	}
	p.Report.Fields(h.to.Values())
	p.traceReturn(h)
	p.Report.Arrived(h.arrival())
}
