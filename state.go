package callengine

import (
	"context"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
)

// ErrNotFound means that no call with that ID is stored.
var ErrNotFound = store.ErrNotFound

// CallState is what GET /v1/calls/{session_id} shows, with the same values masked.
type CallState struct {
	ID        string
	Ended     bool
	Reason    string // why it ended
	Agent     string // who has the line, or had it last
	Channel   string
	From, To  string
	StartedAt time.Time
	Duration  time.Duration // so far, while it is live
	Handoffs  int

	Userdata   map[string]any  // numbers are json.Number
	Fields     map[string]any  // Agent's
	Transcript []event.Message // in the order in which it was said
	Events     []call.Event
}

// State reads a call of any node, live or ended, with all that OnEvent has been
// told of it. It fails while Redis is down, and after Shutdown.
func (s *Server) State(ctx context.Context, id string) (CallState, error) {
	r, err := s.node.Record(ctx, id)
	if err != nil {
		return CallState{}, err
	}
	return CallState{
		ID: r.SessionID, Ended: r.Status == store.StatusEnded, Reason: r.Reason, Agent: r.Agent,
		Channel: r.Channel, From: r.From, To: r.To,
		StartedAt: r.StartedAt, Duration: time.Duration(r.DurationMS) * time.Millisecond, Handoffs: r.Handoffs,
		Userdata: r.Userdata, Fields: r.Fields, Transcript: store.Transcript(r.Events), Events: r.Events,
	}, nil
}
