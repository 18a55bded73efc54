package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// maxFollowed bounds the different values of one field that are looked for.
const maxFollowed = 16

// Trail follows one value through a call.
type Trail struct {
	Field string      `json:"field,omitempty"`
	Value string      `json:"value,omitempty"`
	Steps []TrailStep `json:"steps" nullable:"false"`
}

// TrailStep is a place that the value reached, or did not.
type TrailStep struct {
	Seq       int    `json:"seq" doc:"Of the event that shows it."`
	HandoffID string `json:"handoff_id,omitempty"`
	Agent     string `json:"agent,omitempty" doc:"Who came to know it, or did not."`
	Way       string `json:"way" enum:"said,saved,userdata,transcript,tail,summary,instructions,pass,infer,set,grant,return,stopped"`
	Text      string `json:"text"`
	Remedy           // that closes this way
}

// tracker knows a value by its name, and by the texts that it has had.
type tracker struct {
	*story
	field    string
	values   []string
	carriers messages // those that hold one of the values
	steps    []TrailStep
}

func (s *story) follow(q Question) *Trail {
	t := tracker{story: s, field: bareName(q.Field), steps: []TrailStep{}}
	t.learn(q.Value)
	t.learnValuesOfField()
	t.carriers = slices.DeleteFunc(slices.Clone(s.messages), func(m *message) bool { return !t.within(m.Text) })
	t.followOrigins()
	for _, h := range s.hops {
		if h.arrival != nil && h.departure != nil && h.seeding != nil {
			t.followHop(h)
		}
	}
	slices.SortStableFunc(t.steps, func(a, b TrailStep) int { return cmp.Compare(a.Seq, b.Seq) })
	return &Trail{Field: t.field, Value: q.Value, Steps: t.steps}
}

// bareName drops the root: a value keeps its name as it moves.
func bareName(place string) string {
	place = strings.TrimSpace(place)
	for _, root := range []string{"fields.", "userdata.", "memory."} {
		if name, cut := strings.CutPrefix(place, root); cut {
			return name
		}
	}
	return place
}

func (t *tracker) learn(value any) {
	if _, isSwitch := value.(bool); isSwitch {
		return
	}
	if text := visible(value); text != "" && len(t.values) < maxFollowed && !slices.Contains(t.values, text) {
		t.values = append(t.values, text)
	}
}

func (t *tracker) learnValuesOfField() {
	for _, w := range t.writes {
		if w.name == t.field {
			t.learn(w.value)
		}
	}
	for _, h := range t.hops {
		if h.departure == nil || h.arrival == nil {
			continue
		}
		t.learn(h.departure.Context[t.field])
		t.learn(h.target.fields[t.field])
		for _, place := range sortedKeys(h.arrival.Inserted) {
			if bareName(place) == t.field {
				t.learn(h.arrival.Inserted[place])
			}
		}
	}
}

func (t *tracker) within(text string) bool {
	return slices.ContainsFunc(t.values, func(value string) bool { return holds(text, value) })
}

func (t *tracker) is(place string, value any) bool {
	if t.field != "" {
		members, _ := value.(map[string]any) // as of {{userdata}}
		if name := bareName(place); name == t.field || strings.HasPrefix(name, t.field+".") || has(members, t.field) {
			return true
		}
	}
	return t.within(visible(value))
}

func shown(name string, value any) string {
	if value == nil {
		return name
	}
	return name + " = " + excerpt(template.Format(value))
}

var userdataOrigins = map[string]string{"start": "The call began with", "api": "The API wrote"}

func (t *tracker) followOrigins() {
	ahead := t.hops
	for _, m := range t.carriers {
		text := fmt.Sprintf("%s said %s.", m.Agent, excerpt(m.Text))
		if m.byCaller() {
			text = fmt.Sprintf("The caller said %s to %s.", excerpt(m.Text), m.Agent)
		}
		// A message is written once it has been heard, which may be after the handoff that took it along.
		seq := m.seq
		for len(ahead) > 0 && (ahead[0].arrival == nil || ahead[0].arrival.Position <= m.Position) {
			ahead = ahead[1:]
		}
		if len(ahead) > 0 {
			seq = min(seq, ahead[0].seq)
		}
		t.steps = append(t.steps, TrailStep{Seq: seq, Agent: m.Agent, Way: "said", Text: text})
	}
	for _, w := range t.writes {
		if !t.is(w.name, w.value) {
			continue
		}
		step := TrailStep{Seq: w.seq}
		switch {
		case w.visit == nil:
			step.Way = "userdata"
			step.Text = fmt.Sprintf("%s %s. Userdata is shared by every agent.", cmp.Or(userdataOrigins[w.which], "A `set` wrote"), shown("userdata."+w.name, w.value))
		case w.which == "caller":
			step.Agent, step.Way, step.Text = w.visit.agent, "saved", fmt.Sprintf("%s saved %s.", w.visit.agent, shown(w.name, w.value))
		default:
			step.Agent, step.Way, step.Text = w.visit.agent, "set", fmt.Sprintf("An operation of %s set %s.", w.visit.agent, shown(w.name, w.value))
		}
		t.steps = append(t.steps, step)
	}
}

// crossing adds the steps of one handoff.
type crossing struct {
	*tracker
	*hop
}

func (c crossing) step(way string, remedy Remedy, format string, args ...any) {
	c.steps = append(c.steps, TrailStep{Seq: c.seq, HandoffID: c.id, Agent: c.to, Way: way, Text: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (t *tracker) followHop(h *hop) {
	c, before := crossing{t, h}, len(t.steps)
	c.followValues()
	c.followReturn()
	c.followHistory()
	if len(t.steps) > before {
		return
	}
	for _, name := range h.departure.SourceFields {
		if t.is(name, h.held[name]) && !has(h.kept, name) {
			c.step("stopped", Remedy{}, "%s had %s, and it did not cross to %s.", h.from, name, h.to)
			return
		}
	}
	if slices.ContainsFunc(t.carriers.before(h.arrival.Position), func(m *message) bool { return !h.knew(m) }) {
		c.step("stopped", Remedy{}, "It had been said, but %s.", h.hider())
	}
}

var originWays = map[string]string{"model": "infer", "set": "set"}

func (c crossing) followValues() {
	from, inserted := c.departure, c.arrival.Inserted
	for _, name := range sortedKeys(from.ContextSources) {
		if !c.is(name, from.Context[name]) || c.seeding.Unseeded[name] == "kept_gathered_value" {
			continue
		}
		way, outcome := cmp.Or(originWays[from.ContextSources[name]], "pass"), "and is only context there"
		if slices.Contains(c.seeding.SeededFields, name) {
			outcome = "and filled its field"
		}
		c.step(way, c.edge().remedy(fmt.Sprintf("Remove %s from `%s`.", name, way), way),
			"%s went from %s to %s by `%s`, %s.", shown(name, from.Context[name]), c.from, c.to, way, outcome)
	}
	for _, key := range from.Grants {
		if place := "memory." + key; c.is(place, inserted[place]) {
			c.step("grant", c.edge().remedy(fmt.Sprintf("Remove %s from `grants`.", key), "grants"), "%s granted %s to %s.", c.from, shown(place, inserted[place]), c.to)
		}
	}
	for _, place := range sortedKeys(inserted) {
		if value := inserted[place]; c.is(place, value) && (value != nil || c.exists(place)) {
			c.step("instructions", c.at(c.seeding.TargetLine, fmt.Sprintf("Remove {{%s}} from that agent's `instructions`.", place)),
				"%s's instructions read %s.", c.to, shown(place, value))
		}
	}
}

// exists reports whether a place had a value that the trace leaves out.
func (h *hop) exists(place string) bool {
	root, name, _ := strings.Cut(place, ".")
	return slices.Contains(map[string][]string{"userdata": h.departure.UserdataKeys, "fields": h.seeding.SeededFields, "memory": h.departure.Grants}[root], name)
}

func (c crossing) followReturn() {
	back := c.homecoming
	if back == nil {
		return
	}
	for _, from := range sortedKeys(back.Map) {
		if to := back.Map[from]; slices.Contains(back.MappedFields, to) && (c.is(from, c.held[from]) || c.is(to, nil)) {
			c.step("return", c.outward().remedy(fmt.Sprintf("Remove %s from `on_return.map`.", from), "on_return.map"),
				"%s came back from %s as %s's %s.", shown(from, c.held[from]), c.from, c.to, to)
		}
	}
	for _, place := range back.SetFields {
		if c.is(place, nil) {
			c.step("return", c.outward().remedy(fmt.Sprintf("Remove %s from `on_return.set`.", place), "on_return.set"), "The return to %s set %s.", c.to, place)
		}
	}
	for _, place := range back.ClearedFields {
		if c.is(place, c.kept[place]) {
			c.step("stopped", Remedy{}, "The return to %s cleared %s.", c.to, place)
		}
	}
}

func (c crossing) followHistory() {
	a, edge := c.arrival, c.edge()
	const secret = " Only `private: true` on the agent that hears it keeps a secret."
	if c.within(c.summary()) {
		c.step("summary", edge.remedy("Say in `summary_prompt` what to leave out, or write the `summary` yourself."+secret, "summary", "summary_prompt", "context"),
			"The summary for %s holds it: %s.", c.to, excerpt(c.summary()))
	}
	span := c.carriers.from(orZero(a.FirstPosition)).before(orZero(a.LastPosition) + 1)
	at := slices.IndexFunc(span, c.crossed)
	switch {
	case at < 0:
	case a.TailItems > 0:
		c.step("tail", edge.remedy("Lower `recent_turns`."+secret, "recent_turns", "context"),
			"%s was given the last turns, which hold %s.", c.to, excerpt(span[at].Text))
	case a.SummaryFallback:
		c.step("transcript", edge.remedy("Add `on_empty_summary: tail`."+secret, "context"),
			"The summary was blank, so %s was given the transcript, which holds %s.", c.to, excerpt(span[at].Text))
	case a.Context == "transcript":
		c.step("transcript", edge.remedy("Use `context: summary` or `none`."+secret, "context"),
			"%s was given the transcript, which holds %s.", c.to, excerpt(span[at].Text))
	}
}
