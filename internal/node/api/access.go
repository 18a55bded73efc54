package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/ticket"
)

// access says who may use a route.
type access struct {
	scopes keys.Scopes // a key needs one of them
	ticket ticketUse
}

type ticketUse int

const (
	noTicket ticketUse = iota
	anyTicket
	unusedTicket
	ownCall // the ticket that started the call which session_id names
)

// routeAccess has a row for each route under /v1. One without a row refuses everybody.
var routeAccess = map[string]access{
	"POST /v1/calls":      {keys.Call, unusedTicket},
	"POST /v1/tickets":    {keys.Call, noTicket},
	"GET /v1/ice-servers": {keys.Call | keys.Steer, anyTicket},

	"GET /v1/calls":                          {keys.Read, noTicket},
	"GET /v1/calls/{session_id}":             {keys.Read, noTicket},
	"GET /v1/calls/{session_id}/explanation": {keys.Read, noTicket},
	"GET /v1/events":                         {keys.Read, ownCall}, // newStream narrows what a ticket reads
	"GET /v1/stats":                          {keys.Read, noTicket},
	"POST /v1/console/layout":                {keys.Read, noTicket},
	"GET /v1/team":                           {keys.Read, noTicket},

	"POST /v1/calls/{session_id}/messages":  {keys.Steer, ownCall},
	"POST /v1/calls/{session_id}/rejoin":    {keys.Steer, ownCall},
	"POST /v1/calls/{session_id}/handoff":   {keys.Steer, noTicket},
	"POST /v1/calls/{session_id}/listen":    {keys.Steer, noTicket},
	"POST /v1/calls/{session_id}/take":      {keys.Steer, noTicket},
	"PATCH /v1/calls/{session_id}/userdata": {keys.Steer, noTicket},
	"DELETE /v1/calls/{session_id}":         {keys.Steer | keys.Erase, ownCall}, // hangUp asks for the one that applies

	"GET /v1/calls/{session_id}/recording": {keys.Recordings, noTicket},
}

var errNotForTickets = huma.Error403Forbidden("a ticket can only start one call, type into it, rejoin it, hang it up and, in a text call, read its messages")

// client is who sent a request. It has a key or a ticket.
type client struct {
	key    *keys.Key
	ticket *ticket.Ticket
}

type clientKey struct{}

func clientOf(ctx context.Context) client {
	c, _ := ctx.Value(clientKey{}).(client)
	return c
}

// ticketOf returns the ticket of a request, or nil.
func ticketOf(ctx context.Context) *ticket.Ticket { return clientOf(ctx).ticket }

// by names the key of a request, for the events that it causes. It is empty for a ticket and for --api-key.
func by(ctx context.Context) string {
	if key := clientOf(ctx).key; key != nil {
		return key.Name
	}
	return ""
}

// check returns why the client may not use a route on a call, or nil.
func (c client) check(rule access, sessionID string) error {
	if c.key != nil {
		if c.key.Scopes&rule.scopes == 0 {
			return huma.Error403Forbidden("this key lacks the scope " + strings.Join(rule.scopes.Names(), " or "))
		}
		return nil
	}
	switch used := c.ticket.SessionID != ""; {
	case rule.ticket == unusedTicket && used:
		return ticket.ErrUsed
	case rule.ticket == unusedTicket, rule.ticket == anyTicket, rule.ticket == ownCall && used && sessionID == c.ticket.SessionID:
		return nil
	}
	return errNotForTickets
}

// restrict holds an operation to its row of routeAccess, before its body is
// read, and says so in the OpenAPI document.
func restrict(op *huma.Operation) {
	if !strings.HasPrefix(op.Path, "/v1/") {
		return
	}
	rule := routeAccess[op.Method+" "+op.Path]
	op.Security = nil
	for _, scope := range rule.scopes.Names() {
		op.Security = append(op.Security, map[string][]string{"key": {scope}})
	}
	if rule.ticket != noTicket {
		op.Security = append(op.Security, map[string][]string{"ticket": {}})
	}
	inPath := strings.Contains(op.Path, "{session_id}")
	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		sessionID := r.URL.Query().Get("session_id")
		if inPath {
			sessionID = r.PathValue("session_id")
		}
		if err := clientOf(r.Context()).check(rule, sessionID); err != nil {
			writeProblem(w, problemFor(err))
			return
		}
		next(ctx)
	})
}

// forEveryScope guards what shows the process's own insides.
func forEveryScope(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if key := clientOf(r.Context()).key; key == nil || key.Scopes != keys.All {
			writeProblem(w, huma.Error403Forbidden("this needs a key with every scope"))
			return
		}
		next(w, r)
	}
}
