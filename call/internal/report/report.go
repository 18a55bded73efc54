// Package report is the only way out of a call to its events, its log, its
// recording and its listeners. It knows the sensitive values and the private
// stretches, so the rest of the call reports things as they are.
package report

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/jsonvalue"
)

// Event is a call.Event.
type Event struct {
	Seq       int
	Time      time.Time
	SessionID string
	Type      string
	Payload   json.RawMessage
}

// Journal is the part of a call.Journal that anyone may read.
type Journal interface {
	Append(Event)
	SetFields(json.RawMessage)
}

// Recording is a call.Recording.
type Recording interface {
	Write(fromCaller, toCaller []byte)
	Close()
}

// Config describes a [Reporter].
type Config struct {
	SessionID  string
	Journal    Journal
	Log        zerolog.Logger
	Recording  Recording // may be nil
	Sensitive  Sensitive
	HideValues bool
	TextOnly   bool
	Seq        int // of the call's last event so far
}

// Reporter belongs to one call.
type Reporter struct {
	Secrets   Secrets
	Sensitive Sensitive
	// Agent has the call.
	Agent *agents.Agent
	// Overhear is given each frame that a recording would be.
	Overhear func(fromCaller, toCaller []byte)

	loop       *loop.Loop
	transcript *record.Transcript
	sessionID  string
	journal    Journal
	log        zerolog.Logger
	recording  Recording
	hideValues bool
	textOnly   bool // and so it has no silence to report
	seq        int
	arrival    *event.AgentHandoff // has happened, but the caller has not heard the target yet
}

// New makes a call's reporter.
func New(l *loop.Loop, transcript *record.Transcript, config Config) *Reporter {
	return &Reporter{
		Sensitive: config.Sensitive, loop: l, transcript: transcript, sessionID: config.SessionID, journal: config.Journal,
		log: config.Log.With().Str("session_id", config.SessionID).Logger(), recording: config.Recording, hideValues: config.HideValues, textOnly: config.TextOnly, seq: config.Seq,
	}
}

// Guard keeps the members of a value that have sensitive names, at any depth, out
// of all that is reported from now on.
func (r *Reporter) Guard(named map[string]any) { r.GuardWithin(named) }

// GuardWithin is Guard for any JSON value.
func (r *Reporter) GuardWithin(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if r.Sensitive[name] {
				r.Secrets.Add(member)
			} else if len(r.Sensitive) > 0 {
				r.GuardWithin(member)
			}
		}
	case []any:
		for _, item := range value {
			r.GuardWithin(item)
		}
	}
}

// Emit writes an event about the agent that has the call. A Position that is left
// at 0 becomes that of the next message.
func (r *Reporter) Emit(p event.Payload) { r.EmitAbout(r.Agent, p) }

// EmitAbout writes an event about an agent that may not have the call.
func (r *Reporter) EmitAbout(agent *agents.Agent, p event.Payload) { r.emit(p, agent.Private) }

func (r *Reporter) emit(p event.Payload, private bool) {
	shown := r.shown(reflect.ValueOf(p), private)
	if position := shown.FieldByName("Position"); position.IsValid() && position.IsZero() {
		position.SetInt(int64(r.transcript.NextPosition()))
	}
	r.seq++
	r.journal.Append(Event{
		Seq: r.seq, Time: r.loop.Now.UTC().Truncate(time.Millisecond), SessionID: r.sessionID,
		Type: p.EventType(), Payload: jsonvalue.Must(shown.Interface()),
	})
	r.logEvent(shown.Interface())
}

// Message writes an entry of the record. Of a private one it says only that it took place.
func (r *Reporter) Message(m event.Message) {
	if m.Private {
		m.Text, m.Untranscribed, m.Backchannel = "", false, false
	}
	r.emit(m, m.Private)
}

// NextPosition is that of the next message.
func (r *Reporter) NextPosition() int { return r.transcript.NextPosition() }

// Tool writes tool.called. A private agent's has only the name and the status.
func (r *Reporter) Tool(agent *agents.Agent, p event.ToolCalled) {
	if agent.Private {
		p.Error = ""
	}
	if agent.Private || r.hideValues {
		p.Arguments, p.HTTP = nil, nil
	}
	r.EmitAbout(agent, p)
}

// Fields stores those of the agent that has the call.
func (r *Reporter) Fields(fields map[string]any) {
	shown := make(map[string]any, len(fields))
	for name, value := range fields {
		shown[name] = r.shownValue(value, r.Agent.Private || r.Sensitive[name])
	}
	r.journal.SetFields(jsonvalue.Must(shown))
}

// Arrived holds agent.handoff back until the target is heard, or something else comes first.
func (r *Reporter) Arrived(p event.AgentHandoff) {
	p.Position = r.transcript.NextPosition()
	r.arrival = &p
}

// Arriving reports whether agent.handoff is being held back.
func (r *Reporter) Arriving() bool { return r.arrival != nil }

// Announce writes agent.handoff, if it is being held back. The silence is nil
// unless the target's first sound is being played now.
func (r *Reporter) Announce(silence *time.Duration) {
	if p := r.arrival; p != nil {
		if r.arrival = nil; silence != nil && !r.textOnly {
			p.SilenceMS = new(silence.Milliseconds())
		}
		r.Emit(*p)
	}
}

// Sound gives the recording and the listeners one frame each way, or silence in a private stretch.
func (r *Reporter) Sound(fromCaller, toCaller []byte, private bool) {
	if private {
		fromCaller, toCaller = nil, nil
	}
	if r.recording != nil {
		r.recording.Write(fromCaller, toCaller)
	}
	r.Overhear(fromCaller, toCaller)
}

// CloseRecording comes once, at the end.
func (r *Reporter) CloseRecording() {
	if r.recording != nil {
		r.recording.Close()
	}
}

// List is one that an event gives as [] when it is empty.
func List(names []string) []string { return append([]string{}, names...) }

// Keys lists a map's in order.
func Keys[V any](named map[string]V) []string { return List(slices.Sorted(maps.Keys(named))) }

// OrNull is nil for a zero value, which an event gives as null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Filtered writes stage 5 of a handoff's trace. Outside a handoff the ID is empty.
func (r *Reporter) Filtered(handoffID string, agent *agents.Agent, filtered handoff.Filtered) {
	name, invalid := "", maps.Clone(filtered.Invalid)
	if handoffID == "" {
		name = agent.Name
		// A name that a private agent's model made up may say what it heard.
		maps.DeleteFunc(invalid, func(field, _ string) bool { return agent.Private && agent.Field(field) == nil })
	}
	if len(filtered.ReadOnly) > 0 {
		r.EmitAbout(agent, event.Decision{HandoffID: handoffID, Agent: name, ReasonCode: "model_supplied_readonly_context_dropped", Keys: filtered.ReadOnly})
	}
	if len(invalid) > 0 {
		r.EmitAbout(agent, event.ValidationRejected{HandoffID: handoffID, Agent: name, Fields: Keys(invalid), Errors: invalid})
	}
}
