// Package ticket keeps the tokens that each let a browser start one call.
package ticket

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/node/store"
)

// Prefix starts every token.
const Prefix = "ticket_"

const lifetime = 2 * time.Minute // until it is used; long enough to answer a microphone prompt

// These say why a token is refused.
var (
	ErrUnknown = errors.New("the ticket is unknown or has expired")
	ErrUsed    = errors.New("the ticket has been used")
)

// Office keeps tickets in Redis, so that any node can check one. Each is a hash,
// which holds "setup" until it is used and "session_id" afterwards.
type Office struct {
	Redis        redis.UniversalClient
	CallLifetime time.Duration // a used ticket lasts as long as its call can
}

// Ticket is what a token stands for.
type Ticket struct {
	Setup     json.RawMessage // of the call to come; empty once it is used
	SessionID string          // empty until it is used

	key       string
	expiresAt time.Time
}

// keyOf hashes the token, so that reading Redis gives nobody a ticket.
func keyOf(token string) string {
	return fmt.Sprintf("callengine:ticket:%x", sha256.Sum256([]byte(token)))
}

// Issue makes a ticket, which must be used before it expires.
func (o Office) Issue(ctx context.Context, setup json.RawMessage) (token string, expiresAt time.Time, err error) {
	token, expiresAt = Prefix+rand.Text(), time.Now().Add(lifetime).UTC().Truncate(time.Second)
	_, err = o.Redis.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, keyOf(token), "setup", []byte(setup))
		tx.Expire(ctx, keyOf(token), lifetime)
		return nil
	})
	return token, expiresAt, store.Outage(err)
}

// Find returns the ticket of a token, used or not.
func (o Office) Find(ctx context.Context, token string) (*Ticket, error) {
	key, pipe := keyOf(token), o.Redis.Pipeline()
	stored, timeLeft := pipe.HGetAll(ctx, key), pipe.PTTL(ctx, key)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, store.Outage(err)
	}
	fields := stored.Val()
	if len(fields) == 0 {
		return nil, ErrUnknown
	}
	return &Ticket{json.RawMessage(fields["setup"]), fields["session_id"], key, time.Now().Add(timeLeft.Val())}, nil
}

var use = redis.NewScript(`
if redis.call('HDEL', KEYS[1], 'setup') == 0 then return 0 end
redis.call('HSET', KEYS[1], 'session_id', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1`)

// Use binds a ticket to its call. Of two requests that race, one succeeds.
func (o Office) Use(ctx context.Context, t *Ticket, sessionID string) error {
	won, err := use.Run(ctx, o.Redis, []string{t.key}, sessionID, (o.CallLifetime + lifetime).Milliseconds()).Bool()
	if err == nil && !won {
		return ErrUsed
	}
	return store.Outage(err)
}

// GiveBack undoes Use, for a call that did not start. If it fails, the ticket stays used.
func (o Office) GiveBack(ctx context.Context, t *Ticket) {
	_, _ = o.Redis.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, t.key, "setup", []byte(t.Setup))
		tx.HDel(ctx, t.key, "session_id")
		tx.PExpire(ctx, t.key, time.Until(t.expiresAt))
		return nil
	})
}
