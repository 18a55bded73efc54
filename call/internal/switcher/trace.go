package switcher

import (
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
)

// This file writes the seven stages of a handoff's trace.

func (p *Parts) traceCondition(r *Request, from *visit.Visit, result bool, err error) {
	check := event.ConditionCheck{
		HandoffID: r.id, From: from.Agent.Name, To: r.Edge.To.Name, Condition: r.Edge.When.Source(), Result: result,
		Auto: r.Edge.Auto, File: p.Team.File, Line: r.Edge.Lines["when"],
	}
	if err != nil {
		check.Error = err.Error()
	}
	p.Report.EmitAbout(from.Agent, check)
}

// traceDeparture writes stages 1 to 5.
func (p *Parts) traceDeparture(h *handover) {
	p.Report.Announce(nil)
	edge, passed, to := h.Edge, &h.passed, h.to.Agent
	inferred := maps.Clone(h.arguments)
	maps.DeleteFunc(inferred, func(name string, _ any) bool { return !slices.Contains(edge.Infer, name) })
	p.Report.Emit(event.Handoff{
		HandoffID: h.id, From: h.from.Agent.Name, To: to.Name, ReturnExpected: edge.Return, ReasonCode: h.cause(), Edge: p.describe(edge),
		Context: passed.Values, Arguments: event.Values(inferred), ContextSources: passed.Origins, Skipped: passed.Skipped, Grants: report.Keys(passed.Grants),
		SourceFields: h.from.FilledFields(), SourceGathers: gathered(h.from.Agent), UserdataKeys: report.Keys(p.Values.Userdata),
	})
	if to.Remote != nil {
		p.Report.Emit(event.RemoteEnvelope{HandoffID: h.id, To: to.Name, ContextKeys: report.Keys(passed.Values)})
	}
	seed := event.ContextSeed{
		HandoffID: h.id, SeededFields: h.seeding.Seeded, RemainingWaitingFields: h.to.Missing(), ReasonCode: "fields_seeded",
		Unseeded: h.seeding.Unseeded, TargetGathers: gathered(to), TargetLine: to.Line, SatisfiedBy: restrictedSources(to),
	}
	if len(seed.SeededFields) == 0 {
		seed.ReasonCode = "no_fields_seeded"
	}
	p.Report.Emit(seed)
	if len(edge.Set) > 0 {
		p.Report.Emit(event.SetApplied{HandoffID: h.id, Fields: report.List(passed.Set)})
	}
	if len(passed.Resolved) > 0 {
		p.Report.Emit(event.PassResolved{HandoffID: h.id, Fields: passed.Resolved})
	}
	p.Report.Filtered(h.id, h.from.Agent, passed.Filtered)
}

func (h *handover) cause() string {
	switch {
	case h.waiter != nil && h.via != ViaAPI:
		return "return"
	case h.key != 0:
		return "digit"
	case h.Edge.Auto:
		return "auto"
	case h.via == ViaEdge:
		return "model_tool_call"
	default:
		return h.via
	}
}

func (p *Parts) describe(edge *agents.Edge) event.Edge {
	return event.Edge{
		Name: edge.Name, Tool: edge.Tool, File: p.Team.File, Line: edge.Line, Lines: edge.Lines,
		Pass: report.List(edge.Pass), Infer: report.List(edge.Infer),
	}
}

// gathered gives the line on which each of an agent's fields is declared.
func gathered(agent *agents.Agent) map[string]int {
	lines := make(map[string]int, len(agent.Gather))
	for _, field := range agent.Gather {
		lines[field.Name] = field.Line
	}
	return lines
}

// restrictedSources gives `satisfied_by` for the fields that do not allow every source.
func restrictedSources(agent *agents.Agent) map[string][]string {
	all, restricted := []agents.Source{agents.FromCaller, agents.FromPass, agents.FromSet, agents.FromModel}, map[string][]string{}
	for _, field := range agent.Gather {
		if len(field.SatisfiedBy) < len(all) {
			restricted[field.Name] = []string{}
			for _, source := range field.SatisfiedBy {
				restricted[field.Name] = append(restricted[field.Name], string(source))
			}
		}
	}
	return restricted
}

// arrival is stage 6.
func (h *handover) arrival() event.AgentHandoff {
	p := event.AgentHandoff{
		HandoffID: h.id, FromAgentName: h.from.Agent.Name, ToName: h.to.Agent.Name, Edge: h.Edge.Name, Via: h.via, By: h.by,
		Context: string(h.Edge.Context), RecentTurns: report.OrNull(h.Edge.RecentTurns), SummaryFallback: h.history.Fallback,
		HistoryItems: h.tally.Messages, TailItems: h.tally.InTail, FirstPosition: report.OrNull(h.tally.First), LastPosition: report.OrNull(h.tally.Last),
		TailIncomplete: h.tally.Incomplete, HistoryTruncated: h.tally.Truncated, Resumed: h.resumed != nil, Inserted: h.inserted, TimingsMS: h.timings,
	}
	if h.waiter != nil && h.via == ViaEdge {
		p.Via = viaReturn
	}
	if h.history.Summary != "" {
		p.Summary, p.SummaryAuthor = &h.history.Summary, new(string(h.author))
	}
	return p
}

// traceReturn writes what stages 6 and 7 add for an agent that was waiting.
func (p *Parts) traceReturn(h *handover) {
	if h.resumed == nil {
		return
	}
	resume := event.ThreadResume{HandoffID: h.id, Agent: h.to.Agent.Name, PreservedDataKeys: h.resumed.FilledFields()}
	for _, entry := range h.resumed.View {
		if entry.Message != nil && !entry.Message.Unheard {
			resume.PreservedHistoryLength++
		}
	}
	p.Report.Emit(resume)

	r := h.returned
	if r == nil {
		return
	}
	mapping := map[string]string{}
	for _, m := range h.waiter.Edge.OnReturn.Map {
		mapping[m.From] = m.To
	}
	p.Report.Emit(event.ReturnHandler{
		HandoffID: h.id, MappedFields: r.Mapped, SetFields: r.Set, ClearedFields: r.Cleared, PreservedMappedFields: r.Preserved,
		Map: mapping, Edge: p.describe(h.waiter.Edge),
	})
	if r.Err != nil {
		p.Report.Emit(event.MemoryError{HandoffID: h.id, Target: r.Failed, Reason: r.Err.Error()})
	}
}
