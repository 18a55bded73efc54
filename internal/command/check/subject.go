package check

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// subject is an entry of a team's models, and what the team asks of it.
type subject struct {
	team     *agents.Team
	entry    *agents.Model
	agents   []*agents.Agent // that may run on it, if only as a fallback
	policies []agents.Policy // of the edges from and to those
}

func subjectOf(team *agents.Team, entry *agents.Model) subject {
	s := subject{team: team, entry: entry}
	for _, agent := range team.Agents {
		for model := agent.Model; model != nil; model = model.Fallback {
			if model == entry {
				s.agents = append(s.agents, agent)
			}
		}
	}
	for _, agent := range team.Agents {
		for _, edge := range edgesOf(team, agent) {
			if slices.Contains(s.agents, agent) || slices.Contains(s.agents, edge.To) {
				s.policies = append(s.policies, edge.Context)
			}
		}
	}
	slices.Sort(s.policies)
	s.policies = slices.Compact(s.policies)
	return s
}

func edgesOf(team *agents.Team, agent *agents.Agent) []*agents.Edge {
	edges, operations := slices.Clone(agent.Handoffs), slices.Concat(agent.OnEnter, team.OnFailure)
	for _, tool := range agent.Tools {
		operations = append(operations, tool.Operations...)
	}
	for _, operation := range operations {
		if edges = append(edges, operation.Handoff); operation.Transfer != nil {
			edges = append(edges, operation.Transfer.Then)
		}
	}
	return slices.DeleteFunc(edges, func(edge *agents.Edge) bool { return edge == nil })
}

// setupOf is an agent as a call with no userdata would configure it.
func (s subject) setupOf(agent *agents.Agent) llm.Setup {
	scope := &template.Scope{Vars: s.team.Vars}
	setup := llm.Setup{
		Instructions: strings.TrimSpace(agent.Instructions.Fill(scope) + "\n\n" + agent.Knowledge),
		Voice:        agent.Voices[s.entry.Name], Language: agent.Language,
	}
	for _, tool := range agent.Tools {
		setup.Tools = append(setup.Tools, llm.Tool{Name: tool.Name, Description: tool.Description.Fill(scope), Parameters: tool.Parameters})
	}
	if len(agent.Gather) > 0 {
		setup.Tools = append(setup.Tools, handoff.SaveTool(agent))
	}
	for _, edge := range agent.Handoffs {
		if edge.Tool != "" {
			setup.Tools = append(setup.Tools, handoff.Tool(agent, edge, scope))
		}
	}
	return setup
}

func (s subject) estimate() Use {
	const (
		ownReplies        = 5 // the spoken turn, two around the tool, and two around the barge-in
		repliesPerHandoff = 3
		tokensIn          = 250 // of a reply, besides an agent's own text
		tokensOut         = 150 // a few seconds of speech, and its words
		bytesPerToken     = 4
	)
	replies := ownReplies + len(s.agents) + repliesPerHandoff*len(s.policies)
	if s.entry.Cascade != nil {
		replies++ // only a request shows that it connects
	}
	use := Use{Replies: replies, InputTokens: replies * tokensIn, OutputTokens: replies * tokensOut}
	for _, agent := range s.agents {
		text, _ := json.Marshal(s.setupOf(agent)) // a loaded team holds only JSON values
		use.InputTokens += len(text) / bytesPerToken
	}
	return use
}
