package call

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/template"
)

// storeWait is the longest that anything waits for the store.
const storeWait = 100 * time.Millisecond

// scope is what a visit's templates and conditions can read now.
func (c *Call) scope(v *visit) *template.Scope {
	userdata, memory := c.values.userdata, maps.Clone(c.values.memory)
	if len(v.staged) > 0 {
		userdata = maps.Clone(userdata)
	}
	for _, w := range v.staged {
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
	return &template.Scope{
		Userdata: userdata, Memory: memory, Fields: v.Values(), Vars: c.team.Vars,
		System: map[string]any{
			"session_id": c.origin.ID, "now": c.now.Format(time.RFC3339), "channel": c.origin.Channel,
			"from": c.origin.From, "to": c.origin.To, "agent": v.Agent.Name, "previous_agent": v.previous,
		},
	}
}

// refreshUserdata reads the store's userdata and then carries on, with the local
// copy if the store is slow or away.
func (c *Call) refreshUserdata(then func()) {
	writes := c.values.writes
	inBackground(c, storeWait, c.values.journal.Userdata, func(stored map[string]any, err error) {
		if err == nil {
			c.values.adopt(stored, writes)
		} else {
			c.log.Warn().Err(err).Msg("userdata not read; using the call's own copy")
		}
		then()
	})
}

func (c *Call) storeUserdata(changes map[string]any, source string) error {
	keys, err := c.values.store(changes)
	if len(keys) > 0 {
		c.emit("userdata.updated", payload{"keys": keys, "values": c.showBounded(changes), "source": source, "position": c.transcript.nextPosition()})
	}
	return err
}

// assign runs a `set` operation. Every value is worked out and checked before
// any is written.
func (c *Call) assign(v *visit, assignments []agents.Assignment, scope *template.Scope) error {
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
	c.traceFiltered(payload{"agent": v.Agent.Name}, filtered)

	// What the edge has staged for the same keys goes first, or it would later undo these.
	var earlier []handoff.Write
	v.staged = slices.DeleteFunc(v.staged, func(staged handoff.Write) bool {
		shared := slices.ContainsFunc(writes, func(w handoff.Write) bool { return w.To.Root == staged.To.Root && w.To.Key == staged.To.Key })
		if shared {
			earlier = append(earlier, staged)
		}
		return shared
	})
	return c.write(v, append(earlier, writes...))
}

// write makes writes that have been checked. It fails only if userdata would grow too large.
func (c *Call) write(v *visit, writes []handoff.Write) error {
	changes := map[string]any{}
	for _, w := range writes {
		if w.To.Root == agents.InUserdata {
			old, changed := changes[w.To.Key]
			if !changed {
				old = c.values.userdata[w.To.Key]
			}
			changes[w.To.Key] = w.Onto(old)
		}
	}
	if len(changes) > 0 {
		if err := c.storeUserdata(changes, "set"); err != nil {
			return err
		}
	}
	c.unsaved = true
	var fields []string
	for _, w := range writes {
		switch w.To.Root {
		case agents.InMemory:
			c.values.memory[w.To.Key], c.values.written = w.Onto(c.values.memory[w.To.Key]), true
		case agents.InFields:
			v.SetField(w, agents.FromSet)
			fields = append(fields, w.To.Key)
		}
	}
	c.fieldsWritten(v, fields, agents.FromSet)
	return nil
}

func (c *Call) fieldsWritten(v *visit, written []string, source agents.Source) {
	if len(written) == 0 {
		return
	}
	c.values.written = true
	c.values.guard(v.Values())
	shown := payload{}
	for _, name := range written {
		shown[name] = c.events.show(v.Fields[name].Value, c.hidesField(v, name))
	}
	c.emit("fields.updated", payload{"agent": v.Agent.Name, "fields": shown, "source": source, "position": c.transcript.nextPosition()})
	if v == c.seat.visit {
		c.publishFields()
	}
}

// publishFields stores the active agent's fields.
func (c *Call) publishFields() {
	v := c.seat.visit
	shown := v.Values()
	for name, value := range shown {
		shown[name] = c.events.secrets.maskValue(value, c.hidesField(v, name))
	}
	c.values.journal.SetFields(mustJSON(shown))
}

func (c *Call) hidesField(v *visit, name string) bool {
	return v.Agent.Private || c.values.isSensitive(name)
}
