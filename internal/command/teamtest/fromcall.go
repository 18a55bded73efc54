package teamtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/line/destination"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/jsonvalue"
	"github.com/callengine/callengine/llm"
)

// maxIndex bounds the lists that are rebuilt from what a tool read of them.
const maxIndex = 1000

// fact is an event, decoded and as it was written.
type fact struct {
	payload event.Payload
	members map[string]any // for `expect`, which names them as JSON does
	order   int
	time    time.Time
	turn    int // of the file that is written
	// begins is set on the copy of a tool.called that stands where the tool began, if
	// the caller took a turn before it ended. The original then has that copy as start.
	begins bool
	start  *fact
	answer map[string]any // of a start: its last webhook step
}

// expectOf wants the event again, with those keys of its payload.
func (r *retelling) expectOf(f *fact, keys ...string) {
	r.expect(f.payload.EventType(), f.members, keys...)
}

// traced finds the event of one type in a handoff's trace, or gives nils.
func traced[T event.Payload](r *retelling, handoffID string) (*T, *fact) {
	var kind T
	f := r.trace[[2]string{handoffID, kind.EventType()}]
	if f == nil {
		return nil, nil
	}
	return any(f.payload).(*T), f
}

// retelling turns a call's events into the steps that would make them again.
type retelling struct {
	draft
	trace    map[[2]string]*fact // by handoff_id and type
	agent    string              // who has the line
	saved    map[string]any      // by the latest save_fields
	key      string              // just pressed, and perhaps an edge's
	warnings map[string]bool
	facts    []*fact
	header   string // the keys before `steps`
	dialled  string // what the far end of an outgoing call did; empty for any other
	greeted  bool   // an agent has spoken
	isText   bool
	allowed  []string
}

// FromCall writes a conversation file that replays a call. The warnings name
// what its events do not hold, for which the file may need mending.
func FromCall(events []call.Event) (file string, warnings []string, err error) {
	r, err := retell(events)
	if err != nil {
		return "", nil, err
	}
	return r.file(r.steps), slices.Sorted(maps.Keys(r.warnings)), nil
}

func (r *retelling) file(steps []*draftStep) string {
	var out strings.Builder
	out.WriteString(r.header)
	writeSteps(&out, steps)
	return out.String()
}

func retell(events []call.Event) (*retelling, error) {
	facts, err := readFacts(events)
	if err != nil {
		return nil, err
	}
	r := &retelling{trace: map[[2]string]*fact{}, warnings: map[string]bool{}, facts: facts}
	for _, f := range facts {
		if id, ok := f.members["handoff_id"].(string); ok {
			r.trace[[2]string{id, f.payload.EventType()}] = f
		}
	}
	var start *event.CallStarted
	if len(facts) > 0 {
		start, _ = facts[0].payload.(*event.CallStarted)
	}
	if start == nil {
		return nil, errors.New("the call's first events are missing")
	}
	if r.agent = start.Agent; start.Direction == "outbound" {
		r.dialled = "answers"
	}
	r.isText = start.Channel == text.Channel
	r.expectOf(facts[0], "agent")
	for _, f := range withToolStarts(facts)[1:] {
		r.take(f)
		f.turn = r.turn
	}
	r.endTurn()

	var out strings.Builder
	fmt.Fprintf(&out, "name: %s\nagent: %s\nnow: %s\n", flow("call "+events[0].SessionID), flow(start.Agent), events[0].Time.UTC().Format(time.RFC3339))
	for _, setting := range [][2]string{{"channel", start.Channel}, {"from", start.From}, {"to", start.To}, {"call_id", start.CallID}, {"dialled", r.dialled}} {
		if setting[1] != "" {
			fmt.Fprintf(&out, "%s: %s\n", setting[0], flow(setting[1]))
		}
	}
	if HadHeaders(start) {
		out.WriteString("# The call's headers are not stored. If the team reads any, add them under `headers`.\n")
	}
	if len(r.allowed) > 0 {
		fmt.Fprintf(&out, "allow_destination: %s\n", jsonvalue.Must(slices.Compact(slices.Sorted(slices.Values(r.allowed)))))
	}
	if len(start.Userdata) > 0 {
		fmt.Fprintf(&out, "userdata: %s\n", flow(r.whole(start.Userdata)))
	}
	r.header = out.String()
	return r, nil
}

// HadHeaders reports whether a call came in on a line that has system_vars.headers.
func HadHeaders(start *event.CallStarted) bool {
	return start.CallID != "" && start.Direction != "outbound"
}

// readFacts puts the events in the order of the record: a message is written only
// once its text is final, which may be after what it caused.
func readFacts(events []call.Event) ([]*fact, error) {
	var facts []*fact
	reached := 0
	for _, e := range events {
		payload, err := e.Decode()
		if err != nil {
			return nil, err
		} else if payload == nil {
			continue
		}
		f := &fact{payload: payload, members: decode[map[string]any](e.Payload), time: e.Time}
		position, _ := strconv.Atoi(template.Format(f.members["position"]))
		// A message's place is between the events before it and those after.
		if f.order = 2 * position; e.Type == "message" {
			f.order++
		} else if position == 0 {
			f.order = reached
		}
		reached = max(reached, f.order)
		facts = append(facts, f)
	}
	slices.SortStableFunc(facts, func(a, b *fact) int { return cmp.Compare(a.order, b.order) })
	return facts, nil
}

// withToolStarts adds a fact for the start of each tool that outlasted a turn of the caller's.
func withToolStarts(facts []*fact) []*fact {
	var all []*fact
	for _, f := range facts {
		tool, isTool := f.payload.(*event.ToolCalled)
		at := len(all)
		for i := len(all) - 1; isTool && i > 0; i-- {
			if m, ok := all[i].payload.(*event.Message); ok && !placedAfterStart(m, all[i].time, tool, f.time) {
				break
			} else if ok && m.Role == llm.Caller && !m.Backchannel {
				at = i
			}
		}
		switch {
		case at == len(all):
			all = append(all, f)
		case len(tool.HTTP) == 0 || tool.Name == onEnter: // no answer can be held back, or the handoff would be too
			all = slices.Insert(all, at, f)
		default:
			f.start = &fact{payload: tool, begins: true}
			all = append(slices.Insert(all, at, f.start), f)
		}
	}
	return all
}

func placedAfterStart(m *event.Message, written time.Time, tool *event.ToolCalled, ended time.Time) bool {
	if tool.StartPosition > 0 {
		return m.Position >= tool.StartPosition
	}
	// Older records have only times, and a turn's text may come this long after a tool that the turn caused.
	const transcriptLag = time.Second
	return written.Sub(ended)+time.Duration(tool.DurationMS)*time.Millisecond > transcriptLag
}

func (r *retelling) warn(text string) { r.warnings[text] = true }

// Withheld reports whether the record has a mark in place of some part of a value.
func Withheld(value any) bool {
	shown := template.Format(value)
	return strings.Contains(shown, event.Masked) || strings.Contains(shown, "[too long to show]")
}

// whole warns if some of the values are not the real ones.
func (r *retelling) whole(values map[string]any) map[string]any {
	if Withheld(values) {
		r.warn("sensitive, private and very long values are not stored: put made-up ones in place of [masked] and [too long to show]")
	}
	return values
}

func (r *retelling) take(f *fact) {
	switch p := f.payload.(type) {
	case *event.Message:
		if p.Recited { // its operation will say it again
			return
		}
		if r.greeted = r.greeted || p.Role == llm.Agent; r.dialled != "" && !r.greeted {
			r.warn("what was said on picking up is left out, since in a test the agent speaks first")
		} else if !p.Backchannel && r.dialled != "voicemail" { // nobody answered it, and in a test every word of the caller's is a turn
			r.takeMessage(p)
		}
	case *event.CallAnswered:
		if r.dialled = "answers"; p.By == "machine" {
			r.dialled = "voicemail"
		}
	case *event.DTMF:
		r.key = p.Digits
	case *event.CallerQuiet:
		r.warn("the agent checked on a quiet caller: add a `wait` step before its words, and name `turns.check_after` in the team file")
	case *event.CallTransfer:
		r.takeTransfer(p, f)
	case *event.CallSupervised:
		if p.Action == "take" {
			r.warn("a supervisor took the call, which a test cannot do: take out what the agent said on getting it back")
		}
	case *event.FieldsUpdated:
		if p.Source == string(agents.FromCaller) {
			r.saved = p.Fields
		}
	case *event.UserdataUpdated:
		if p.Source == "api" {
			r.input("patch_userdata", r.whole(p.Values))
		}
	case *event.ToolCalled:
		if f.start == nil {
			f.answer = r.takeTool(p)
		} else if r.latest = nil; r.turn > f.start.turn {
			f.start.answer["after_turns"] = json.Number(strconv.Itoa(r.turn - f.start.turn))
		}
		if !f.begins {
			r.expectOf(f, "name", "status")
		}
	case *event.Handoff:
		r.takeHandoff(p)
	case *event.AgentHandoffFailed:
		r.takeRefusal(p, f)
	case *event.CallEnded:
		switch p.Reason {
		case "agent_hangup":
			r.foldFarewell(r.agent)
			r.expectOf(f, "reason")
		case "busy", "declined", "no_answer", "failed", "voicemail":
			r.dialled = personWho[p.Reason]
			r.expectOf(f, "reason")
		case "transferred":
			r.input("person_hangs_up", true)
			r.expectOf(f, "reason")
		}
	}
}

// personWho is the `person` step that gives a transfer its outcome.
var personWho = map[string]string{
	"connected": "answers", "busy": "busy", "declined": "declines", "no_answer": "no_answer", "voicemail": "voicemail", "failed": "fails",
}

func (r *retelling) takeTransfer(t *event.CallTransfer, f *fact) {
	r.foldFarewell(t.Agent)
	if t.Outcome == "cancelled" {
		r.warn("the caller left during a transfer, which will end another way")
		return
	}
	r.expectOf(f, "mode", "outcome")
	if r.isText { // so nobody was rung
		return
	}
	address, err := destination.Parse(t.To)
	if err == nil {
		r.allowed = append(r.allowed, address.Entries()...)
	}
	// An address that cannot be read is not rung, so no step is used on it.
	if step := personWho[t.Outcome]; step != "" && (err == nil || step != "fails") {
		r.add("person", step)
	}
}

func (r *retelling) takeMessage(m *event.Message) {
	text := cmp.Or(m.Text, "(no text)")
	if m.Private {
		text = "(private)"
		r.warn("what a private agent heard, said and gave its tools is not stored")
	}
	switch keys, keyed := strings.CutPrefix(text, "[keypad] "); {
	case m.Role == llm.Caller && keyed && strings.Trim(keys, keypadKeys) == "":
		r.key = ""
		r.input("press", keys)
	case m.Role == llm.Caller:
		r.key = ""
		r.input("caller", text)
	case m.Agent == r.agent:
		r.say(m.Agent, text)
	}
}

// takeKey reports whether a key asked for the handoff that comes now.
func (r *retelling) takeKey() bool {
	key := r.key
	if r.key = ""; len(key) == 1 {
		r.input("press", key)
	}
	return len(key) == 1
}

// takeTool returns the last webhook step that it adds, or nil.
func (r *retelling) takeTool(t *event.ToolCalled) (answer map[string]any) {
	if t.Name == agents.SaveFieldsTool && t.Arguments == nil {
		t.Arguments = r.saved
		if slices.Contains(slices.Collect(maps.Values(r.saved)), nil) {
			r.warn("the server ran with --trace-values=false: fill in the arguments, the userdata and the webhooks")
		}
	}
	r.saved = nil
	if t.Name != onEnter && t.Name != onFailure && t.Name != onVoicemail {
		r.call(t.Agent, t.Name, r.whole(t.Arguments))
	}
	for _, e := range t.HTTP {
		answer = map[string]any{"status": e.Status}
		if e.Status == 0 {
			answer = map[string]any{"fail": "error"}
		}
		for _, ref := range slices.Sorted(maps.Keys(r.whole(e.Read))) {
			if e.Read[ref] != nil {
				answer["body"] = put(answer["body"], strings.Split(ref, ".")[1:], e.Read[ref])
			}
		}
		answer["tool"] = t.Name
		r.add("webhook", answer)
	}
	return answer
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

func (r *retelling) takeHandoff(h *event.Handoff) {
	failure, failed := traced[event.AgentHandoffFailed](r, h.HandoffID)
	arrival, arrived := traced[event.AgentHandoff](r, h.HandoffID)
	switch {
	case arrival != nil:
		r.cause(h, arrival)
		r.agent = h.To
		r.expectOf(arrived, "from_agent_name", "to_name", "via", "context")
		if seed, f := traced[event.ContextSeed](r, h.HandoffID); seed != nil && len(seed.TargetGathers) > 0 {
			r.expectOf(f, "seededFields", "remainingWaitingFields")
		}
		if _, f := traced[event.ReturnHandler](r, h.HandoffID); f != nil {
			r.expectOf(f, "mappedFields", "setFields", "clearedFields")
		}
	case failure != nil && outageOf[failure.Reason] != "":
		r.cause(h, &event.AgentHandoff{Via: failure.Via, Edge: failure.Edge})
		r.steps = append(r.steps, &draftStep{agent: h.To, key: "fail", value: outageOf[failure.Reason]})
		r.expectOf(failed, "to_name", "reason")
	default:
		r.warn("a handoff that was cut short is left out")
	}
}

// cause adds the step that asks for a handoff, unless the engine takes it by itself.
func (r *retelling) cause(h *event.Handoff, outcome *event.AgentHandoff) {
	summary := *cmp.Or(outcome.Summary, new(""))
	switch {
	case outcome.Via == "api":
		turns := *cmp.Or(outcome.RecentTurns, new(0))
		request := map[string]any{"name": h.To, "context": outcome.Context, "recent_turns": turns, "summary": summary}
		maps.DeleteFunc(request, func(_ string, value any) bool { return value == "" || value == 0 })
		r.input("handoff", request)
	case outcome.Via == "transfer":
		r.input("person_hangs_up", true)
	case r.automatic(h.HandoffID, outcome.Via):
		r.foldFarewell(h.From)
	case r.takeKey():
	default:
		arguments := map[string]any{}
		maps.Copy(arguments, r.whole(h.Arguments))
		if outcome.SummaryAuthor != nil && *outcome.SummaryAuthor == "agent" {
			arguments["summary"] = summary
		}
		r.call(h.From, agents.HandoffTool(outcome.Edge), arguments)
	}
}

func (r *retelling) automatic(handoffID, via string) bool {
	check, _ := traced[event.ConditionCheck](r, handoffID)
	return via == "operation" || check != nil && check.Auto
}

// takeRefusal is for a handoff that was refused before it began.
func (r *retelling) takeRefusal(p *event.AgentHandoffFailed, f *fact) {
	switch begun, _ := traced[event.Handoff](r, p.HandoffID); {
	case begun != nil:
	case p.Reason != "condition" && p.Reason != "limit" || p.Via == "api":
		r.warn("a handoff that was cut short is left out")
	default:
		if p.Via == "transfer" {
			r.input("person_hangs_up", true)
		} else if !r.automatic(p.HandoffID, p.Via) && !r.takeKey() {
			r.call(r.agent, agents.HandoffTool(p.Edge), nil)
		}
		r.expectOf(f, "to_name", "reason")
	}
}
