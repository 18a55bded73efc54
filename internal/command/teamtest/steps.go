package teamtest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/explain"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

const (
	maxWait    = 10 * time.Minute
	keypadKeys = "0123456789*#ABCD"
)

var (
	inputKeys = []string{"caller", "type", "press", "wait", "handoff", "patch_userdata", "hang_up", "person_hangs_up"}
	replyKeys = []string{"agent", "say", "call", "fail"}
	otherKeys = []string{"webhook", "person", "expect", "expect_no", "knows", "does_not_know", "explain", "trail", "judge"}
)

func (l *loader) turn() *turn { return l.test.turns[len(l.test.turns)-1] }

func (l *loader) readStep(step *node) {
	before := len(l.problems)
	keys := l.section(step, "a step", slices.Concat(inputKeys, replyKeys, otherKeys)...)
	var kinds []string
	for _, key := range slices.Concat(inputKeys, otherKeys) {
		if keys[key] != nil {
			kinds = append(kinds, key)
		}
	}
	if len(keys) > len(kinds) {
		kinds = append(kinds, "agent")
	}
	switch {
	case len(l.problems) > before:
	case len(kinds) == 0:
		l.fail(step, "this step is empty")
	case len(kinds) > 1:
		l.fail(step, "a step does one thing, and this has both `%s` and `%s`; start a new step with -", kinds[0], kinds[1])
	case kinds[0] == "agent":
		l.readReply(step, keys)
	case kinds[0] == "webhook":
		l.turn().webhooks = append(l.turn().webhooks, l.readWebhook(keys["webhook"]))
	case kinds[0] == "person":
		l.turn().pickUps = append(l.turn().pickUps, l.readPickUp(keys["person"], "person"))
	case slices.Contains(inputKeys, kinds[0]):
		l.test.turns = append(l.test.turns, &turn{line: step.Line, spoken: kinds[0] == "caller" || kinds[0] == "type"})
		l.turn().input = l.readInput(kinds[0], keys[kinds[0]])
	default:
		l.turn().checks = append(l.turn().checks, l.readChecks(kinds[0], keys[kinds[0]])...)
	}
	l.turn().steps++
}

func (l *loader) readInput(kind string, n *node) func(*run) error {
	if l.test.isText() && (kind == "press" || n.Member("wav") != nil) {
		l.fail(n, "a text call has no keys and no sound; write what the caller types")
	}
	switch kind {
	case "caller":
		if n.Member("wav") != nil || n.Member("goal") != nil {
			l.turn().liveOnly = true
			return l.readLiveCaller(n)
		}
		text := l.text(n)
		l.turn().words = text
		return func(r *run) error { return r.speak(text) }
	case "type":
		text := l.text(n)
		l.turn().words = text
		return func(r *run) error { return r.call.Say(text) }
	case "press":
		keys := l.text(n)
		l.turn().words = keys
		if strings.Trim(keys, keypadKeys) != "" {
			l.fail(n, "`press` takes the keys 0-9, *, # and A-D, in quotes")
		}
		return func(r *run) error { return r.press(keys) }
	case "wait":
		length, err := time.ParseDuration(n.Text)
		if err != nil || length <= 0 || length > maxWait {
			l.fail(n, "`wait` takes a time with a unit, such as 30s, of up to 10m")
		}
		return func(r *run) error { r.sleep(length); return nil }
	case "handoff":
		request := l.readHandoff(n)
		return func(r *run) error { return r.call.Handoff(request) }
	case "patch_userdata":
		patch := l.object(n, "`patch_userdata`")
		return func(r *run) error { return r.call.PatchUserdata(context.Background(), patch) }
	default:
		if !l.flag(n) {
			l.fail(n, "write `%s: true`, or leave the step out", kind)
		}
		if kind == "person_hangs_up" {
			return func(r *run) error { return r.people.hangUp() }
		}
		return func(r *run) error { return r.signal(call.Signal{Kind: call.HungUp}) }
	}
}

func (l *loader) readHandoff(n *node) call.HandoffRequest {
	keys := map[string]*node{"name": n}
	if n.Kind != yamlfile.Scalar {
		keys = l.section(n, "`handoff`", "name", "context", "recent_turns", "summary")
	}
	request := call.HandoffRequest{Context: l.text(keys["context"]), Summary: l.text(keys["summary"])}
	if keys["name"] == nil {
		l.fail(n, "`handoff` needs the `name` of an agent")
	} else if agent := l.agent(keys["name"]); agent != nil {
		request.Name = agent.Name
	}
	if turns := keys["recent_turns"]; turns != nil {
		request.RecentTurns = new(l.number(turns, 1, 10))
	}
	return request
}

var outages = map[string]scripted.Outcome{"error": scripted.Failed, "timeout": scripted.Stall}

func (l *loader) readReply(step *node, keys map[string]*node) {
	switch {
	case keys["agent"] == nil:
		l.fail(step, "name the `agent` whose model does this")
		return
	case len(keys) == 1, keys["fail"] != nil && len(keys) > 2:
		l.fail(step, "an `agent` step needs `say`, `call` or both, or else `fail` alone")
		return
	}
	t, r := l.turn(), reply{line: step.Line, agent: l.agent(keys["agent"])}
	if n := keys["fail"]; n != nil {
		outcome, known := outages[strings.ToLower(n.Text)]
		if !known {
			l.fail(n, "`fail` is error or timeout")
		}
		if t.down == nil {
			t.down = map[*agents.Agent]scripted.Outcome{}
		}
		t.down[r.agent] = outcome
		return
	}
	if n := keys["say"]; n != nil {
		r.parts = append(r.parts, scripted.Say(l.text(n), speechLength))
	}
	for _, m := range l.named(keys["call"], "`call`") {
		arguments, expected := "{}", expectedCall{tool: m.Key.Text}
		if m.Value != nil {
			arguments = template.Format(example(m.Value.Data())) // text goes as it is, so it need not parse
			expected.arguments = comparedArguments(m.Key.Text, m.Value.Data())
		}
		r.calls = append(r.calls, expected)
		r.parts = append(r.parts, scripted.Call(m.Key.Text, arguments))
	}
	t.replies = append(t.replies, r)
}

func (l *loader) readWebhook(n *node) webhook {
	keys := l.section(n, "`webhook`", "tool", "method", "url", "sent", "status", "body", "fail", "after_turns")
	w := webhook{line: n.Line, method: l.text(keys["method"]), url: l.text(keys["url"]), status: 200, fail: strings.ToLower(l.text(keys["fail"]))}
	w.tool = l.text(keys["tool"])
	if n := keys["after_turns"]; n != nil {
		w.afterTurns = l.number(n, 1, maxCallerTurns)
	}
	if n := keys["status"]; n != nil {
		w.status = l.number(n, 200, 599)
	}
	if n := keys["body"]; n != nil {
		w.body = template.Format(n.Data())
	}
	if n := keys["sent"]; n != nil {
		w.sent = n.Data()
	}
	if _, known := outages[w.fail]; w.fail != "" && (!known || cmp.Or(keys["status"], keys["body"]) != nil) {
		l.fail(keys["fail"], "`fail` is error or timeout, and goes with no `status` or `body`")
	}
	return w
}

func (l *loader) readPickUp(n *node, key string) pickUp {
	p, known := pickUps[strings.ToLower(n.Text)]
	if !known {
		l.fail(n, "`%s` is answers, busy, declines or no_answer, or else voicemail or fails", key)
	}
	p.line = n.Line
	return p
}

func (l *loader) readChecks(kind string, n *node) []check {
	var checks []check
	switch kind {
	case "expect", "expect_no":
		for _, c := range l.readEventChecks(n, "`"+kind+"`", kind == "expect_no") {
			checks = append(checks, c)
		}
	case "knows", "does_not_know":
		for _, m := range l.named(n, "`"+kind+"`") {
			if len(items(m.Value)) == 0 {
				l.fail(m.Key, "`%s` maps an agent's name to a text or a list of texts", kind)
				continue
			}
			agent := l.agent(m.Key)
			for _, text := range items(m.Value) {
				checks = append(checks, knowledgeCheck{line: text.Line, agent: agent, text: l.text(text), wanted: kind == "knows"})
			}
		}
	case "judge":
		l.needChatModel(n)
		checks = append(checks, judgedCheck{line: n.Line, question: l.text(n)})
	case "explain":
		c := findingCheck{line: n.Line}
		if n.Kind == yamlfile.Map && len(n.Pairs) > 0 {
			c.finding = l.object(n, "")
		} else if n.Text != "healthy" {
			l.fail(n, "`explain` is healthy, or a part of a finding such as {stage: 2, cause: not_passed}")
		}
		checks = append(checks, c)
	default:
		keys := l.section(n, "`trail`", "field", "value", "agent", "ways")
		if cmp.Or(keys["field"], keys["value"]) == nil || keys["agent"] == nil || keys["ways"] == nil {
			l.fail(n, "`trail` needs a `field` or a `value`, an `agent`, and the `ways` by which it reached that agent")
			return nil
		}
		c := trailCheck{line: n.Line, question: explain.Question{Field: l.text(keys["field"]), Value: l.text(keys["value"])}, agent: l.agent(keys["agent"])}
		for _, way := range items(keys["ways"]) {
			c.ways = append(c.ways, l.text(way))
		}
		checks = append(checks, c)
	}
	return checks
}

func (l *loader) readEventChecks(n *node, what string, forbidden bool) []eventCheck {
	var checks []eventCheck
	for _, m := range l.named(n, what) {
		if types := event.Types(); !slices.Contains(types, m.Key.Text) {
			l.fail(m.Key, "no event has the type %q; the types are: %s", m.Key.Text, strings.Join(types, ", "))
		}
		checks = append(checks, eventCheck{line: m.Key.Line, eventType: m.Key.Text, payload: l.object(m.Value, "a payload"), forbidden: forbidden})
	}
	return checks
}
