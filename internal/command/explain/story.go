package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/text/template"
)

const (
	masked  = "[masked]"
	tooLong = "[too long to show]"
)

// story is a call's events, sorted by what they are about.
type story struct {
	hops     []*hop
	visits   []*visit
	messages []*message // by position
	writes   []write
	autos    []*conditionCheck // of the auto edges that were tried and never taken
}

// visit is one stay of an agent on the line.
type visit struct {
	agent   string
	fields  map[string]any // as shown, so perhaps masked or nil
	dropped map[string]drop
	hop     *hop   // that led to it; nil for the first
	resumes *visit // the earlier stay that it continues
	end     int    // the position of the first message after it; 0 while it lasts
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

	condition     *conditionCheck
	departure     *departure
	seeding       *seeding
	set, resolved []string
	readOnly      []string
	invalid       map[string]string
	arrival       *arrival
	failure       *failure
	resumption    *resumption
	homecoming    *homecoming
	writeError    *writeError
}

type storyReader struct {
	*story
	byID   map[string]*hop
	latest map[string]*visit // by agent
	now    *visit
	next   *visit // being prepared: its on_enter writes before it has the line
}

func readStory(events []call.Event) *story {
	r := storyReader{story: &story{}, byID: map[string]*hop{}, latest: map[string]*visit{}}
	r.now = newVisit("")
	r.visits = []*visit{r.now}
	for _, event := range events {
		if id := decode[struct {
			ID string `json:"handoff_id"`
		}](event.Payload).ID; id != "" {
			r.readTrace(id, event)
		} else {
			r.readOther(event)
		}
	}
	slices.SortStableFunc(r.messages, func(a, b *message) int { return cmp.Compare(a.Position, b.Position) })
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

func (r *storyReader) readOther(event call.Event) {
	switch event.Type {
	case "call.started":
		w := decode[written](event.Payload)
		r.now.agent, r.latest[w.Agent] = w.Agent, r.now
		r.record(event.Seq, nil, "start", w.Userdata)
	case "call.ended":
		if decode[struct{ Reason string }](event.Payload).Reason == "node_lost" {
			r.cutShort()
		}
	case "message":
		m := decode[message](event.Payload)
		m.seq = event.Seq
		r.messages = append(r.messages, m)
	case "userdata.updated":
		w, values := decode[written](event.Payload), map[string]any{}
		for _, key := range w.Keys {
			values[key] = w.Values[key]
		}
		r.record(event.Seq, nil, w.Source, values)
	case "fields.updated":
		w := decode[written](event.Payload)
		v := r.visitOf(w.Agent)
		maps.Copy(v.fields, w.Fields)
		maps.DeleteFunc(v.dropped, func(name string, _ drop) bool { _, saved := w.Fields[name]; return saved })
		r.record(event.Seq, v, w.Source, w.Fields)
	case "decision", "handoff_context_validation_rejected":
		f := decode[filtering](event.Payload)
		for _, name := range f.Keys {
			r.visitOf(f.Agent).dropped[name] = drop{readOnly: true}
		}
		for name, why := range f.Errors {
			r.visitOf(f.Agent).dropped[name] = drop{why: why}
		}
	}
}

// cutShort fails the handoffs that a lost node left, since no event ever will.
func (r *storyReader) cutShort() {
	for _, h := range r.hops {
		if h.arrival == nil && h.failure == nil {
			h.failure = &failure{From: h.from, To: h.to, Reason: "node_lost", Phase: "connect", Detail: "the node that held the call was lost"}
		}
	}
}

func (r *storyReader) record(seq int, v *visit, source string, values map[string]any) {
	for _, name := range sortedKeys(values) {
		r.writes = append(r.writes, write{seq: seq, visit: v, name: name, which: source, value: values[name]})
	}
}

func (r *storyReader) hopOf(id string, seq int) *hop {
	if r.byID[id] == nil {
		r.byID[id] = &hop{id: id, seq: seq, source: r.now}
		r.hops = append(r.hops, r.byID[id])
	}
	return r.byID[id]
}

func (r *storyReader) readTrace(id string, event call.Event) {
	if event.Type == "handoff_condition_check" {
		r.readCondition(id, event)
		return
	}
	h, payload := r.hopOf(id, event.Seq), event.Payload
	switch event.Type {
	case "handoff":
		h.departure = decode[departure](payload)
		h.from, h.to, h.held, h.target = h.departure.From, h.departure.To, maps.Clone(r.now.fields), newVisit(h.departure.To)
		h.target.hop, r.next = h, h.target
	case "handoff_context_seed":
		h.seeding = decode[seeding](payload)
	case "handoff_context_set_applied":
		h.set = decode[struct{ Fields []string }](payload).Fields
	case "handoff_context_pass_resolved":
		h.resolved = decode[struct{ Fields []string }](payload).Fields
	case "decision":
		h.readOnly = decode[filtering](payload).Keys
	case "handoff_context_validation_rejected":
		h.invalid = decode[filtering](payload).Errors
	case "thread_resume":
		h.resumption = decode[resumption](payload)
	case "handoff_return_handler":
		h.homecoming = decode[homecoming](payload)
	case "memory_error":
		h.writeError = decode[writeError](payload)
	case "agent.handoff_failed":
		h.failure = decode[failure](payload)
		h.from, h.to = h.failure.From, h.failure.To
		if r.next == h.target {
			r.next = nil
		}
	case "agent.handoff":
		h.arrival = decode[arrival](payload)
		h.from, h.to = h.arrival.From, h.arrival.To
		r.arrive(h)
	}
}

func (r *storyReader) readCondition(id string, event call.Event) {
	check := decode[conditionCheck](event.Payload)
	if check.Auto {
		r.autos = slices.DeleteFunc(r.autos, func(c *conditionCheck) bool { return c.Line == check.Line })
		if taken := slices.ContainsFunc(r.hops, func(h *hop) bool { return h.condition != nil && h.condition.Line == check.Line }); !check.Result {
			if !taken {
				r.autos = append(r.autos, check)
			}
			return
		}
	}
	h := r.hopOf(id, event.Seq)
	h.condition, h.from, h.to = check, check.From, check.To
}

// arrive works out the fields with which the target began.
func (r *storyReader) arrive(h *hop) {
	if h.target == nil {
		h.target = newVisit(h.to)
	}
	v, fields := h.target, map[string]any{}
	if earlier := r.latest[h.to]; h.arrival.Resumed && earlier != nil {
		v.resumes, h.kept = earlier, earlier.fields
		maps.Copy(fields, earlier.fields)
	}
	if back := h.homecoming; back != nil {
		// The caller may come back from further on than the agent they were sent to.
		left := slices.IndexFunc(r.visits, func(next *visit) bool { return next.hop != nil && next.hop.source == v.resumes })
		if left >= 0 && h.held != nil {
			maps.Copy(h.held, r.latest[r.visits[left].agent].fields)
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
	v.hop, v.fields, r.now.end = h, fields, h.arrival.Position
	r.visits, r.latest[h.to], r.now, r.next = append(r.visits, v), v, v, nil
}

// crossed reports whether a message went to the target with this handoff.
func (h *hop) crossed(m *message) bool {
	return h.arrival != nil && m.Position >= h.arrival.First && m.Position <= h.arrival.Last && (!m.Private || m.Agent == h.to)
}

// knew reports whether the target had a message when it took the line.
func (h *hop) knew(m *message) bool {
	if h.crossed(m) {
		return true
	}
	for v := h.target.resumes; v != nil; v = v.resumes {
		if m.Position < v.end && (v.hop == nil || v.hop.crossed(m) || m.Position >= v.hop.arrival.Position) {
			return true
		}
	}
	return false
}

// visible is a value's text, or empty if the events do not show it.
func visible(value any) string {
	text := strings.TrimSpace(template.Format(value))
	if text == masked || text == tooLong {
		return ""
	}
	return text
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func has[V any](m map[string]V, key string) bool {
	_, found := m[key]
	return found
}
