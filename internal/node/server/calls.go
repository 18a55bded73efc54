package server

import (
	"context"
	"fmt"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
)

// StartCall is the engine's Start for a request whose ID may have been used before.
func (s *Server) StartCall(leg call.Leg, request call.Request) (*call.Call, error) {
	// A recording outlives the embedded Redis.
	if id := request.ID; id != "" && (s.calls.Knows(id) || s.recordings != nil && s.recordings.Has(id)) {
		return nil, fmt.Errorf("%w: a call has the id %q already", call.ErrInvalid, id)
	}
	return s.Engine().Start(leg, request)
}

// Record reads a call of any node, as the API shows it.
func (s *Server) Record(ctx context.Context, id string) (store.Record, error) {
	return s.calls.Call(ctx, id)
}

// dropCall ends a call that the store has given up.
func (s *Server) dropCall(sessionID string) {
	if engine := s.engine.Load(); engine != nil {
		if live := engine.Call(sessionID); live != nil {
			live.Abandon()
		}
	}
}
