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

func (a *API) addCommands() {
	register(a, huma.Operation{
		OperationID: "send-message", Method: http.MethodPost, Path: "/v1/calls/{session_id}/messages",
		DefaultStatus: http.StatusAccepted, Summary: "Type a turn as the caller", Security: keyOrTicket,
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Turn
	}) (*struct{}, error) {
		return nil, a.config.Relay.Run(ctx, relay.Command{SessionID: in.SessionID, Message: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "hand-off", Method: http.MethodPost, Path: "/v1/calls/{session_id}/handoff",
		DefaultStatus: http.StatusAccepted, Summary: "Hand the call to another agent",
		Description: "The event agent.handoff or agent.handoff_failed gives the outcome. 409 during another handoff, or if it could break a rule of the team.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Handoff
	}) (*struct{}, error) {
		return nil, a.config.Relay.Run(ctx, relay.Command{SessionID: in.SessionID, Handoff: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "patch-userdata", Method: http.MethodPatch, Path: "/v1/calls/{session_id}/userdata",
		Summary: "Change the call's userdata", Description: "The body is a JSON merge patch: null deletes a key.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body map[string]any `required:"true"`
	}) (*struct{}, error) {
		return nil, a.config.Relay.Run(ctx, relay.Command{SessionID: in.SessionID, Userdata: in.Body})
	})
}

func (a *API) addRejoin() {
	register(a, huma.Operation{
		OperationID: "rejoin-call", Method: http.MethodPost, Path: "/v1/calls/{session_id}/rejoin",
		Summary: "Give a WebRTC call a new line", Security: keyOrTicket,
		Description: "If the call's node is gone, this one takes the call over. 409 if the call has ended; after a 503, try again.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body relay.Reoffer
	}) (*struct{ Body Answer }, error) {
		sdp, err := a.config.Takeover.Rejoin(ctx, in.SessionID, in.Body)
		return &struct{ Body Answer }{Answer{in.SessionID, sdp}}, err
	})
}
