package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/twilio"
	"github.com/callengine/callengine/internal/node/takeover"
)

// twilioCalls lets any node find and take on the call of a CallSid.
type twilioCalls struct {
	heir         takeover.Heir
	callLifetime time.Duration
}

// callSIDKey is hashed, since it outlives a call that is erased.
func callSIDKey(callSID string) string {
	return fmt.Sprintf("callengine:twilio:%x", sha256.Sum256([]byte(callSID)))
}

func (t twilioCalls) Remember(ctx context.Context, callSID, sessionID string) error {
	return t.heir.Store.Client().Set(ctx, callSIDKey(callSID), sessionID, t.callLifetime).Err()
}

func (t twilioCalls) Stranded(ctx context.Context, callSID string) (twilio.Adopt, error) {
	sessionID, err := t.heir.Store.Client().Get(ctx, callSIDKey(callSID)).Result()
	if err != nil {
		// Every call comes here at its end, and none may be kept on the line by an outage.
		return nil, nil
	}
	orphan, err := t.heir.Stranded(ctx, sessionID)
	if orphan == nil {
		return nil, err
	}
	return func(ctx context.Context, leg call.Leg) error { return t.heir.Adopt(ctx, orphan, leg) }, nil
}
