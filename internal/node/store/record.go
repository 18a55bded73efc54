package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// The values of [Summary.Status].
const (
	StatusActive = "active"
	StatusEnded  = "ended"
)

// The events that a record is derived from.
var (
	typeStarted = event.CallStarted{}.EventType()
	typeHandoff = event.AgentHandoff{}.EventType()
	typeMessage = event.Message{}.EventType()
	typeEnded   = event.CallEnded{}.EventType()
)

// Summary is a call as it is listed.
type Summary struct {
	SessionID  string    `json:"session_id"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"` // empty while active
	Agent      string    `json:"agent"`  // who has the line, or had it last
	Channel    string    `json:"channel"`
	From       string    `json:"from"`
	To         string    `json:"to"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"` // so far, while active
	Handoffs   int       `json:"handoffs"`

	// Direction is inbound or outbound. It is empty for a call that an earlier release stored.
	Direction string `json:"direction,omitempty"`

	// These are empty for a call that was stored before teams had names.
	Team        string `json:"team"`
	TeamVersion string `json:"team_version"`
}

// Record is all that is stored of a call, fit to show. Its maps and slices are never nil.
type Record struct {
	Summary
	Userdata   map[string]any `json:"userdata"`
	Fields     map[string]any `json:"fields"`
	Transcript []Message      `json:"transcript"`
	Events     []call.Event   `json:"events"`
}

// Message is what a record shows of an [event.Message].
type Message struct {
	Role          string `json:"role"`
	Agent         string `json:"agent"`
	Text          string `json:"text"`
	Interrupted   bool   `json:"interrupted"`
	Position      int    `json:"position"`
	Untranscribed bool   `json:"untranscribed,omitempty"`
	Private       bool   `json:"private,omitempty"`
	Backchannel   bool   `json:"backchannel,omitempty"`
	TalkedOver    bool   `json:"talked_over,omitempty"`
	WaitMS        *int64 `json:"wait_ms,omitempty"`
}

// apply brings the summary up to an event.
func (s *Summary) apply(e call.Event) {
	switch e.Type {
	case typeStarted:
		p := payloadOf[event.CallStarted](e)
		s.Channel, s.Agent, s.From, s.To = p.Channel, p.Agent, p.From, p.To
		s.Direction, s.Team, s.TeamVersion = p.Direction, p.Team, p.TeamVersion
	case typeHandoff:
		s.Agent = cmp.Or(payloadOf[event.AgentHandoff](e).ToName, s.Agent)
		s.Handoffs++
	case typeEnded:
		p := payloadOf[event.CallEnded](e)
		s.Status, s.Reason, s.DurationMS = StatusEnded, p.Reason, p.DurationMS
	}
}

// payloadOf leaves a field of another type empty, where Decode would refuse the
// event: one that ends a call must end it.
func payloadOf[P event.Payload](e call.Event) (p P) {
	_ = json.Unmarshal(e.Payload, &p)
	return p
}

// Transcript is the messages among a call's events, in the order in which they were said.
func Transcript(events []call.Event) []event.Message {
	var said []event.Message
	for _, e := range events {
		var message event.Message
		if e.Type == typeMessage && json.Unmarshal(e.Payload, &message) == nil {
			said = append(said, message)
		}
	}
	slices.SortStableFunc(said, func(a, b event.Message) int { return cmp.Compare(a.Position, b.Position) })
	return said
}

// decodeSummary reads a stored summary, and reports whether there was one.
func decodeSummary(stored string) (s Summary, ok bool) {
	if json.Unmarshal([]byte(stored), &s) != nil {
		return Summary{}, false
	}
	if s.Status == StatusActive {
		s.DurationMS = max(time.Since(s.StartedAt).Milliseconds(), 0)
	}
	return s, true
}

// Summary reads what Call would of a call's outline, at a cost that does not grow with the call.
func (r *Redis) Summary(ctx context.Context, id string) (Summary, error) {
	if err := r.queue.awaitCall(ctx, id); err != nil {
		return Summary{}, err
	}
	stored := r.client.HGet(ctx, metaKey(id), "summary")
	if err := failure(stored); err != nil {
		return Summary{}, fmt.Errorf("read the call from Redis: %w", err)
	}
	summary, ok := decodeSummary(stored.Val())
	if !ok {
		return Summary{}, ErrNotFound
	}
	return summary, nil
}

// HasSensitiveNames reports whether a call's team marks any value as sensitive.
func (r *Redis) HasSensitiveNames(ctx context.Context, id string) (bool, error) {
	names := r.client.HGet(ctx, metaKey(id), "sensitive")
	return names.Val() != "[]", failure(names)
}

// CheckActive returns nil for a live call. Otherwise its error is [call.ErrEnded], [ErrNotFound] or [ErrOutage].
func (r *Redis) CheckActive(ctx context.Context, id string) error {
	summary, err := r.Summary(ctx, id)
	if err == nil && summary.Status != StatusActive {
		return call.ErrEnded
	}
	return Outage(err)
}

// Call reads a call, with every write that this store's journals were given before.
func (r *Redis) Call(ctx context.Context, id string) (Record, error) {
	if err := r.queue.awaitCall(ctx, id); err != nil {
		return Record{}, err
	}
	tx := r.client.TxPipeline()
	metaCmd, userdata, stream := tx.HGetAll(ctx, metaKey(id)), tx.HGetAll(ctx, userdataKey(id)), tx.XRange(ctx, eventsKey(id), "-", "+")
	if err := exec(ctx, tx); err != nil {
		return Record{}, fmt.Errorf("read the call from Redis: %w", err)
	}
	meta := metaCmd.Val()
	summary, ok := decodeSummary(meta["summary"])
	if !ok {
		return Record{}, ErrNotFound
	}
	record := Record{Summary: summary, Userdata: decodeUserdata(userdata.Val()), Transcript: []Message{}, Events: eventsOf(decodeEntries(stream.Val()))}

	if record.Fields, ok = decodeValue(meta["fields"]).(map[string]any); !ok {
		record.Fields = map[string]any{}
	}
	record.maskUserdata(meta["sensitive"])
	for _, m := range Transcript(record.Events) {
		record.Transcript = append(record.Transcript, Message{
			Role: string(m.Role), Agent: m.Agent, Text: m.Text, Interrupted: m.Interrupted,
			Position: m.Position, Untranscribed: m.Untranscribed, Private: m.Private,
			Backchannel: m.Backchannel, TalkedOver: m.TalkedOver, WaitMS: m.WaitMS,
		})
	}
	return record, nil
}

func decodeUserdata(hash map[string]string) map[string]any {
	values := make(map[string]any, len(hash))
	for key, text := range hash {
		values[key] = decodeValue(text)
	}
	return values
}

// decodeValue reads JSON with its numbers kept exact, and anything else as a string.
func decodeValue(text string) any {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	return value
}
