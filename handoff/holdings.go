package handoff

import (
	"fmt"
	"maps"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// Field is a value that an agent holds, and how it came by it.
type Field struct {
	Value  any // shared, so never changed in place
	Source agents.Source
}

// Holdings are the values that belong to one visit of an agent.
type Holdings struct {
	Team   *agents.Team
	Agent  *agents.Agent
	Fields map[string]Field
	Grants map[string]bool // by memory key: whether it may be written too
}

// NewHoldings are those of a fresh visit.
func NewHoldings(team *agents.Team, agent *agents.Agent) Holdings {
	return Holdings{Team: team, Agent: agent, Fields: map[string]Field{}}
}

// Clone can be changed and then thrown away.
func (h Holdings) Clone() Holdings {
	h.Fields = maps.Clone(h.Fields)
	return h
}

// Values are the fields as templates read them.
func (h Holdings) Values() map[string]any {
	values := make(map[string]any, len(h.Fields))
	for name, field := range h.Fields {
		values[name] = field.Value
	}
	return values
}

// Filled reports whether a field has a value that is not empty.
func (h Holdings) Filled(name string) bool { return !template.Empty(h.Fields[name].Value) }

// Missing lists the required fields that the agent must still ask for.
func (h Holdings) Missing() []string {
	missing := []string{}
	for _, field := range h.Agent.Gather {
		if field.Required && !h.Filled(field.Name) {
			missing = append(missing, field.Name)
		}
	}
	return missing
}

// Access says what the agent may do with a memory key.
func (h Holdings) Access(key string) (read, write bool) {
	if h.Team.Memory[key].Owner == h.Agent {
		return true, true
	}
	write, read = h.Grants[key]
	return read, write
}

// declared is how a name is protected, as a userdata key or as a field.
func (h Holdings) declared(name string) agents.Declaration {
	declared := h.Team.Userdata[name]
	if field := h.Agent.Field(name); field != nil {
		declared.ReadOnly = declared.ReadOnly || field.ReadOnly
		declared.Sensitive = declared.Sensitive || field.Sensitive
	}
	return declared
}

// ReadOnly reports whether a place is declared so.
func (h Holdings) ReadOnly(path agents.Path) bool {
	switch path.Root {
	case agents.InUserdata:
		return h.Team.Userdata[path.Key].ReadOnly
	case agents.InFields:
		return h.declared(path.Key).ReadOnly
	default:
		return false
	}
}

// Write gives a place a value. A nil value clears it.
type Write struct {
	To    agents.Path
	Value any
}

// Onto is the value of the place's top-level key after the write. It leaves
// old as it was.
func (w Write) Onto(old any) any { return setWithin(old, w.To.Within, w.Value) }

func setWithin(old any, keys []string, value any) any {
	if len(keys) == 0 {
		return value
	}
	object := map[string]any{}
	if members, ok := old.(map[string]any); ok {
		maps.Copy(object, members)
	}
	if object[keys[0]] = setWithin(object[keys[0]], keys[1:], value); object[keys[0]] == nil {
		delete(object, keys[0])
	}
	return object
}

// Check says why the agent cannot make a write. The error quotes no value.
func (h Holdings) Check(w Write, source agents.Source) error {
	switch w.To.Root {
	case agents.InMemory:
		if _, write := h.Access(w.To.Key); !write {
			return fmt.Errorf("%s may not write it", h.Agent.Name)
		}
	case agents.InFields:
		field, value := h.Agent.Field(w.To.Key), w.Onto(h.Fields[w.To.Key].Value)
		if field == nil || template.Empty(value) {
			return nil
		}
		if !slices.Contains(field.SatisfiedBy, source) {
			return fmt.Errorf("its satisfied_by does not allow %q", source)
		}
		return field.Check(value)
	}
	return nil
}

// SetField makes a write to a field, which has passed Check.
func (h Holdings) SetField(w Write, source agents.Source) {
	if value := w.Onto(h.Fields[w.To.Key].Value); value != nil {
		h.Fields[w.To.Key] = Field{Value: value, Source: source}
	} else {
		delete(h.Fields, w.To.Key)
	}
}

func fieldPath(name string) agents.Path { return agents.Path{Root: agents.InFields, Key: name} }
