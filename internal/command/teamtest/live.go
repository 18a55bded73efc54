package teamtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

const (
	liveFormat      = audio.PCM24
	longestLiveTurn = 5 * time.Minute
)

// Live says how a test runs on real models.
type Live struct {
	Models     *live.Models
	Speak      bool   // the caller's lines, which are otherwise typed
	VoiceModel string // as [call.Options] has it
}

// Team is the test's. Those of one file that name the same team share it.
func (t *Test) Team() *agents.Team { return t.team.Team }

// needChatModel refuses a step that no model can take, before any run is paid for.
func (l *loader) needChatModel(step *node) {
	if l.live && l.test.team != nil && l.test.team.ChatModel() == nil {
		l.fail(step, "%v", live.ErrNoChat)
	}
}

// RunLive plays the test once on real models. If ctx ends, the result means nothing.
func (t *Test) RunLive(ctx context.Context, how Live) Result {
	if slices.ContainsFunc(t.turns, func(t *turn) bool { return t.down != nil }) {
		return Result{Test: t, Unchecked: "it makes a model fail, which only a scripted one can be made to do"}
	}
	if !how.Speak && !slices.ContainsFunc(t.turns, func(t *turn) bool { return t.liveOnly }) {
		how.VoiceModel = "" // nothing will be heard
	}
	defer t.team.lendEnvironment(t.env)()
	started, r := time.Now(), t.newRun(ctx)
	r.playLive(how, 0)
	r.checked++ // the replies, at least
	return r.result(started)
}

// playLive takes a [live.Watch]'s Brief.
func (r *run) playLive(how Live, brief time.Duration) {
	r.live = &how
	r.watch = &live.Watch{Meter: how.Models.Meter, Brief: brief, Whose: r.test.team.whose, Stir: func(more time.Duration) { r.pulse.beat(lull + more) }}
	options := call.Options{Team: r.test.team.Team, Models: map[string]llm.Model{}, VoiceModel: how.VoiceModel}
	if !r.test.now.IsZero() {
		options.ClockShift = time.Until(r.test.now)
	}
	for name, model := range how.Models.ByName {
		options.Models[name] = r.watch.Wrap(name, model, model.Traits())
	}
	r.play(liveFormat, options)
}

// expectedCall is a tool call that a real model must make.
type expectedCall struct {
	tool      string
	arguments map[string]any
}

// comparedArguments leaves out a handoff's summary, which is prose, unless it is a pattern.
func comparedArguments(tool string, written any) map[string]any {
	if text, isText := written.(string); isText {
		written = decode[any]([]byte(text))
	}
	arguments, _ := written.(map[string]any)
	arguments = maps.Clone(arguments)
	if _, prose := arguments["summary"].(string); prose && strings.HasPrefix(tool, "handoff_to_") {
		delete(arguments, "summary")
	}
	return arguments
}

// example is a value that matches a pattern, for a scripted model to send.
func example(pattern any) any {
	members, isObject := pattern.(map[string]any)
	if !isObject {
		return pattern
	}
	if part, partial := members[containsKey]; partial && len(members) == 1 {
		parts, many := part.([]any)
		if !many {
			return template.Format(part)
		}
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = template.Format(part)
		}
		return strings.Join(texts, " ")
	}
	filled := map[string]any{}
	for key, member := range members {
		filled[key] = example(member)
	}
	return filled
}

// verifyReplies holds real models to a turn's `agent` steps. They may do more, and
// may divide it among their replies in another way.
func (r *run) verifyReplies(t *turn) {
	spoke, calls := map[*agents.Agent]bool{}, map[*agents.Agent][]live.ToolCall{}
	for _, made := range r.watch.TakeReplies() {
		spoke[made.Agent] = spoke[made.Agent] || made.Spoke
		calls[made.Agent] = append(calls[made.Agent], made.Calls...)
	}
	for _, want := range t.replies {
		if len(want.calls) == 0 && !spoke[want.agent] {
			r.failures.add(want.line, nil, "%s did not speak in this turn", want.agent.Name)
		}
		for _, c := range want.calls {
			calls[want.agent] = c.takeFrom(calls[want.agent], want, r.failures)
		}
	}
}

// takeFrom returns the calls that are left for other steps.
func (c expectedCall) takeFrom(made []live.ToolCall, step reply, f *failures) []live.ToolCall {
	var others []any
	for i, one := range made {
		if one.Name != c.tool {
			continue
		}
		arguments := decode[any]([]byte(one.Arguments))
		if len(c.arguments) == 0 || matches(c.arguments, arguments) {
			return slices.Delete(made, i, i+1)
		}
		others = append(others, arguments)
	}
	if len(others) > 0 {
		f.add(step.line, sideBySide(c.arguments, nearest(c.arguments, others)), "%s called %s with other arguments", step.agent.Name, c.tool)
	} else {
		f.add(step.line, nil, "%s did not call %s in this turn", step.agent.Name, c.tool)
	}
	return made
}

// recordOf puts what a real session was given as a scripted server would have kept it.
func recordOf(view live.View) (record scripted.Record) {
	record.Instructions = view.Setup.Instructions
	for _, tool := range view.Setup.Tools {
		record.Tools = append(record.Tools, scripted.Tool(tool))
	}
	for i, item := range slices.Concat(view.Setup.History, view.Talk) {
		given := i < len(view.Setup.History) || item.Role != llm.Agent
		record.Items = append(record.Items, scripted.Item{Kind: scripted.Kind(item.Role), Text: item.Text, FromClient: given})
	}
	for _, result := range view.Results {
		record.Items = append(record.Items, scripted.Item{Kind: scripted.ToolResult, Text: result, FromClient: true})
	}
	return record
}

// said is the call's messages so far, as they are stored.
func (r *run) said() (items []llm.Item) {
	facts, _ := readFacts(r.journal.since(0)) // the engine has just written them
	for _, f := range facts {
		if m, ok := f.payload.(*event.Message); ok && m.Text != "" {
			items = append(items, llm.Item{Role: m.Role, Speaker: m.Agent, Text: m.Text})
		}
	}
	return items
}

// judgedCheck wants a model to answer yes.
type judgedCheck struct {
	line     int
	question string
}

func (c judgedCheck) verify(e *evidence) {
	yes, answer, err := e.live.Models.Judge(e.ctx, e.said(), c.question)
	switch {
	case err != nil:
		e.failures.add(c.line, nil, "this could not be judged: %v", err)
	case yes:
		e.verdicts = append(e.verdicts, fmt.Sprintf("model-judged yes: %s", c.question))
	default:
		e.failures.add(c.line, []string{answer}, "model-judged no: %s", c.question)
	}
}
