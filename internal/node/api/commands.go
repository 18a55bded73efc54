package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/relay"
)

// CallPath is the parameter of every route about one call.
type CallPath struct {
	SessionID string `path:"session_id" maxLength:"128"`
}

// steer carries out a command in the name of the request's key.
func (a *API) steer(ctx context.Context, command relay.Command) error {
	command.By = by(ctx)
	return a.config.Relay.Run(ctx, command).Err
}

// logUse notes what a named key did that leaves no event.
func (a *API) logUse(ctx context.Context, sessionID, what string) {
	if name := by(ctx); name != "" {
		a.config.Log.Info().Str("session_id", sessionID).Str("by", name).Msg(what)
	}
}

func (a *API) addCommands() {
	register(a, huma.Operation{
		OperationID: "send-message", Method: http.MethodPost, Path: "/v1/calls/{session_id}/messages",
		DefaultStatus: http.StatusAccepted, Summary: "Type a turn as the caller",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Turn
	}) (*struct{}, error) {
		return nil, a.steer(ctx, relay.Command{SessionID: in.SessionID, Message: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "hand-off", Method: http.MethodPost, Path: "/v1/calls/{session_id}/handoff",
		DefaultStatus: http.StatusAccepted, Summary: "Hand the call to another agent",
		Description: "The event agent.handoff or agent.handoff_failed gives the outcome. 409 during another handoff, or if it could break a rule of the team.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Handoff
	}) (*struct{}, error) {
		return nil, a.steer(ctx, relay.Command{SessionID: in.SessionID, Handoff: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "patch-userdata", Method: http.MethodPatch, Path: "/v1/calls/{session_id}/userdata",
		Summary: "Change the call's userdata", Description: "The body is a JSON merge patch: null deletes a key.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body map[string]any `required:"true"`
	}) (*struct{}, error) {
		return nil, a.steer(ctx, relay.Command{SessionID: in.SessionID, Userdata: in.Body})
	})
}

func (a *API) addRejoin() {
	register(a, huma.Operation{
		OperationID: "rejoin-call", Method: http.MethodPost, Path: "/v1/calls/{session_id}/rejoin",
		Summary:     "Give a WebRTC call a new line",
		Description: "If the call's node is gone, this one takes the call over. 409 if the call has ended; after a 503, try again.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Reoffer
	}) (*struct{ Body Answer }, error) {
		sdp, err := a.config.Takeover.Rejoin(ctx, in.SessionID, in.Body)
		if err == nil {
			a.logUse(ctx, in.SessionID, "call rejoined")
		}
		return &struct{ Body Answer }{Answer{in.SessionID, sdp}}, err
	})
}
