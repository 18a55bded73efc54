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
)

// The values of [Summary.Status].
const (
	StatusActive = "active"
	StatusEnded  = "ended"
)

// The events that a record is derived from.
const (
	typeStarted = "call.started"
	typeHandoff = "agent.handoff"
	typeMessage = "message"
	typeEnded   = "call.ended"
)

const masked = "[masked]"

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
}

// Record is all that is stored of a call, fit to show. Its maps and slices are never nil.
type Record struct {
	Summary
	Userdata   map[string]any `json:"userdata"`
	Fields     map[string]any `json:"fields"`
	Transcript []Message      `json:"transcript"`
	Events     []call.Event   `json:"events"`
}

// Message is one thing said on a call.
type Message struct {
	Role          string `json:"role"`
	Agent         string `json:"agent"`
	Text          string `json:"text"`
	Interrupted   bool   `json:"interrupted"`
	Position      int    `json:"position"`
	Untranscribed bool   `json:"untranscribed,omitempty"`
	Private       bool   `json:"private,omitempty"`
}

// apply brings the summary up to an event.
func (s *Summary) apply(event call.Event) {
	if event.Type != typeStarted && event.Type != typeHandoff && event.Type != typeEnded {
		return
	}
	var p struct {
		Channel    string  `json:"channel"`
		Agent      string  `json:"agent"`
		From       string  `json:"from"`
		To         string  `json:"to"`
		ToName     string  `json:"to_name"`
		Reason     string  `json:"reason"`
		DurationMS float64 `json:"duration_ms"`
	}
	_ = json.Unmarshal(event.Payload, &p) // a field that is missing or of another type stays empty
	switch event.Type {
	case typeStarted:
		s.Channel, s.Agent, s.From, s.To = p.Channel, p.Agent, p.From, p.To
	case typeHandoff:
		s.Agent = cmp.Or(p.ToName, s.Agent)
		s.Handoffs++
	case typeEnded:
		s.Status, s.Reason, s.DurationMS = StatusEnded, p.Reason, int64(p.DurationMS)
	}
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
	record := Record{Summary: summary, Userdata: decodeUserdata(userdata.Val()), Transcript: []Message{}, Events: []call.Event{}}

	var sensitive []string
	unknown := json.Unmarshal([]byte(meta["sensitive"]), &sensitive) != nil // then any key could be
	for key := range record.Userdata {
		if unknown || slices.Contains(sensitive, key) {
			record.Userdata[key] = masked
		}
	}
	if record.Fields, ok = decodeValue(meta["fields"]).(map[string]any); !ok {
		record.Fields = map[string]any{}
	}
	for _, entry := range decodeEntries(stream.Val()) {
		if !entry.readable {
			continue
		}
		record.Events = append(record.Events, entry.Event)
		var message Message
		if entry.Event.Type == typeMessage && json.Unmarshal(entry.Event.Payload, &message) == nil {
			record.Transcript = append(record.Transcript, message)
		}
	}
	slices.SortStableFunc(record.Transcript, func(a, b Message) int { return cmp.Compare(a.Position, b.Position) })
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
