package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/template/reads"
	"github.com/callengine/callengine/llm"
)

// This file knows what a record lacks. An obstacle ends a replay. A gap lets it go
// on, and casts doubt on any difference that follows.

// reach counts the turns that can be played, and says what stands in the way of the next.
func (b *bench) reach(turns []teamtest.StoredTurn) (playable int, obstacle string) {
	for i, turn := range turns {
		for _, p := range turn.Events {
			if obstacle = b.obstacle(p); obstacle != "" {
				return i, obstacle
			}
			if name := agentBrought(p); b.remote[name] {
				return i + 1, name + " is a remote agent, and a replay sends it nothing"
			}
		}
	}
	return len(turns), ""
}

func agentBrought(p event.Payload) string {
	switch p := p.(type) {
	case *event.CallStarted:
		return p.Agent
	case *event.AgentHandoff:
		return p.ToName
	}
	return ""
}

func (b *bench) obstacle(p event.Payload) string {
	switch p := p.(type) {
	case *event.Message:
		switch {
		case p.Role != llm.Caller || p.Backchannel:
		case p.Private:
			return "what the caller told " + p.Agent + " is private, and is not stored"
		case p.Untranscribed || strings.TrimSpace(p.Text) == "":
			return "a turn of the caller's was not transcribed"
		case strings.Contains(p.Text, event.Masked):
			return "the caller said a sensitive value, which is masked in the record"
		}
	case *event.CallSupervised:
		if p.Action == "take" {
			return "a supervisor took the call, and what was said then is not stored"
		}
	case *event.ToolCalled:
		operations, _ := b.operationsOf(p)
		if slices.ContainsFunc(operations, func(o agents.Operation) bool { return o.Collect != nil }) {
			return "the digits that " + p.Name + " collected are not stored"
		}
	}
	return ""
}

// operationsOf looks in the new team. The tool is nil for on_enter.
func (b *bench) operationsOf(called *event.ToolCalled) ([]agents.Operation, *agents.Tool) {
	agent := b.team.Agent(called.Agent)
	if agent == nil {
		return nil, nil
	}
	switch called.Name {
	case "on_enter":
		return agent.OnEnter, nil
	case "on_voicemail":
		return agent.OnVoicemail, nil
	}
	for _, tool := range agent.Tools {
		if tool.Name == called.Name {
			return tool.Operations, tool
		}
	}
	return nil, nil
}

// lacksHeaders reports whether an agent that an event brings in would miss them.
func (c *comparison) lacksHeaders(p event.Payload) bool {
	if start, ok := p.(*event.CallStarted); ok {
		c.hadHeaders = teamtest.HadHeaders(start)
	}
	agent := c.team.Agent(agentBrought(p))
	return c.hadHeaders && agent != nil && slices.ContainsFunc(reads.Agent(agent), func(ref template.Ref) bool {
		return ref.Root == template.RootSystem && (len(ref.Path) == 0 || ref.Path[0] == "headers")
	})
}

// mcpGap is for a call of a tool whose server a replay does not ask.
func (b *bench) mcpGap(p event.Payload) string {
	if called, ok := p.(*event.ToolCalled); ok && b.mcp[[2]string{called.Agent, called.Name}] {
		return called.Name + " is an MCP tool, whose description, schema and result are not stored"
	}
	return ""
}

// spokeFirst reports whether the one who was rung said something at the start of the call.
func spokeFirst(start teamtest.StoredTurn) bool {
	return slices.ContainsFunc(start.Events, func(p event.Payload) bool {
		m, ok := p.(*event.Message)
		return ok && m.Role == llm.Caller && !m.Backchannel
	})
}

// nothingSaid is the reason that a call has no turn to replay.
func nothingSaid(start teamtest.StoredTurn) string {
	for _, reason := range []string{"busy", "declined", "no_answer", "failed", "voicemail"} {
		if ended(start.Events, reason) {
			return "no person answered this outgoing call (" + reason + ")"
		}
	}
	return "the caller said nothing that an agent answered"
}

// gap is what the record lacks of anything but a tool's result, or empty.
func (b *bench) gap(p event.Payload) string {
	var values event.Values
	switch p := p.(type) {
	case *event.CallStarted:
		if agent := b.team.Agent(p.Agent); agent != nil && agent.Conversation != "" && p.Contact+p.From != "" {
			return "the caller's earlier calls are not given to " + agent.Name
		}
		values = p.Userdata
	case *event.UserdataUpdated:
		if p.Source == "api" {
			values = p.Values
		}
	case *event.AgentHandoffFailed:
		if p.Reason != "condition" && p.Reason != "limit" {
			return "a handoff of the stored call failed (" + p.Reason + ")"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] == nil || teamtest.Withheld(values[key]) {
			return "the value of userdata." + key + " is masked or left out in the record"
		}
	}
	return ""
}

// resultGap is what the new team would read of a tool's result, and the record lacks.
func (b *bench) resultGap(stored, replayed *event.ToolCalled) string {
	operations, tool := b.operationsOf(stored)
	requests := slices.ContainsFunc(operations, func(o agents.Operation) bool { return o.HTTP != nil })
	switch {
	case b.mcpGap(stored) != "":
		return ""
	case stored.Status == "ok" && replayed.Status != "ok" && requests:
		return "the record has no answer for a request of " + stored.Name
	case !slices.ContainsFunc(stored.HTTP, func(e event.Exchange) bool { return e.Status/100 == 2 }):
		return ""
	case !requests:
		return "the result of " + stored.Name + " came from a Go function, or a request that is gone"
	case tool != nil && tool.Reply.IsZero():
		return stored.Name + " has no `reply`, so the model got its whole result, which is not stored"
	}
	var refs []template.Ref
	if tool != nil {
		refs = tool.Reply.Refs()
	}
	for _, o := range operations {
		refs = append(refs, reads.Operation(o)...)
	}
	for _, ref := range refs {
		has := func(e event.Exchange) bool {
			value, read := e.Read[ref.String()]
			return read && !teamtest.Withheld(value)
		}
		if ref.Root == template.RootResult && !slices.ContainsFunc(stored.HTTP, has) {
			return "the record lacks " + ref.String() + " of " + stored.Name
		}
	}
	return ""
}
