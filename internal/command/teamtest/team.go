package teamtest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

const (
	voicePrefix = "agent-"
	// toolHeader tells the switchboard whose a request is.
	toolHeader = "Callengine-Tool"

	onEnter, onFailure, onVoicemail = "on_enter", "on_failure", "on_voicemail"
)

// Team is one that has been changed for testing. A session does not say whose it
// is, so each agent has been given a voice that does.
type Team struct {
	*agents.Team
	voices []map[string]string // the real ones, by agent and model
}

// Adopt changes a team for calls whose requests never leave the process.
func Adopt(team *agents.Team) *Team {
	for _, agent := range team.Agents {
		standInForMCP(agent)
	}
	eachOperation(team, func(tool string, operation agents.Operation) {
		if request := operation.HTTP; request != nil {
			headers := map[string]template.Text{toolHeader: template.Literal(tool)}
			maps.Copy(headers, request.Headers)
			request.Headers = headers
		}
	})
	return markVoices(team)
}

// standInForMCP makes each MCP tool one request with its arguments as the body, which
// a `webhook` step answers. No server is asked for its list either.
func standInForMCP(agent *agents.Agent) {
	arguments, _ := template.ParseText("{{args}}")
	for _, server := range agent.MCP {
		for _, name := range server.Tools {
			address, _ := template.ParseURL("https://mcp.test/" + name) // a tool's name needs no escaping
			tool := server.Tool(name, "", map[string]any{"type": "object", "properties": map[string]any{}})
			tool.Operations = []agents.Operation{{Line: server.Line, HTTP: &template.Request{
				Method: http.MethodPost, URL: address, Body: template.FromText(arguments), Timeout: server.Request.Timeout,
			}}}
			agent.Tools = append(agent.Tools, tool)
		}
	}
	agent.MCP = nil
}

func markVoices(team *agents.Team) *Team {
	t := &Team{Team: team}
	for _, agent := range team.Agents {
		t.voices = append(t.voices, agent.Voices)
	}
	t.lendVoices(team)
	return t
}

// lendVoices gives each agent of a team the voice that stands for its namesake in t, or none.
func (t *Team) lendVoices(team *agents.Team) {
	for _, agent := range team.Agents {
		agent.Voices = map[string]string{}
		if i := slices.Index(t.Agents, t.Agent(agent.Name)); i >= 0 {
			for _, model := range team.Models {
				agent.Voices[model.Name] = voicePrefix + strconv.Itoa(i)
			}
		}
	}
}

// whose gives the agent that has a voice, or nil, and its real voice on a model.
func (t *Team) whose(model, voice string) (*agents.Agent, string) {
	index, err := strconv.Atoi(strings.TrimPrefix(voice, voicePrefix))
	if err != nil {
		return nil, voice
	}
	return t.Agents[index], t.voices[index][model]
}

// eachOperation visits those that can run during a call, with the names that tool.called gives them.
func eachOperation(team *agents.Team, visit func(tool string, operation agents.Operation)) {
	list := func(tool string, operations []agents.Operation) {
		for _, operation := range operations {
			visit(tool, operation)
		}
	}
	list(onFailure, team.OnFailure)
	for _, agent := range team.Agents {
		list(onEnter, agent.OnEnter)
		list(onVoicemail, agent.OnVoicemail)
		for _, tool := range agent.Tools {
			list(tool.Name, tool.Operations)
		}
	}
}
