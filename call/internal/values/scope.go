package values

import (
	"maps"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
)

// Scope is what a visit's templates and conditions can read now.
func (s *Values) Scope(v *visit.Visit) *template.Scope {
	userdata, memory := s.Userdata, maps.Clone(s.Memory)
	if len(v.Staged) > 0 {
		userdata = maps.Clone(userdata)
	}
	for _, w := range v.Staged {
		if w.To.Root == agents.InMemory {
			memory[w.To.Key] = w.Onto(memory[w.To.Key])
		} else {
			userdata[w.To.Key] = w.Onto(userdata[w.To.Key])
		}
	}
	maps.DeleteFunc(memory, func(key string, _ any) bool {
		read, _ := v.Access(key)
		return !read
	})
	system := map[string]any{"now": s.loop.Now.Add(s.ClockShift).Format(time.RFC3339), "agent": v.Agent.Name, "previous_agent": v.Previous, "headers": s.Headers}
	maps.Copy(system, s.system)
	return &template.Scope{Userdata: userdata, Memory: memory, Fields: v.Values(), Vars: s.team.Vars, System: system}
}

// Brief fills a visit's templates with the values as they are now.
func (s *Values) Brief(v *visit.Visit) {
	v.Fill(s.Scope(v))
	v.TakesSecrets = s.report.Sensitive.TakenBy(v.Agent)
	s.Lend(v)
}

// Lend gives a visit the MCP tools that are listed now, and reports whether it has gained any.
func (s *Values) Lend(v *visit.Visit) bool {
	if !v.Lend(s.Shelf.For(v.Agent)) {
		return false
	}
	for _, tool := range v.Lent {
		v.TakesSecrets = v.TakesSecrets || len(s.report.Sensitive.Arguments(tool.Tool)) > 0
	}
	return true
}

// Inserted is the values that go into a visit's instructions.
func (s *Values) Inserted(v *visit.Visit) event.Values {
	scope, inserted := s.Scope(v), event.Values{}
	for _, ref := range v.Agent.Instructions.Refs() {
		if ref.Root != template.RootVars && ref.Root != template.RootSystem {
			inserted[ref.String()] = s.report.At(ref.Path, ref.Value(scope), ref.Root == template.RootFields && v.Agent.Private)
		}
	}
	return inserted
}
