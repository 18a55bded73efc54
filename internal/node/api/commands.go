package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
)

// hangUpWait is how long a hang-up waits for call.ended. It is less than relayTimeout.
const hangUpWait = 1500 * time.Millisecond

// CallPath is the parameter of every route about one call.
type CallPath struct {
	SessionID string `path:"session_id" maxLength:"128"`
}

// Turn is a caller's typed turn.
type Turn struct {
	Text string `json:"text" minLength:"1"`
}

// Handoff asks for the call to go to another agent.
type Handoff struct {
	Name        string `json:"name" minLength:"1" doc:"An agent of the team."`
	Context     string `json:"context,omitempty" doc:"transcript (the default), summary or none."`
	RecentTurns *int   `json:"recent_turns,omitempty" doc:"1 to 10 turns that cross word for word, under summary or none."`
	Summary     string `json:"summary,omitempty" doc:"The operator's note to the agent. Required under summary."`
}

// command is something to do to a live call. It goes between nodes as JSON.
// Exactly one field after SessionID is set.
type command struct {
	SessionID string         `json:"session_id"`
	Message   *Turn          `json:"message,omitempty"`
	Handoff   *Handoff       `json:"handoff,omitempty"`
	Userdata  map[string]any `json:"userdata,omitzero"`
	HangUp    bool           `json:"hang_up,omitempty"`
	Rejoin    *Reoffer       `json:"rejoin,omitempty"`
	Ping      bool           `json:"ping,omitempty"`
}

// find returns a call that this node runs, or nil.
func (a *API) find(sessionID string) *call.Call {
	a.config.Store.Awake()
	return a.config.Engine.Call(sessionID)
}

// apply carries out a command. Only a rejoin has an answer.
func (a *API) apply(ctx context.Context, c command, live *call.Call) (sdp string, err error) {
	if c.Rejoin != nil {
		return a.replaceLine(ctx, live, c.Rejoin.SDP)
	}
	return "", c.steer(ctx, live)
}

func (c command) steer(ctx context.Context, live *call.Call) error {
	switch {
	case c.Ping:
		return nil
	case c.Message != nil:
		return live.Say(c.Message.Text)
	case c.Handoff != nil:
		h := c.Handoff
		return live.Handoff(call.HandoffRequest{Name: h.Name, Context: h.Context, RecentTurns: h.RecentTurns, Summary: h.Summary})
	case c.Userdata != nil:
		return live.PatchUserdata(ctx, c.Userdata)
	case c.HangUp:
		live.HangUp()
		select {
		case <-live.Done():
		case <-time.After(hangUpWait): // the line is closed, and the call waits for a tool
		case <-ctx.Done():
		}
		return nil
	}
	return huma.Error501NotImplemented("the node that holds the call is too old for this request")
}

// run gives a command to the node that holds its call.
func (a *API) run(ctx context.Context, c command) error {
	if live := a.find(c.SessionID); live != nil {
		return c.steer(ctx, live)
	}
	if err := a.checkActive(ctx, c.SessionID); err != nil {
		return err
	}
	err := a.relay.send(ctx, c)
	if errors.Is(err, errNoHolder) && errors.Is(a.checkActive(ctx, c.SessionID), call.ErrEnded) {
		return call.ErrEnded
	}
	return err
}

func (a *API) checkActive(ctx context.Context, sessionID string) error {
	summary, err := a.config.Store.Summary(ctx, sessionID)
	if err == nil && summary.Status != store.StatusActive {
		return call.ErrEnded
	}
	return fromRedis(err)
}

func (a *API) addCommands() {
	register(a, huma.Operation{
		OperationID: "send-message", Method: http.MethodPost, Path: "/v1/calls/{session_id}/messages",
		DefaultStatus: http.StatusAccepted, Summary: "Type a turn as the caller", Security: keyOrTicket,
	}, func(ctx context.Context, in *struct {
		CallPath
		Body Turn
	}) (*struct{}, error) {
		return nil, a.run(ctx, command{SessionID: in.SessionID, Message: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "hand-off", Method: http.MethodPost, Path: "/v1/calls/{session_id}/handoff",
		DefaultStatus: http.StatusAccepted, Summary: "Hand the call to another agent",
		Description: "The event agent.handoff or agent.handoff_failed gives the outcome. 409 during another handoff.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body Handoff
	}) (*struct{}, error) {
		return nil, a.run(ctx, command{SessionID: in.SessionID, Handoff: &in.Body})
	})

	register(a, huma.Operation{
		OperationID: "patch-userdata", Method: http.MethodPatch, Path: "/v1/calls/{session_id}/userdata",
		Summary: "Change the call's userdata", Description: "The body is a JSON merge patch: null deletes a key.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body map[string]any `required:"true"`
	}) (*struct{}, error) {
		return nil, a.run(ctx, command{SessionID: in.SessionID, Userdata: in.Body})
	})
}
