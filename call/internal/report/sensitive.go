package report

import (
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// Sensitive is the names that a team declares so anywhere. A value keeps its name
// as it moves between userdata and fields, so one declaration covers them all.
type Sensitive map[string]bool

// SensitiveIn finds those of a team.
func SensitiveIn(team *agents.Team) Sensitive {
	names := Sensitive{}
	for name, declared := range team.Userdata {
		if declared.Sensitive {
			names[name] = true
		}
	}
	for _, agent := range team.Agents {
		for _, field := range agent.Gather {
			if field.Sensitive {
				names[field.Name] = true
			}
		}
	}
	return names
}

// Names lists them in order.
func (s Sensitive) Names() []string { return slices.Sorted(maps.Keys(s)) }

// TakenBy reports whether an agent's model can supply a sensitive value.
func (s Sensitive) TakenBy(agent *agents.Agent) bool {
	infers := func(edge *agents.Edge) bool {
		return slices.ContainsFunc(edge.Infer, func(name string) bool { return s[name] })
	}
	return slices.ContainsFunc(agent.Gather, func(field *agents.Field) bool { return s[field.Name] }) ||
		slices.ContainsFunc(agent.Handoffs, infers) ||
		slices.ContainsFunc(agent.Tools, func(tool *agents.Tool) bool { return len(s.Arguments(tool)) > 0 })
}

// Arguments are those of a tool that have a sensitive name, or are set in a place that has.
func (s Sensitive) Arguments(tool *agents.Tool) (refs []template.Ref) {
	properties, _ := tool.Parameters["properties"].(map[string]any)
	for name := range properties {
		if s[name] {
			refs = append(refs, template.Ref{Root: template.RootArgs, Path: []string{name}})
		}
	}
	for _, operation := range tool.Operations {
		for _, a := range operation.Set {
			if s[a.To.Key] {
				refs = append(refs, a.Value.Refs()...)
			}
		}
	}
	return slices.DeleteFunc(refs, func(ref template.Ref) bool { return ref.Root != template.RootArgs })
}
