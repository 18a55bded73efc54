package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/relay"
)

type supervisorsOffer struct {
	CallPath
	Body relay.Supervision
}

func (a *API) addSupervision() {
	answer := func(ctx context.Context, command relay.Command) (*struct{ Body Answer }, error) {
		command.By = by(ctx)
		reply := a.config.Relay.Run(ctx, command)
		return &struct{ Body Answer }{Answer{command.SessionID, reply.SDP}}, reply.Err
	}

	register(a, huma.Operation{
		OperationID: "listen-to-call", Method: http.MethodPost, Path: "/v1/calls/{session_id}/listen",
		Summary: "Listen to a live call",
		Description: "The connection plays both sides, and nothing that is sent on it is heard. Private stretches and collected digits are silent. " +
			"It writes call.supervised. 409 if the call has ended, or has as many listeners as it may; 422 for a text call.",
	}, func(ctx context.Context, in *supervisorsOffer) (*struct{ Body Answer }, error) {
		return answer(ctx, relay.Command{SessionID: in.SessionID, Listen: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "take-call", Method: http.MethodPost, Path: "/v1/calls/{session_id}/take",
		Summary: "Take a live call from its agent",
		Description: "The caller is put through once the connection is up and no tool or handoff is under way. Closing the connection hands the call back. " +
			"The event call.supervised gives each step. 409 if the call has ended, has not been picked up, or is with a private agent or a person; 422 for a text call.",
	}, func(ctx context.Context, in *supervisorsOffer) (*struct{ Body Answer }, error) {
		return answer(ctx, relay.Command{SessionID: in.SessionID, Take: &in.Body})
	})
}
