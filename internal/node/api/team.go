package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/providers"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/template"
)

// Team is the outline of the team that new calls get. It holds no instructions,
// addresses or keys.
type Team struct {
	TeamVersion
	Teams    []TeamVersion  `json:"teams" nullable:"false" doc:"All that this node has, this one included."`
	Entry    string         `json:"entry"`
	Scripted bool           `json:"scripted" doc:"A model of the team follows a script, and understands nothing."`
	Example  bool           `json:"example" doc:"This is the built-in example."`
	Recorded bool           `json:"recorded" doc:"This node records calls."`
	Agents   []Agent        `json:"agents" nullable:"false"`
	Script   []example.Line `json:"script,omitempty" nullable:"false" doc:"What the caller should say, when the example runs scripted."`
}

// TeamVersion is one team file.
type TeamVersion struct {
	Name    string `json:"name"`
	Version string `json:"team_version"`
	Weight  int    `json:"weight"`
}

// Agent is one agent of a team.
type Agent struct {
	Name     string   `json:"name"`
	Model    string   `json:"model" doc:"An entry of the team's models."`
	Provider string   `json:"provider"`
	Voice    string   `json:"voice" doc:"Empty for the provider's default."`
	Private  bool     `json:"private"`
	Greets   bool     `json:"greets" doc:"It speaks first on a new call."`
	Tools    []string `json:"tools" nullable:"false"`
	MCPTools []string `json:"mcp_tools,omitempty" doc:"Those of its tools that MCP servers provide."`
	Handoffs []Edge   `json:"handoffs" nullable:"false"`
}

// Edge is a way from one agent to another.
type Edge struct {
	Name        string `json:"name"`
	To          string `json:"to"`
	Context     string `json:"context" enum:"transcript,summary,none"`
	RecentTurns *int   `json:"recent_turns"`
	Via         string `json:"via" enum:"handoffs,operation,transfer"`
	Return      bool   `json:"return"`
	Auto        bool   `json:"auto"`
	Digit       string `json:"digit,omitempty" doc:"The key of the phone that takes it."`
	When        string `json:"when,omitempty" doc:"Its condition, with that of its operation."`
}

func (a *API) addTeam() {
	register(a, huma.Operation{
		OperationID: "get-team", Method: http.MethodGet, Path: "/v1/team", Summary: "Describe the team that new calls get",
	}, func(_ context.Context, in *struct {
		Team    string `query:"team" doc:"A name. By default the first."`
		Version string `query:"team_version" doc:"By default the first of that name."`
	}) (*struct{ Body Team }, error) {
		teams := a.config.Engine.Teams()
		at := slices.IndexFunc(teams, func(t *agents.Team) bool {
			return (in.Team == "" || t.Named(in.Team)) && (in.Version == "" || t.Version == in.Version)
		})
		if at < 0 {
			return nil, huma.Error404NotFound("this node has no such team or version")
		}
		team := outline(teams[at], a.config.Example)
		for _, t := range teams {
			team.Teams = append(team.Teams, TeamVersion{t.Name, t.Version, t.Weight})
		}
		team.TeamVersion = team.Teams[at]
		team.Recorded = a.config.Recordings != nil
		return &struct{ Body Team }{team}, nil
	})
}

func outline(team *agents.Team, isExample bool) Team {
	t := Team{Entry: team.Entry.Name, Scripted: providers.Scripted(team), Example: isExample}
	if t.Example && t.Scripted {
		t.Script = example.Lines()
	}
	for _, agent := range team.Agents {
		t.Agents = append(t.Agents, outlineAgent(agent))
	}
	return t
}

func outlineAgent(agent *agents.Agent) Agent {
	a := Agent{
		Name: agent.Name, Model: agent.Model.Name, Provider: agent.Model.Provider, Voice: agent.Voices[agent.Model.Name],
		Private: agent.Private, Greets: !agent.Greeting.IsZero(), Tools: []string{}, Handoffs: []Edge{},
	}
	for _, edge := range agent.Handoffs {
		a.Handoffs = append(a.Handoffs, outlineEdge(edge, "handoffs", nil))
	}
	addOperations := func(operations []agents.Operation) {
		for _, operation := range operations {
			if operation.Handoff != nil {
				a.Handoffs = append(a.Handoffs, outlineEdge(operation.Handoff, "operation", operation.When))
			} else if operation.Transfer != nil && operation.Transfer.Then != nil {
				a.Handoffs = append(a.Handoffs, outlineEdge(operation.Transfer.Then, "transfer", operation.When))
			}
		}
	}
	addOperations(agent.OnEnter)
	for _, tool := range agent.Tools {
		a.Tools = append(a.Tools, tool.Name)
		addOperations(tool.Operations)
	}
	for _, server := range agent.MCP {
		a.MCPTools = append(a.MCPTools, server.Tools...)
	}
	a.Tools = append(a.Tools, a.MCPTools...)
	return a
}

func outlineEdge(edge *agents.Edge, via string, ofOperation *template.Condition) Edge {
	e := Edge{Name: edge.Name, To: edge.To.Name, Context: string(edge.Context), Via: via, Return: edge.Return, Auto: edge.Auto}
	if edge.RecentTurns > 0 {
		e.RecentTurns = new(edge.RecentTurns)
	}
	if edge.Digit != 0 {
		e.Digit = string(edge.Digit)
	}
	switch {
	case ofOperation != nil && edge.When != nil:
		e.When = "(" + ofOperation.Source() + ") && (" + edge.When.Source() + ")"
	case ofOperation != nil || edge.When != nil:
		e.When = cmp.Or(ofOperation, edge.When).Source()
	}
	return e
}
