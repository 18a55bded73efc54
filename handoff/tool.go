package handoff

import (
	"encoding/json"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

const summaryArgument = "summary"

// Tool is the tool by which a model takes an edge.
func Tool(from *agents.Agent, edge *agents.Edge, scope *template.Scope) llm.Tool {
	properties, required := map[string]any{}, []string{}
	for _, name := range edge.Infer {
		properties[name] = map[string]any{"type": "string", "description": "From the conversation. Leave it out if you do not know it."}
		if field := edge.To.Field(name); field != nil {
			properties[name] = field.Schema()
		}
	}
	if modelSummarises(from, edge) {
		properties[summaryArgument] = map[string]any{"type": "string", "description": edge.SummaryPrompt.Fill(scope)}
		required = append(required, summaryArgument)
	}
	return llm.Tool{
		Name:        edge.Tool,
		Description: "Hand the call to " + edge.To.Name + " for: " + edge.Description.Fill(scope),
		Parameters:  map[string]any{"type": "object", "properties": properties, "required": required},
	}
}

// ReturnEdge is the way back to a waiting agent, for an agent that has no edge
// of its own to it.
func ReturnEdge(to *agents.Agent) *agents.Edge {
	return &agents.Edge{
		Name: to.Name, To: to, Tool: agents.HandoffTool(to.Name),
		Description: template.Literal("going back, when your part of the call is done"),
		Context:     agents.None, RecentTurns: 1,
	}
}

// Arguments is what a model gave a handoff tool.
type Arguments map[string]any

// ParseArguments never fails: a call that the model finished hands off even if
// its arguments make no sense, as if it had none.
func ParseArguments(text string) Arguments {
	var arguments Arguments
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&arguments) != nil {
		return nil
	}
	return arguments
}

// Summary is blank if the model gave none.
func (a Arguments) Summary() string {
	if template.Empty(a[summaryArgument]) {
		return ""
	}
	return template.Format(a[summaryArgument])
}
