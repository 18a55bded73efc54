package values

import (
	"fmt"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
)

// Assign runs a `set` operation. Every value is worked out and checked before
// any is written.
func (s *Values) Assign(v *visit.Visit, assignments []agents.Assignment, scope *template.Scope) error {
	var writes []handoff.Write
	var filtered handoff.Filtered
	for _, a := range assignments {
		if handoff.FromArguments(a) && v.ReadOnly(a.To) {
			filtered.ReadOnly = append(filtered.ReadOnly, a.To.Key)
			continue
		}
		value, err := a.Value.Eval(scope)
		write := handoff.Write{To: a.To, Value: value}
		if err == nil {
			err = v.Check(write, agents.FromSet)
		}
		if err != nil {
			return fmt.Errorf("%s cannot be set: %w", a.To, err)
		}
		writes = append(writes, write)
	}
	s.report.Filtered("", v.Agent, filtered)

	// What the edge has staged for the same keys goes first, or it would later undo these.
	var earlier []handoff.Write
	v.Staged = slices.DeleteFunc(v.Staged, func(staged handoff.Write) bool {
		shared := slices.ContainsFunc(writes, func(w handoff.Write) bool { return w.To.Root == staged.To.Root && w.To.Key == staged.To.Key })
		if shared {
			earlier = append(earlier, staged)
		}
		return shared
	})
	return s.Write(v, append(earlier, writes...))
}

// Write makes writes that have been checked. It fails only if userdata would grow too large.
func (s *Values) Write(v *visit.Visit, writes []handoff.Write) error {
	changes := map[string]any{}
	for _, w := range writes {
		if s.report.Sensitive[w.To.Key] { // before any event, since another write may hold the same value
			s.report.Secrets.Add(w.Value)
		}
		if w.To.Root == agents.InUserdata {
			old, changed := changes[w.To.Key]
			if !changed {
				old = s.Userdata[w.To.Key]
			}
			changes[w.To.Key] = w.Onto(old)
		}
	}
	if len(changes) > 0 {
		if err := s.update(changes, "set", ""); err != nil {
			return err
		}
	}
	s.Changes++
	var fields []string
	for _, w := range writes {
		switch w.To.Root {
		case agents.InMemory:
			s.Memory[w.To.Key], s.Written = w.Onto(s.Memory[w.To.Key]), true
		case agents.InFields:
			v.SetField(w, agents.FromSet)
			fields = append(fields, w.To.Key)
		}
	}
	s.fieldsWritten(v, fields, agents.FromSet)
	return nil
}

// Save fills fields with what the agent's model has gathered.
func (s *Values) Save(v *visit.Visit, arguments handoff.Arguments) (saved []string, filtered handoff.Filtered) {
	s.report.Guard(arguments)
	saved, filtered = v.Save(arguments)
	s.fieldsWritten(v, saved, agents.FromCaller)
	s.report.Filtered("", v.Agent, filtered)
	return saved, filtered
}

func (s *Values) fieldsWritten(v *visit.Visit, written []string, source agents.Source) {
	if len(written) == 0 {
		return
	}
	s.Written = true
	fields := event.Values{}
	for _, name := range written {
		fields[name] = v.Fields[name].Value
	}
	s.report.EmitAbout(v.Agent, event.FieldsUpdated{Agent: v.Agent.Name, Fields: fields, Source: string(source)})
	if v.Agent == s.report.Agent {
		s.report.Fields(v.Values())
	}
}
