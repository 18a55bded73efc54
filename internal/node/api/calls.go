package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
)

// Offer asks for a call.
type Offer struct {
	SDP     string `json:"sdp,omitempty" minLength:"1" doc:"A WebRTC offer with an audio track in Opus, PCMU or PCMA."`
	Channel string `json:"channel,omitempty" enum:"webrtc,text" doc:"With text, and no sdp, the call has no sound: typed turns go in, and message events come out."`
	Dial
	CallSetup
}

// Answer accepts a call.
type Answer struct {
	SessionID string `json:"session_id"`
	SDP       string `json:"sdp,omitempty" doc:"The WebRTC answer, with all of its ICE candidates."`
}

func (a *API) addCalls() {
	register(a, huma.Operation{
		OperationID: "start-call", Method: http.MethodPost, Path: "/v1/calls", DefaultStatus: http.StatusCreated,
		Summary:     "Start a WebRTC call, or ring someone",
		Description: "With `to`, 202: or 403 for a destination that is not allowed, and 429 past --dial-rate. 503 with Retry-After when the node is full or draining. 409 if starting with that agent could break a rule of the team.",
	}, a.startCall)
	register(a, huma.Operation{
		OperationID: "list-calls", Method: http.MethodGet, Path: "/v1/calls", Summary: "List or find calls, newest first",
	}, a.listCalls)
	register(a, huma.Operation{
		OperationID: "get-call", Method: http.MethodGet, Path: "/v1/calls/{session_id}", Summary: "Read a call, live or ended",
	}, func(ctx context.Context, in *CallPath) (*struct{ Body store.Record }, error) {
		record, err := a.record(ctx, in.SessionID)
		return &struct{ Body store.Record }{record}, err
	})
	register(a, huma.Operation{
		OperationID: "hang-up", Method: http.MethodDelete, Path: "/v1/calls/{session_id}",
		Summary: "Hang up a call, and perhaps erase it",
	}, a.hangUp)
}

type callStarted struct {
	Status   int
	Location string `header:"Location"`
	Body     Answer
}

func (a *API) startCall(ctx context.Context, in *struct {
	IdempotencyKey string `header:"Idempotency-Key" maxLength:"255" doc:"A request with to that is repeated with the same key, within a day, rings once."`
	Body           Offer
}) (*callStarted, error) {
	if in.Body.To != "" {
		return a.dial(ctx, in.Body, in.IdempotencyKey)
	} else if in.Body.From != "" || in.Body.RingTimeout != nil {
		return nil, huma.Error422UnprocessableEntity("from and ring_timeout are for an outgoing call: send to as well")
	}
	setup, held := ticketSetup{in.Body.CallSetup, by(ctx)}, ticketOf(ctx)
	if held != nil {
		if setup.Team != "" || setup.Agent != "" || setup.Contact != "" || len(setup.Userdata) > 0 {
			return nil, huma.Error403Forbidden("the ticket sets the team, the agent, the contact and the userdata: send only sdp, or channel")
		}
		if err := decodeJSON(held.Setup, &setup); err != nil {
			return nil, err
		}
	}
	request := call.Request{ID: strings.ToLower(rand.Text()), Team: setup.Team, Agent: setup.Agent, Contact: setup.Contact, Userdata: setup.Userdata, Channel: cmp.Or(in.Body.Channel, relay.WebRTC), By: setup.By}
	a.config.Traces.Continue(ctx, request.ID)
	if err := a.config.Engine.Admit(request); err != nil {
		return nil, err
	}
	leg, sdp, err := a.lineFor(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	// The ticket is used last, so that a refused request can be tried again.
	if held != nil {
		err = a.config.Tickets.Use(ctx, held, request.ID)
	}
	if err == nil {
		// Since Admit, other calls may have filled the node.
		if _, err = a.config.Engine.Start(leg, request); err != nil && held != nil {
			a.config.Tickets.GiveBack(ctx, held)
		}
	}
	if err != nil {
		leg.Close()
		return nil, err
	}
	mount, _ := ctx.Value(mountKey{}).(string)
	return &callStarted{http.StatusCreated, mount + "/v1/calls/" + request.ID, Answer{request.ID, sdp}}, nil
}

func (a *API) lineFor(ctx context.Context, offer Offer) (leg call.Leg, sdp string, err error) {
	switch isText := offer.Channel == text.Channel; {
	case isText == (offer.SDP != ""):
		return nil, "", huma.Error422UnprocessableEntity(`send one of sdp, for a call with sound, "channel": "text", or to, to ring someone`)
	case isText:
		return text.NewLeg(), "", nil
	}
	return a.config.Media.Answer(ctx, offer.SDP)
}

func (a *API) record(ctx context.Context, sessionID string) (store.Record, error) {
	record, err := a.config.Store.Call(ctx, sessionID)
	return record, store.Outage(err)
}

func (a *API) hangUp(ctx context.Context, in *struct {
	CallPath
	Erase bool   `query:"erase" doc:"Also delete all that is stored of the call. It needs the scope erase, in place of steer."`
	As    string `query:"as" enum:"caller" doc:"The caller has hung up, so the reason is caller_hangup and not api."`
}) (*struct{}, error) {
	needed := access{keys.Steer, ownCall}
	if in.Erase {
		needed = access{keys.Erase, noTicket}
	}
	if err := clientOf(ctx).check(needed, in.SessionID); err != nil {
		return nil, err
	}
	err := a.steer(ctx, relay.Command{SessionID: in.SessionID, HangUp: true, AsCaller: in.As != ""})
	if in.Erase && errors.Is(err, store.ErrNotFound) {
		return nil, cmp.Or(a.eraseRecording(ctx, in.SessionID), err)
	} else if err != nil && !errors.Is(err, call.ErrEnded) {
		return nil, err
	}
	if !in.Erase {
		return nil, nil
	}
	return nil, a.erase(ctx, in.SessionID)
}
