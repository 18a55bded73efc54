package teamtest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/text/template"
)

// maxIndex bounds the lists that are rebuilt from what a tool read of them.
const maxIndex = 1000

// fact is an event, with the parts of its payload that a replay needs.
type fact struct {
	eventType string
	payload   map[string]any

	HandoffID                  string `json:"handoff_id"`
	Position                   int
	Agent, Role, Text, Name    string
	From, To, Channel          string
	Source, Reason, ReasonCode string
	Via, Context, Summary      string
	Auto, Private              bool
	Userdata, Values           map[string]any
	Arguments, Fields          map[string]any
	RecentTurns                int `json:"recent_turns"`
	SummaryAuthor              any `json:"summary_author"`
	Digits                     string
	HTTP                       []exchange
}

type exchange struct {
	Status int
	Read   map[string]any
}

// replay turns a call's events into the steps that would make them again.
type replay struct {
	draft
	trace    map[[2]string]*fact // by handoff_id and type
	agent    string              // who has the line
	saved    map[string]any      // by the latest save_fields
	key      string              // just pressed, and perhaps an edge's
	warnings map[string]bool
}

// FromCall writes a conversation file that replays a call. The warnings name
// what its events do not hold, for which the file may need mending.
func FromCall(events []call.Event) (file string, warnings []string, err error) {
	if len(events) == 0 || events[0].Type != "call.started" {
		return "", nil, errors.New("the call's first events are missing")
	}
	r := replay{trace: map[[2]string]*fact{}, warnings: map[string]bool{}}
	facts := r.read(events)
	start := facts[0]
	r.agent = start.Agent
	r.expect(start.eventType, start.payload, "agent")
	for _, f := range facts[1:] {
		r.take(f)
	}

	var out strings.Builder
	fmt.Fprintf(&out, "name: %s\nagent: %s\nnow: %s\n", flow("call "+events[0].SessionID), flow(start.Agent), events[0].Time.UTC().Format(time.RFC3339))
	for _, setting := range [][2]string{{"channel", start.Channel}, {"from", start.From}, {"to", start.To}} {
		if setting[1] != "" {
			fmt.Fprintf(&out, "%s: %s\n", setting[0], flow(setting[1]))
		}
	}
	if len(start.Userdata) > 0 {
		fmt.Fprintf(&out, "userdata: %s\n", flow(r.whole(start.Userdata)))
	}
	out.WriteString("steps:\n")
	r.writeTo(&out)
	return out.String(), slices.Sorted(maps.Keys(r.warnings)), nil
}

// read puts the events in the order of the record: a message is written only
// once its text is final, which may be after what it caused.
func (r *replay) read(events []call.Event) []*fact {
	var facts []*fact
	reached := 0
	for _, event := range events {
		f := new(decode[fact](event.Payload))
		f.eventType, f.payload = event.Type, decode[map[string]any](event.Payload)
		if f.HandoffID != "" {
			r.trace[[2]string{f.HandoffID, f.eventType}] = f
		}
		// A message's place is between the events before it and those after.
		if f.Position *= 2; f.eventType == "message" {
			f.Position++
		} else if f.Position == 0 {
			f.Position = reached
		}
		reached = max(reached, f.Position)
		facts = append(facts, f)
	}
	slices.SortStableFunc(facts, func(a, b *fact) int { return cmp.Compare(a.Position, b.Position) })
	return facts
}

func (r *replay) warn(text string) { r.warnings[text] = true }

// whole warns if some of the values are not the real ones.
func (r *replay) whole(values map[string]any) map[string]any {
	if text := template.Format(values); strings.Contains(text, "[masked]") || strings.Contains(text, "[too long to show]") {
		r.warn("sensitive, private and very long values are not stored: put made-up ones in place of [masked] and [too long to show]")
	}
	return values
}

func (r *replay) take(f *fact) {
	switch f.eventType {
	case "message":
		r.takeMessage(f)
	case "dtmf":
		r.key = f.Digits
	case "call.transfer":
		r.warn("a test rings nobody, so a transfer will end another way")
	case "fields.updated":
		if f.Source == string(agents.FromCaller) {
			r.saved = f.Fields
		}
	case "userdata.updated":
		if f.Source == "api" {
			r.input("patch_userdata", r.whole(f.Values))
		}
	case "tool.called":
		r.takeTool(f)
	case "handoff":
		r.takeHandoff(f)
	case "agent.handoff_failed":
		r.takeRefusal(f)
	case "call.ended":
		if f.Reason == "agent_hangup" {
			r.foldFarewell(r.agent)
			r.expect(f.eventType, f.payload, "reason")
		}
	}
}

func (r *replay) takeMessage(f *fact) {
	text := cmp.Or(f.Text, "(no text)")
	if f.Private {
		text = "(private)"
		r.warn("what a private agent heard, said and gave its tools is not stored")
	}
	switch keys, keyed := strings.CutPrefix(text, "[keypad] "); {
	case f.Role == "user" && keyed && strings.Trim(keys, keypadKeys) == "":
		r.key = ""
		r.input("press", keys)
	case f.Role == "user":
		r.key = ""
		r.input("caller", text)
	case f.Agent == r.agent:
		r.say(f.Agent, text)
	}
}

// takeKey reports whether a key asked for the handoff that comes now.
func (r *replay) takeKey() bool {
	key := r.key
	if r.key = ""; len(key) == 1 {
		r.input("press", key)
	}
	return len(key) == 1
}

func (r *replay) takeTool(f *fact) {
	if f.Name == agents.SaveFieldsTool && f.Arguments == nil {
		f.Arguments = r.saved
		if slices.Contains(slices.Collect(maps.Values(r.saved)), nil) {
			r.warn("the server ran with --trace-values=false: fill in the arguments, the userdata and the webhooks")
		}
	}
	r.saved = nil
	if f.Name != "on_enter" && f.Name != "on_failure" {
		r.call(f.Agent, f.Name, r.whole(f.Arguments))
	}
	for _, e := range f.HTTP {
		answer := map[string]any{"status": e.Status}
		if e.Status == 0 {
			answer = map[string]any{"fail": "error"}
		}
		for _, ref := range slices.Sorted(maps.Keys(r.whole(e.Read))) {
			if e.Read[ref] != nil {
				answer["body"] = put(answer["body"], strings.Split(ref, ".")[1:], e.Read[ref])
			}
		}
		r.add("webhook", answer)
	}
	r.expect(f.eventType, f.payload, "name", "status")
}

// put gives a place within a JSON value its value, and makes what leads to it.
func put(within any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	members, isObject := within.(map[string]any)
	if index, err := strconv.Atoi(path[0]); err == nil && !isObject && max(index, -index) < maxIndex {
		list, _ := within.([]any)
		list = append(list, make([]any, max(index+1-len(list), -index-len(list), 0))...)
		index = (index + len(list)) % len(list)
		list[index] = put(list[index], path[1:], value)
		return list
	}
	if !isObject {
		members = map[string]any{}
	}
	members[path[0]] = put(members[path[0]], path[1:], value)
	return members
}

var outageOf = map[string]string{"timeout": "timeout", "model_error": "error"}

func (r *replay) takeHandoff(f *fact) {
	of := func(eventType string) *fact { return r.trace[[2]string{f.HandoffID, eventType}] }
	outcome := cmp.Or(of("agent.handoff"), of("agent.handoff_failed"))
	if outcome == nil || outcome.Reason != "" && outageOf[outcome.Reason] == "" {
		r.warn("a handoff that was cut short is left out")
		return
	}
	switch check := of("handoff_condition_check"); {
	case outcome.Via == "api":
		request := map[string]any{"name": f.To, "context": outcome.Context, "recent_turns": outcome.RecentTurns, "summary": outcome.Summary}
		maps.DeleteFunc(request, func(_ string, value any) bool { return value == "" || value == 0 })
		r.input("handoff", request)
	case outcome.Via == "operation" || check != nil && check.Auto:
		r.foldFarewell(f.From)
	case outcome.Via == "transfer":
		return
	case r.takeKey():
	default:
		arguments := map[string]any{}
		maps.Copy(arguments, r.whole(f.Arguments))
		if outcome.SummaryAuthor == "agent" {
			arguments["summary"] = outcome.Summary
		}
		r.call(f.From, agents.HandoffTool(template.Format(outcome.payload["edge"])), arguments)
	}
	if outcome.Reason != "" {
		r.steps = append(r.steps, &draftStep{agent: f.To, key: "fail", value: outageOf[outcome.Reason]})
		r.expect(outcome.eventType, outcome.payload, "to_name", "reason")
		return
	}
	r.agent = f.To
	r.expect(outcome.eventType, outcome.payload, "from_agent_name", "to_name", "via", "context")
	if seed := of("handoff_context_seed"); seed != nil && !template.Empty(seed.payload["targetGathers"]) {
		r.expect(seed.eventType, seed.payload, "seededFields", "remainingWaitingFields")
	}
	if back := of("handoff_return_handler"); back != nil {
		r.expect(back.eventType, back.payload, "mappedFields", "setFields", "clearedFields")
	}
}

// takeRefusal is for a handoff that was refused before it began.
func (r *replay) takeRefusal(f *fact) {
	switch check := r.trace[[2]string{f.HandoffID, "handoff_condition_check"}]; {
	case r.trace[[2]string{f.HandoffID, "handoff"}] != nil:
	case f.Reason != "condition" && f.Reason != "limit" || f.Via == "api":
		r.warn("a handoff that was cut short is left out")
	default:
		if f.Via != "operation" && (check == nil || !check.Auto) && !r.takeKey() {
			r.call(r.agent, agents.HandoffTool(template.Format(f.payload["edge"])), nil)
		}
		r.expect(f.eventType, f.payload, "to_name", "reason")
	}
}
