package call

import (
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/template"
)

// This file writes the seven stages of a handoff's trace. Besides what happened,
// the events say what the team file asked for and where, so that they can be
// explained without it.

func (c *Call) traceCondition(r *request, from *visit, result bool, err error) {
	p := payload{
		"handoff_id": r.id, "from": from.Agent.Name, "to": r.edge.To.Name, "condition": r.edge.When.Source(), "result": result,
		"auto": r.edge.Auto, "file": c.team.File, "line": r.edge.Lines["when"],
	}
	if err != nil {
		p["error"] = err.Error()
	}
	c.emit("handoff_condition_check", p)
}

// traceDeparture writes stages 1 to 5.
func (c *Call) traceDeparture(h *handover) {
	c.announceArrival(nil)
	edge, passed := h.edge, &h.passed
	inferred := maps.Clone(h.arguments)
	maps.DeleteFunc(inferred, func(name string, _ any) bool { return !slices.Contains(edge.Infer, name) })
	c.emit("handoff", payload{
		"handoff_id": h.id, "from": h.from.Agent.Name, "to": h.to.Agent.Name, "returnExpected": edge.Return, "reasonCode": h.cause(),
		"context": c.showSent(h, passed.Values), "contextSources": passed.Origins, "skipped": passed.Skipped,
		"sourceFields": h.from.filledFields(), "sourceGathers": gathered(h.from.Agent),
		"userdataKeys": names(slices.Sorted(maps.Keys(c.values.userdata))), "grants": names(slices.Sorted(maps.Keys(passed.Grants))),
		"edge": describeEdge(c.team, edge), "position": c.transcript.nextPosition(), "arguments": c.showSent(h, inferred),
	})
	if h.to.Agent.Remote != nil {
		c.emit("a2a_invocation_envelope", payload{"handoff_id": h.id, "to": h.to.Agent.Name, "contextKeys": names(slices.Sorted(maps.Keys(passed.Values)))})
	}
	reasonCode := "fields_seeded"
	if len(h.seeding.Seeded) == 0 {
		reasonCode = "no_fields_seeded"
	}
	c.emit("handoff_context_seed", payload{
		"handoff_id": h.id, "seededFields": h.seeding.Seeded, "remainingWaitingFields": h.to.Missing(), "reasonCode": reasonCode,
		"unseeded": h.seeding.Unseeded, "targetGathers": gathered(h.to.Agent), "targetLine": h.to.Agent.Line, "satisfiedBy": restrictedSources(h.to.Agent),
	})
	if len(edge.Set) > 0 {
		c.emit("handoff_context_set_applied", payload{"handoff_id": h.id, "fields": names(passed.Set)})
	}
	if len(passed.Resolved) > 0 {
		c.emit("handoff_context_pass_resolved", payload{"handoff_id": h.id, "fields": passed.Resolved})
	}
	c.traceFiltered(payload{"handoff_id": h.id}, passed.Filtered)
}

// showSent masks what a private agent sends, since it may have been told it.
func (c *Call) showSent(h *handover, values map[string]any) payload {
	return c.showBounded(c.showNamed(values, h.from.Agent.Private))
}

// restrictedSources gives `satisfied_by` for the fields that do not allow every source.
func restrictedSources(agent *agents.Agent) map[string][]agents.Source {
	all, restricted := []agents.Source{agents.FromCaller, agents.FromPass, agents.FromSet, agents.FromModel}, map[string][]agents.Source{}
	for _, field := range agent.Gather {
		if len(field.SatisfiedBy) < len(all) {
			restricted[field.Name] = field.SatisfiedBy
		}
	}
	return restricted
}

func (h *handover) cause() string {
	switch {
	case h.waiter != nil && h.via != viaAPI:
		return "return"
	case h.key != 0:
		return "digit"
	case h.edge.Auto:
		return "auto"
	case h.via == viaEdge:
		return "model_tool_call"
	default:
		return h.via
	}
}

func describeEdge(team *agents.Team, edge *agents.Edge) payload {
	return payload{
		"name": edge.Name, "tool": edge.Tool, "file": team.File, "line": edge.Line, "lines": edge.Lines,
		"pass": names(edge.Pass), "infer": names(edge.Infer),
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

// traceFiltered writes stage 5, which can also happen outside a handoff. The
// subject names the handoff or the agent.
func (c *Call) traceFiltered(subject payload, filtered handoff.Filtered) {
	with := func(p payload) payload {
		maps.Copy(p, subject)
		return p
	}
	if len(filtered.ReadOnly) > 0 {
		c.emit("decision", with(payload{"reasonCode": "model_supplied_readonly_context_dropped", "keys": filtered.ReadOnly}))
	}
	if len(filtered.Invalid) > 0 {
		c.emit("handoff_context_validation_rejected", with(payload{"fields": slices.Sorted(maps.Keys(filtered.Invalid)), "errors": filtered.Invalid}))
	}
}

// traceArrival writes what stages 6 and 7 add to agent.handoff.
func (c *Call) traceArrival(h *handover) {
	if h.resumed == nil {
		return
	}
	kept := 0
	for _, entry := range h.resumed.view {
		if entry.Message != nil && !entry.Message.Unheard {
			kept++
		}
	}
	c.emit("thread_resume", payload{"handoff_id": h.id, "agent": h.to.Agent.Name, "preservedHistoryLength": kept, "preservedDataKeys": h.resumed.filledFields()})

	r := h.returned
	if r == nil {
		return
	}
	mapping := map[string]string{}
	for _, m := range h.waiter.edge.OnReturn.Map {
		mapping[m.From] = m.To
	}
	c.emit("handoff_return_handler", payload{
		"handoff_id": h.id, "mappedFields": r.Mapped, "setFields": r.Set, "clearedFields": r.Cleared, "preservedMappedFields": r.Preserved,
		"map": mapping, "edge": describeEdge(c.team, h.waiter.edge),
	})
	if r.Err != nil {
		c.emit("memory_error", payload{"handoff_id": h.id, "target": r.Failed, "reason": r.Err.Error()})
	}
}

// insertedValues are those that went into a visit's instructions.
func (c *Call) insertedValues(v *visit) payload {
	scope, inserted := c.scope(v), map[string]any{}
	for _, ref := range v.Agent.Instructions.Refs() {
		if ref.Root == template.RootVars || ref.Root == template.RootSystem {
			continue
		}
		value := ref.Value(scope)
		if len(ref.Path) == 0 {
			value = c.showNamed(value, ref.Root == template.RootFields && v.Agent.Private)
		} else if value != nil && (c.values.isSensitive(ref.Path[0]) || ref.Root == template.RootFields && v.Agent.Private) {
			value = masked
		}
		inserted[ref.String()] = value
	}
	return c.showBounded(inserted)
}

// showNamed masks the sensitive members of a whole root, such as {{userdata}}.
func (c *Call) showNamed(root any, hideAll bool) map[string]any {
	members, _ := root.(map[string]any)
	shown := make(map[string]any, len(members))
	for name, value := range members {
		shown[name] = c.events.secrets.maskValue(value, hideAll || c.values.isSensitive(name))
	}
	return shown
}
