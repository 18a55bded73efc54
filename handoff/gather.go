package handoff

import (
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// SaveTool is the tool with which an agent that gathers fields saves them.
func SaveTool(agent *agents.Agent) llm.Tool {
	properties := make(map[string]any, len(agent.Gather))
	for _, field := range agent.Gather {
		properties[field.Name] = field.Schema()
	}
	return llm.Tool{
		Name:        agents.SaveFieldsTool,
		Description: "Save values as soon as the caller has given them. Give only those that you have.",
		Parameters:  map[string]any{"type": "object", "properties": properties},
	}
}

// Briefing tells the agent which fields it has and which it lacks. It holds no
// values, since it goes in the instructions.
func (h Holdings) Briefing() string {
	var filled, required, optional []string
	for _, field := range h.Agent.Gather {
		entry := field.Name
		if field.Description != "" {
			entry += " (" + field.Description + ")"
		}
		switch {
		case h.Filled(field.Name):
			filled = append(filled, field.Name)
		case h.declared(field.Name).ReadOnly || !slices.Contains(field.SatisfiedBy, agents.FromCaller):
			// Asking would not fill it.
		case field.Required:
			required = append(required, entry)
		default:
			optional = append(optional, entry)
		}
	}
	var lines []string
	for _, group := range []struct {
		label string
		names []string
	}{
		{"Already known, so do not ask for: ", filled},
		{"You must still ask for, and save with " + agents.SaveFieldsTool + ": ", required},
		{"Save too, if the caller gives it: ", optional},
	} {
		if len(group.names) > 0 {
			lines = append(lines, group.label+strings.Join(group.names, ", ")+".")
		}
	}
	return strings.Join(lines, "\n")
}

// Filtered is what a model supplied and was not let through.
type Filtered struct {
	ReadOnly []string
	Invalid  map[string]string // name → why
}

func (f *Filtered) reject(name, why string) {
	if f.Invalid == nil {
		f.Invalid = map[string]string{}
	}
	f.Invalid[name] = why
}

// Save fills fields from the arguments of the save tool. A bad value does not
// stop the good ones, and an empty one changes nothing.
func (h Holdings) Save(arguments Arguments) (saved []string, filtered Filtered) {
	saved = []string{}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		write := Write{To: fieldPath(name), Value: arguments[name]}
		switch {
		case template.Empty(write.Value):
		case h.declared(name).ReadOnly:
			filtered.ReadOnly = append(filtered.ReadOnly, name)
		case h.Agent.Field(name) == nil:
			filtered.reject(name, "there is no such field")
		default:
			if err := h.Check(write, agents.FromCaller); err != nil {
				filtered.reject(name, err.Error())
				continue
			}
			h.SetField(write, agents.FromCaller)
			saved = append(saved, name)
		}
	}
	return saved, filtered
}
