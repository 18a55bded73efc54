// Package once makes a request that is repeated with its Idempotency-Key, on any
// node, start one call.
package once

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/node/store"
)

const (
	lifetime = 24 * time.Hour
	// A repeat waits this long, in steps of poll, to learn whether the first request started its call.
	patience, poll = 2 * time.Second, 20 * time.Millisecond
)

// These say why a repeat is refused.
var (
	ErrOtherRequest = errors.New("that Idempotency-Key was used for a different request")
	ErrUnsettled    = errors.New("it is not known yet whether the first request with that Idempotency-Key has placed its call")
)

// claim gives the key to the request unless another has it, and returns what the key holds.
var claim = redis.NewScript(`
if redis.call('HSETNX', KEYS[1], 'session_id', ARGV[1]) == 1 then
  redis.call('HSET', KEYS[1], 'request', ARGV[2], 'started', '0')
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
return redis.call('HMGET', KEYS[1], 'session_id', 'request', 'started')`)

// settle marks the key of a call that has started, and frees that of one that has not.
var settle = redis.NewScript(`
if redis.call('HGET', KEYS[1], 'session_id') ~= ARGV[1] then return 0 end
if ARGV[2] == '1' then return redis.call('HSET', KEYS[1], 'started', '1') end
return redis.call('DEL', KEYS[1])`)

// Do calls start, which is to start the call of that sessionID, unless a request with
// the key has done so before. It returns the ID of the call that there is. If start
// fails the key is free again. If its node is lost meanwhile the key stays taken,
// since the phone may have rung.
func Do(ctx context.Context, client redis.UniversalClient, key string, request []byte, sessionID string, start func() error) (string, error) {
	// Both are hashed, since they outlive a call that is erased.
	keys := []string{fmt.Sprintf("callengine:idempotency:%x", sha256.Sum256([]byte(key)))}
	digest := fmt.Sprintf("%x", sha256.Sum256(append([]byte(key), request...)))
	finish := func(started bool) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_ = settle.Run(ctx, client, keys, sessionID, started).Err() // if that fails, repeats are told ErrUnsettled
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		held, err := claim.Run(ctx, client, keys, sessionID, digest, lifetime.Milliseconds()).StringSlice()
		switch {
		case err != nil:
			go finish(false) // only the reply may have been lost
			return "", store.Outage(err)
		case held[0] == sessionID:
			err := start()
			finish(err == nil)
			return sessionID, err
		case held[1] != digest:
			return "", ErrOtherRequest
		case held[2] == "1":
			return held[0], nil
		case time.Now().After(deadline):
			return "", fmt.Errorf("%w; if so, its session_id is %s", ErrUnsettled, held[0])
		}
	}
}
