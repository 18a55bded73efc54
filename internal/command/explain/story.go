package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
)

const tooLong = "[too long to show]"

// story is a call's events, sorted by what they are about.
type story struct {
	hops     []*hop
	visits   []*visit
	messages messages // without backchannels, which are no turns
	words    *concordance
	writes   []write
	holders  map[string][]write      // by field: the first write of each agent that had it
	autos    []*event.ConditionCheck // of the auto edges that were tried and never taken
}

// visit is one stay of an agent on the line.
type visit struct {
	agent   string
	fields  map[string]any // as shown, so perhaps masked or nil
	dropped map[string]drop
	writes  []write
	hop     *hop     // that led to it; nil for the first
	exits   []*hop   // that led from it
	earlier []*visit // the stays that it continues, oldest first
	end     int      // the position of the first message after it; 0 while it lasts
}

// drop is a value that the model supplied outside a handoff, and that was refused.
type drop struct {
	readOnly bool
	why      string
}

// write gave a field or a userdata key a value, outside a handoff's own trace.
type write struct {
	seq         int
	visit       *visit // nil for userdata
	name, which string // which is the source
	value       any
}

// hop is the events of one handoff. Those that were not written are nil.
type hop struct {
	id, from, to   string
	seq            int
	source, target *visit
	held           map[string]any // the source's fields when it left
	kept           map[string]any // those of a resumed target

	condition     *event.ConditionCheck
	departure     *event.Handoff
	seeding       *event.ContextSeed
	set, resolved []string
	readOnly      []string
	invalid       map[string]string
	arrival       *event.AgentHandoff
	failure       *event.AgentHandoffFailed
	resumption    *event.ThreadResume
	homecoming    *event.ReturnHandler
	writeError    *event.MemoryError
}

type storyReader struct {
	*story
	byID   map[string]*hop
	latest map[string]*visit // by agent
	taken  map[int]bool      // the lines of the conditions that have begun a handoff
	now    *visit
	next   *visit // being prepared: its on_enter writes before it has the line
}

func readStory(events []call.Event) *story {
	r := storyReader{story: &story{holders: map[string][]write{}}, byID: map[string]*hop{}, latest: map[string]*visit{}, taken: map[int]bool{}}
	r.now = newVisit("")
	r.visits = []*visit{r.now}
	for _, e := range events {
		if payload, err := e.Decode(); err == nil {
			r.read(e.Seq, payload)
		}
	}
	slices.SortStableFunc(r.messages, func(a, b *message) int { return cmp.Compare(a.Position, b.Position) })
	r.words = newConcordance(r.messages)
	return r.story
}

func newVisit(agent string) *visit {
	return &visit{agent: agent, fields: map[string]any{}, dropped: map[string]drop{}}
}

func (r *storyReader) visitOf(agent string) *visit {
	if r.next != nil && r.next.agent == agent {
		return r.next
	}
	return r.now
}

func (r *storyReader) read(seq int, payload event.Payload) {
	switch p := payload.(type) {
	case *event.CallStarted:
		r.now.agent, r.latest[p.Agent] = p.Agent, r.now
		r.record(seq, nil, "start", p.Userdata)
	case *event.CallEnded:
		if p.Reason == "node_lost" {
			r.cutShort()
		}
	case *event.Message:
		if !p.Backchannel {
			r.messages = append(r.messages, &message{p, seq})
		}
	case *event.UserdataUpdated:
		values := map[string]any{}
		for _, key := range p.Keys {
			values[key] = p.Values[key]
		}
		r.record(seq, nil, p.Source, values)
	case *event.FieldsUpdated:
		v := r.visitOf(p.Agent)
		maps.Copy(v.fields, p.Fields)
		maps.DeleteFunc(v.dropped, func(name string, _ drop) bool { return has(p.Fields, name) })
		r.record(seq, v, p.Source, p.Fields)
	case *event.Decision:
		if p.HandoffID != "" {
			r.hopOf(p.HandoffID, seq).readOnly = p.Keys
			return
		}
		for _, name := range p.Keys {
			r.visitOf(p.Agent).dropped[name] = drop{readOnly: true}
		}
	case *event.ValidationRejected:
		if p.HandoffID != "" {
			r.hopOf(p.HandoffID, seq).invalid = p.Errors
			return
		}
		for name, why := range p.Errors {
			r.visitOf(p.Agent).dropped[name] = drop{why: why}
		}
	default:
		r.readTrace(seq, payload)
	}
}

// cutShort fails the handoffs that a lost node left, since no event ever will.
func (r *storyReader) cutShort() {
	for _, h := range r.hops {
		if h.arrival == nil && h.failure == nil {
			h.failure = &event.AgentHandoffFailed{FromAgentName: h.from, ToName: h.to, Reason: "node_lost", Phase: "connect", Detail: "the node that held the call was lost"}
		}
	}
}

func (r *storyReader) record(seq int, v *visit, source string, values map[string]any) {
	for _, name := range sortedKeys(values) {
		w := write{seq: seq, visit: v, name: name, which: source, value: values[name]}
		r.writes = append(r.writes, w)
		if v == nil {
			continue
		}
		v.writes = append(v.writes, w)
		if !r.everHad(v.agent, name) {
			r.holders[name] = append(r.holders[name], w)
		}
	}
}

// everHad reports whether an agent ever saved or set a field itself.
func (s *story) everHad(agent, name string) bool {
	return slices.ContainsFunc(s.holders[name], func(w write) bool { return w.visit.agent == agent })
}

func (r *storyReader) hopOf(id string, seq int) *hop {
	if r.byID[id] == nil {
		r.byID[id] = &hop{id: id, seq: seq, source: r.now}
		r.hops = append(r.hops, r.byID[id])
	}
	return r.byID[id]
}

func (r *storyReader) readTrace(seq int, payload event.Payload) {
	switch p := payload.(type) {
	case *event.ConditionCheck:
		r.readCondition(seq, p)
	case *event.Handoff:
		h := r.hopOf(p.HandoffID, seq)
		h.departure, h.from, h.to, h.held, h.target = p, p.From, p.To, maps.Clone(r.now.fields), newVisit(p.To)
		h.target.hop, r.next = h, h.target
	case *event.ContextSeed:
		r.hopOf(p.HandoffID, seq).seeding = p
	case *event.SetApplied:
		r.hopOf(p.HandoffID, seq).set = p.Fields
	case *event.PassResolved:
		r.hopOf(p.HandoffID, seq).resolved = p.Fields
	case *event.ThreadResume:
		r.hopOf(p.HandoffID, seq).resumption = p
	case *event.ReturnHandler:
		r.hopOf(p.HandoffID, seq).homecoming = p
	case *event.MemoryError:
		if p.HandoffID != "" {
			r.hopOf(p.HandoffID, seq).writeError = p
		}
	case *event.AgentHandoffFailed:
		h := r.hopOf(p.HandoffID, seq)
		h.failure, h.from, h.to = p, p.FromAgentName, p.ToName
		if r.next == h.target {
			r.next = nil
		}
	case *event.AgentHandoff:
		h := r.hopOf(p.HandoffID, seq)
		h.arrival, h.from, h.to = p, p.FromAgentName, p.ToName
		r.arrive(h)
	}
}

func (r *storyReader) readCondition(seq int, check *event.ConditionCheck) {
	if check.Auto {
		r.autos = slices.DeleteFunc(r.autos, func(c *event.ConditionCheck) bool { return c.Line == check.Line })
		if !check.Result {
			if !r.taken[check.Line] {
				r.autos = append(r.autos, check)
			}
			return
		}
	}
	h := r.hopOf(check.HandoffID, seq)
	h.condition, h.from, h.to, r.taken[check.Line] = check, check.From, check.To, true
}

// arrive works out the fields with which the target began.
func (r *storyReader) arrive(h *hop) {
	if h.target == nil {
		h.target = newVisit(h.to)
	}
	v, fields := h.target, map[string]any{}
	if earlier := r.latest[h.to]; h.arrival.Resumed && earlier != nil {
		v.earlier, h.kept = append(earlier.earlier, earlier), earlier.fields
		maps.Copy(fields, earlier.fields)
	}
	if back := h.homecoming; back != nil {
		// The caller may come back from further on than the agent they were sent to.
		if n := len(v.earlier); n > 0 && len(v.earlier[n-1].exits) > 0 && h.held != nil {
			maps.Copy(h.held, r.latest[v.earlier[n-1].exits[0].to].fields)
		}
		for from, to := range back.Map {
			if slices.Contains(back.MappedFields, to) {
				fields[to] = h.held[from]
			}
		}
		for _, name := range back.ClearedFields {
			delete(fields, name)
		}
	}
	if h.departure != nil && h.seeding != nil {
		for _, name := range h.seeding.SeededFields {
			fields[name] = h.departure.Context[name]
		}
	}
	maps.Copy(fields, v.fields)
	h.source.exits = append(h.source.exits, h)
	v.hop, v.fields, r.now.end = h, fields, h.arrival.Position
	r.visits, r.latest[h.to], r.now, r.next = append(r.visits, v), v, v, nil
}

// visible is a value's text, or empty if the events do not show it.
func visible(value any) string {
	text := strings.TrimSpace(template.Format(value))
	if text == event.Masked || text == tooLong {
		return ""
	}
	return text
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func has[V any](m map[string]V, key string) bool {
	_, found := m[key]
	return found
}
