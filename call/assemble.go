package call

import (
	"context"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/saved"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/supervisor"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/call/internal/waiting"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/sound/silero"
	"github.com/callengine/callengine/llm"
)

// newCall makes a call's pieces and joins them. It has no agent yet. The first
// event that it writes will follow the one numbered seq.
func newCall(e *Engine, s staff, leg Leg, origin Request, journal Journal, seq int) *Call {
	options := &e.options
	c := &Call{
		id: origin.ID, engine: e, from: origin.From, signals: leg.Signals(),
		team: s.team, loop: loop.New(), route: visit.NewRoute(),
	}
	if s.team.HasRules() {
		c.course = &course{Journal: journal, team: s.team}
		journal = c.course
	}
	c.life = lifetime{startedAt: c.loop.Now, activeAt: c.loop.Now}
	c.line = line.New(leg, c.loop.Now)
	c.keypad = &line.Keypad{Absent: c.line.TextOnly}
	c.transcript = record.New(c.line.Format)

	reporting := report.Config{
		SessionID: c.id, Journal: reportedTo{journal}, Log: options.Log,
		Sensitive: s.sensitive, HideValues: options.HideValues, TextOnly: c.line.TextOnly, Seq: seq,
	}
	if options.Recorder != nil && !c.line.TextOnly {
		reporting.Recording = options.Recorder.Record(c.id, c.line.Format)
	}
	c.report = report.New(c.loop, c.transcript, reporting)
	c.loop.Panicked = c.report.Panic

	system := map[string]any{"session_id": c.id, "channel": origin.Channel, "from": origin.From, "to": origin.To, "call_id": origin.CallID}
	c.values = values.New(c.loop, c.team, system, journal, c.report)
	for name, value := range origin.Headers {
		c.values.Headers[strings.ToLower(name)] = value
	}
	c.values.ClockShift, c.values.Shelf = options.ClockShift, s.shelf
	models, voice := e.listeners(s, c.line.TextOnly)
	c.seats = session.New(c.loop, c.team, models, c.line, c.transcript, c.report, c.route)
	c.runner = ops.NewRunner(options.forOperations(origin), c.loop, c.values, c.seats, c.keypad, c.report)
	c.turns = &session.Turns{Hearing: floor.NewHearing(c.line.Format, voice), Seats: c.seats, Keypad: c.keypad}
	c.watch = &waiting.Watch{
		Line: c.line, Keypad: c.keypad, Seats: c.seats, Runner: c.runner, Transcript: c.transcript, Report: c.report,
		OnlyNamed: options.OnlyNamedPrompts,
	}

	parts := &switcher.Parts{
		SessionID: c.id, Team: c.team, Loop: c.loop, Line: c.line, Keypad: c.keypad, Transcript: c.transcript,
		Report: c.report, Values: c.values, Route: c.route, Seats: c.seats, Turns: c.turns, Runner: c.runner,
		Voice: &clips.Voice{Cache: e.clips, Models: s.models, Seats: c.seats, Format: c.line.Format, TextOnly: c.line.TextOnly},
	}
	c.runner.Voice, c.runner.Line = parts.Voice, c.line
	c.switcher = &switcher.Switcher{Parts: parts}
	c.arbiter = switcher.NewArbiter(c.switcher)
	c.desk = supervisor.NewDesk(c.arbiter)
	c.report.Overhear = c.desk.Hear
	c.keeper = &saved.Keeper{Parts: parts, Write: journal.SetState, Key: saved.Key(options.StateKey)}
	return c
}

// open writes the start of a new call.
func (c *Call) open(origin Request, entry *agents.Agent) {
	first := visit.New(c.team, entry)
	first.First = true
	direction := inbound
	if c.opening != nil {
		direction, first.Rang = outbound, true
	}
	c.values.SetDirection(direction)
	c.seats.Give(session.Vacant(first))
	c.values.Start(origin.Userdata)
	c.report.Emit(event.CallStarted{
		Channel: origin.Channel, Agent: entry.Name, From: origin.From, To: origin.To, Contact: origin.Contact, Userdata: origin.Userdata,
		Direction: direction, CallID: origin.CallID,
		Detector: string(c.turns.Detector()), MaskedKeys: c.report.MaskedKeys(origin.Userdata),
		Team: c.team.Name, TeamVersion: c.team.Version, By: origin.By,
	})
	c.keeper.Save()
}

func (o *Options) forOperations(origin Request) ops.Config {
	id, contact, from := origin.ID, origin.Contact, origin.From
	config := ops.Config{SessionID: id, Client: o.HTTPClient, Functions: func(tool string) ops.Function { return o.Tools[tool].forCall(id) }}
	if o.Recall != nil && contact+from != "" {
		config.Recall = func(ctx context.Context, agent *agents.Agent) []llm.Item { return o.Recall(ctx, agent, contact, from) }
	}
	return config
}

// listeners says who finds the turns on a call that starts now, and with what voice model, if any.
func (e *Engine) listeners(s staff, textOnly bool) (session.Models, *silero.Model) {
	detector, voice := s.team.Detector, e.voice.Model()
	scripted := s.team.Entry.Model.Provider == "scripted" // whose callers may be tones
	withoutModel := detector == agents.DetectVoice && voice == nil && !scripted
	if detector != agents.DetectVoice || scripted || textOnly {
		voice = nil
	}
	follow := func(model *agents.Model) bool {
		// A Realtime server tells speech from noise better than loudness does.
		return detector != agents.DetectProvider && (!withoutModel || model.Provider != "openai" && model.Provider != "xai")
	}
	return session.Models{ByName: s.models, Shared: &e.shared, Follow: follow}, voice
}
