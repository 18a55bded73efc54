package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/call"
)

const (
	ticketPrefix   = "ticket_"
	ticketLifetime = 2 * time.Minute // until it is used; long enough to answer a microphone prompt
)

// CallSetup is what a call starts with.
type CallSetup struct {
	Agent    string         `json:"agent,omitempty" doc:"The first agent. By default the team's entry."`
	Contact  string         `json:"contact,omitempty" maxLength:"256" doc:"Who the caller is from one call to the next, such as your customer id."`
	Userdata map[string]any `json:"userdata,omitempty" doc:"Values that every agent of the call shares. At most 128 KiB."`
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
	err := a.config.Engine.Admit(call.Request{Agent: setup.Agent, Userdata: setup.Userdata})
	if err != nil && !errors.Is(err, call.ErrFull) && !errors.Is(err, call.ErrDraining) {
		return nil, err
	}
	issued, err := a.tickets.issue(ctx, setup)
	return &struct{ Body Ticket }{issued}, err
}

// tickets are kept in Redis, so that any node can check one. Each is a hash,
// which holds "setup" until it is used and "session_id" afterwards.
type tickets struct {
	redis        redis.UniversalClient
	callLifetime time.Duration
}

// ticket is a checked ticket.
type ticket struct {
	redisKey  string
	setup     CallSetup
	sessionID string // empty until it is used
	expiresAt time.Time
}

type ticketKey struct{}

// ticketOf returns the ticket of a request, or nil.
func ticketOf(ctx context.Context) *ticket {
	held, _ := ctx.Value(ticketKey{}).(*ticket)
	return held
}

// ticketRedisKey hashes the token, so that reading Redis gives nobody a ticket.
func ticketRedisKey(token string) string {
	return fmt.Sprintf("callengine:ticket:%x", sha256.Sum256([]byte(token)))
}

func (t tickets) issue(ctx context.Context, setup CallSetup) (Ticket, error) {
	encoded, err := json.Marshal(setup)
	if err != nil {
		return Ticket{}, err
	}
	issued := Ticket{ticketPrefix + rand.Text(), time.Now().Add(ticketLifetime).UTC().Truncate(time.Second)}
	key := ticketRedisKey(issued.Ticket)
	_, err = t.redis.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, key, "setup", encoded)
		tx.Expire(ctx, key, ticketLifetime)
		return nil
	})
	return issued, fromRedis(err)
}

// check returns the ticket of a token, if it allows the request.
func (t tickets) check(r *http.Request, token string) (*ticket, error) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	held := &ticket{redisKey: ticketRedisKey(token)}
	pipe := t.redis.Pipeline()
	stored, timeLeft := pipe.HGetAll(ctx, held.redisKey), pipe.PTTL(ctx, held.redisKey)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fromRedis(err)
	}
	fields := stored.Val()
	if len(fields) == 0 {
		return nil, huma.Error401Unauthorized("the ticket is unknown or has expired")
	}
	held.sessionID, held.expiresAt = fields["session_id"], time.Now().Add(timeLeft.Val())

	route, ownCall := r.Method+" "+r.URL.EscapedPath(), "/v1/calls/"+held.sessionID
	switch {
	case route == "POST /v1/calls" && held.sessionID != "":
		return nil, ticketUsed()
	case route == "POST /v1/calls":
		return held, decodeJSON([]byte(fields["setup"]), &held.setup)
	case route == "GET "+iceServersPath:
		return held, nil
	case held.sessionID != "" && (route == "POST "+ownCall+"/messages" || route == "POST "+ownCall+"/rejoin" || route == "DELETE "+ownCall):
		return held, nil
	}
	return nil, huma.Error403Forbidden("a ticket can only start one call, type into it, rejoin it and hang it up")
}

var useTicket = redis.NewScript(`
if redis.call('HDEL', KEYS[1], 'setup') == 0 then return 0 end
redis.call('HSET', KEYS[1], 'session_id', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1`)

// use binds a ticket to its call. Of two requests that race, one succeeds.
func (t tickets) use(ctx context.Context, held *ticket, sessionID string) error {
	lifetime := t.callLifetime + ticketLifetime
	won, err := useTicket.Run(ctx, t.redis, []string{held.redisKey}, sessionID, lifetime.Milliseconds()).Bool()
	if err == nil && !won {
		return ticketUsed()
	}
	return fromRedis(err)
}

// giveBack undoes use, for a call that did not start. If it fails, the ticket stays used.
func (t tickets) giveBack(ctx context.Context, held *ticket) {
	setup, _ := json.Marshal(held.setup) // it was decoded from JSON
	_, _ = t.redis.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, held.redisKey, "setup", setup)
		tx.HDel(ctx, held.redisKey, "session_id")
		tx.PExpire(ctx, held.redisKey, time.Until(held.expiresAt))
		return nil
	})
}

func ticketUsed() error { return huma.Error401Unauthorized("the ticket has been used") }
