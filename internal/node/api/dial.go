package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/once"
)

// Dial is what asks for an outgoing call, in place of an SDP offer.
type Dial struct {
	To          string `json:"to,omitempty" maxLength:"512" doc:"Whom to ring: a tel: or sip: address that --allow-destination covers. Not with a ticket."`
	From        string `json:"from,omitempty" maxLength:"64" doc:"The number that they are shown. By default --sip-caller-id."`
	RingTimeout any    `json:"ring_timeout,omitempty" doc:"How long it may ring: a time such as \"45s\", or a number of seconds. By default 30 s, and at most 10 minutes."`
}

func (d Dial) ringTimeout() (time.Duration, error) {
	var text string
	switch given := d.RingTimeout.(type) {
	case nil:
		return 0, nil
	case json.Number:
		text = given.String() + "s"
	case string:
		text = strings.TrimSpace(given)
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return 0, huma.Error422UnprocessableEntity(`ring_timeout must be a time of more than zero, such as "45s"`)
	}
	return length, nil
}

// dial places an outgoing call, once for each idempotency key.
func (a *API) dial(ctx context.Context, offer Offer, idempotencyKey string) (*callStarted, error) {
	ringTimeout, err := offer.ringTimeout()
	switch {
	case ticketOf(ctx) != nil:
		return nil, huma.Error403Forbidden("a ticket cannot place an outgoing call")
	case offer.SDP != "" || offer.Channel != "":
		return nil, huma.Error422UnprocessableEntity("an outgoing call takes to, and neither sdp nor channel")
	case err != nil:
		return nil, err
	}
	id := strings.ToLower(rand.Text())
	request := call.Request{ID: id, To: offer.To, From: offer.From, Team: offer.Team, Agent: offer.Agent, Contact: offer.Contact, Userdata: offer.Userdata, By: by(ctx)}
	start := func() error {
		a.config.Traces.Continue(ctx, id)
		_, err := a.config.Engine.Dial(request, ringTimeout)
		return err
	}
	if idempotencyKey == "" {
		err = start()
	} else {
		asked, _ := json.Marshal(offer) // it was decoded from JSON
		id, err = once.Do(ctx, a.config.Store.Client(), idempotencyKey, asked, id, start)
	}
	mount, _ := ctx.Value(mountKey{}).(string)
	return &callStarted{Status: http.StatusAccepted, Location: mount + "/v1/calls/" + id, Body: Answer{SessionID: id}}, err
}
