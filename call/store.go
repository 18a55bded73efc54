package call

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/event"
)

// Event is something that happened on a call. Seq counts from 1 without gaps.
type Event struct {
	Seq       int             `json:"seq"`
	Time      time.Time       `json:"time"`
	SessionID string          `json:"session_id"`
	Type      string          `json:"type"`
	Payload   json.RawMessage `json:"payload"`
}

// Decode returns a pointer to the payload, such as a *[event.Message]. For a type
// that this release does not know, it returns nil and no error.
func (e Event) Decode() (event.Payload, error) {
	payload, err := event.Decode(e.Type, e.Payload)
	if err != nil {
		return nil, fmt.Errorf("event %d of the call %s is %w", e.Seq, e.SessionID, err)
	}
	return payload, nil
}

// reportedTo is a journal as a call's reporter writes to it.
type reportedTo struct{ Journal }

func (j reportedTo) Append(e report.Event) { j.Journal.Append(Event(e)) }

// Store keeps what calls write.
type Store interface {
	// Open starts a call's journal, and does not block. The values of the
	// sensitive userdata keys are stored, but must not be shown.
	Open(sessionID string, sensitiveKeys []string) Journal
}

// Journal is one call's part of a store. Only Userdata may block; the writes
// reach the store later, in order and once each. The event call.ended is the
// last write, and the journal is not used after it.
type Journal interface {
	Append(Event)
	// SetUserdata writes one top-level key. A nil value deletes it.
	SetUserdata(key string, value json.RawMessage)
	// SetFields replaces the active agent's fields, a JSON object fit to show.
	SetFields(fields json.RawMessage)
	// SetState replaces what [Engine.Resume] needs besides events and userdata.
	// It holds sensitive values, and must not be shown.
	SetState(state json.RawMessage)
	// Userdata reads the keys afresh, with the journal's writes so far laid over
	// them. Numbers are [json.Number]. It is called from other goroutines.
	Userdata(ctx context.Context) (map[string]any, error)
}

// Recorder keeps the sound of calls.
type Recorder interface {
	// Record starts a call's recording, or goes on with it, and does not block.
	Record(sessionID string, format audio.Format) Recording
}

// Recording is the sound of one call. No method may block.
type Recording interface {
	// Write takes one frame each way, and keeps neither. A nil frame is silence,
	// which is all that a private agent's stretch gives.
	Write(fromCaller, toCaller []byte)
	Close()
}
