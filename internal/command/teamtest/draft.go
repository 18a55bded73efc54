package teamtest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// draft is the steps of a conversation file that is being written.
type draft struct {
	steps   []*draftStep
	latest  *draftStep   // the latest reply of this turn
	before  *draftStep   // the one before it
	expects []*draftStep // wait for the end of the turn
	turn    int          // counts the inputs
}

// draftStep is a reply if it has an agent, and otherwise one key with its value.
type draftStep struct {
	agent, say string
	key        string
	value      any
	dropped    bool
}

func (d *draft) add(key string, value any) {
	d.steps = append(d.steps, &draftStep{key: key, value: value})
}

func (d *draft) endTurn() {
	d.steps, d.expects, d.latest, d.before = append(d.steps, d.expects...), nil, nil, nil
}

func (d *draft) input(key string, value any) {
	d.endTurn()
	d.turn++
	d.add(key, value)
}

// expect wants an event with those keys of its payload.
func (d *draft) expect(eventType string, payload map[string]any, keys ...string) {
	part := map[string]any{}
	for _, key := range keys {
		part[key] = payload[key]
	}
	d.expects = append(d.expects, &draftStep{key: "expect", value: map[string]any{eventType: part}})
}

// open is a reply of the agent's that can take more. One that only speaks would
// end the agent's turn, so whatever follows it was part of it.
func (d *draft) open(agent string) *draftStep {
	if d.latest == nil || d.latest.agent != agent || d.latest.key != "" {
		d.before, d.latest = d.latest, &draftStep{agent: agent}
		d.steps = append(d.steps, d.latest)
	}
	return d.latest
}

func (d *draft) say(agent, text string) {
	step := d.open(agent)
	step.say = strings.TrimSpace(step.say + " " + text)
}

func (d *draft) call(agent, tool string, arguments map[string]any) {
	step := d.open(agent)
	if step.key, step.value = "call", tool; len(arguments) > 0 {
		step.value = map[string]any{tool: arguments}
	}
}

// foldFarewell is for an agent that the engine takes off the line. Its model is
// not asked again, so its last words go with the call before them.
func (d *draft) foldFarewell(agent string) {
	if last := d.latest; last != nil && last.agent == agent && last.key == "" {
		if d.before != nil && d.before.agent == agent {
			d.before.say = strings.TrimSpace(d.before.say + " " + last.say)
		}
		last.dropped = true
	}
	d.latest = nil
}

func writeSteps(out *strings.Builder, steps []*draftStep) {
	out.WriteString("steps:\n")
	for _, step := range steps {
		var lines []string
		if step.agent != "" {
			lines = append(lines, "agent: "+flow(step.agent))
		}
		if step.say != "" {
			lines = append(lines, "say: "+flow(step.say))
		}
		if step.key != "" {
			lines = append(lines, step.key+": "+flow(step.value))
		}
		if !step.dropped {
			fmt.Fprintf(out, "  - %s\n", strings.Join(lines, "\n    "))
		}
	}
}

var (
	bareText = regexp.MustCompile(`^[A-Za-z]([\w .'-]*[\w.])?$`)
	keyword  = regexp.MustCompile(`(?i)^(true|false|null)$`)
)

// flow is a JSON value as one line of YAML, with no character that a terminal acts on.
func flow(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		if bareText.MatchString(value) && !keyword.MatchString(value) {
			return value
		}
		return strconv.Quote(value)
	case []any:
		for _, item := range value {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, flow(key)+": "+flow(value[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return template.Format(value)
	}
}
