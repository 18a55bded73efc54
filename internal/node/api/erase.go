package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
)

const (
	// erasedChannel names erased calls to the nodes that have a folder of their own.
	erasedChannel = "callengine:erased"
	// eraseWait is how long an erasure waits for a call that was hung up to be stored as ended.
	eraseWait = time.Second
)

var errStillEnding = errors.New("the call has been hung up, but is not erased yet, since its tools or last writes have not finished: ask again")

// erase deletes a call that has been hung up. The recording goes first, so that
// a request that fails leaves the call in the list, to be erased again.
func (a *API) erase(ctx context.Context, sessionID string) error {
	if err := a.awaitEnded(ctx, sessionID); err != nil {
		return err
	}
	if err := a.eraseRecording(ctx, sessionID); err != nil {
		return err
	}
	if err := a.config.Store.Erase(ctx, sessionID); err != nil {
		return store.Outage(err)
	}
	a.logUse(ctx, sessionID, "call erased")
	return nil
}

func (a *API) awaitEnded(ctx context.Context, sessionID string) error {
	for end := time.Now().Add(eraseWait); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if err := a.config.Store.CheckActive(ctx, sessionID); errors.Is(err, call.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return errStillEnding
}

// eraseRecording also serves a call that Redis no longer has, whose file may outlive it.
func (a *API) eraseRecording(ctx context.Context, sessionID string) error {
	if a.config.Recordings != nil {
		if err := a.config.Recordings.Erase(ctx, sessionID); err != nil {
			return fmt.Errorf("erase the recording: %w", err)
		}
	}
	return store.Outage(a.config.Store.Client().Publish(ctx, erasedChannel, sessionID).Err())
}

// followErasures deletes the recordings of calls that other nodes erase, until the API closes.
func (a *API) followErasures(ctx context.Context) error {
	if a.config.Recordings == nil {
		return nil
	}
	subscription := a.config.Store.Client().Subscribe(ctx, erasedChannel)
	context.AfterFunc(a.closing, func() { _ = subscription.Close() })
	if _, err := subscription.ReceiveTimeout(ctx, requestTimeout); err != nil {
		return fmt.Errorf("subscribe to the Redis channel %s: %w", erasedChannel, err)
	}
	go func() {
		for message := range subscription.Channel() {
			if err := a.config.Recordings.Erase(a.closing, message.Payload); err != nil {
				a.config.Log.Error().Err(err).Str("session_id", message.Payload).Msg("the recording of an erased call could not be deleted")
			}
		}
	}()
	return nil
}
