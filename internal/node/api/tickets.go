package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
)

// CallSetup is what a call starts with.
type CallSetup struct {
	Team     string         `json:"team,omitempty" doc:"The name of a team. By default the first."`
	Agent    string         `json:"agent,omitempty" doc:"The first agent. By default the team's entry."`
	Contact  string         `json:"contact,omitempty" maxLength:"256" doc:"Who the caller is from one call to the next, such as your customer id."`
	Userdata map[string]any `json:"userdata,omitempty" doc:"Values that every agent of the call shares. At most 128 KiB."`
}

// ticketSetup is what a ticket keeps until it is used.
type ticketSetup struct {
	CallSetup
	By string `json:"by,omitempty"` // the key that asked for it
}

// Ticket lets a browser start one call.
type Ticket struct {
	Ticket    string    `json:"ticket" doc:"A bearer token."`
	ExpiresAt time.Time `json:"expires_at" doc:"The call must start before this."`
}

func (a *API) addTickets() {
	register(a, huma.Operation{
		OperationID: "create-ticket", Method: http.MethodPost, Path: "/v1/tickets", DefaultStatus: http.StatusCreated,
		Summary: "Let a browser start one call",
	}, a.createTicket)
}

func (a *API) createTicket(ctx context.Context, in *struct{ Body *CallSetup }) (*struct{ Body Ticket }, error) {
	var setup CallSetup
	if in.Body != nil {
		setup = *in.Body
	}
	// Another node may take the call, so this one's room does not matter.
	err := a.config.Engine.Admit(call.Request{Team: setup.Team, Agent: setup.Agent, Userdata: setup.Userdata})
	if err != nil && !errors.Is(err, call.ErrFull) && !errors.Is(err, call.ErrDraining) {
		return nil, err
	}
	encoded, _ := json.Marshal(ticketSetup{setup, by(ctx)}) // it was decoded from JSON
	token, expiresAt, err := a.config.Tickets.Issue(ctx, encoded)
	return &struct{ Body Ticket }{Ticket{token, expiresAt}}, err
}
