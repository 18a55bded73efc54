// Package takeover gives a call a new line: on the node that holds it or, if
// that one is gone, on this one.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/node/traces"
)

const (
	// leasePoll is how often a caller who waits for a silent node has its lease looked at.
	leasePoll = 100 * time.Millisecond
	// holderWait outlasts a lease, and leaves time for a takeover within an API request's 5 s.
	holderWait   = 3 * time.Second
	adoptTimeout = 5 * time.Second
)

// ErrCannotAdopt means that another node should be asked.
var ErrCannotAdopt = errors.New("the call's node is gone, and this one cannot take it on")

// Heir is the node that takes calls over.
type Heir struct {
	Engine   *call.Engine
	Store    *store.Redis
	Journals call.Store // the engine's own way to Store
	Media    *rtc.Server
	Relay    *relay.Relay
	Traces   *traces.Tracer // may be nil
}

// Rejoin answers the offer of a WebRTC caller who has lost their line.
func (h Heir) Rejoin(ctx context.Context, sessionID string, offer relay.Reoffer) (sdp string, err error) {
	orphan, sdp, err := h.askOrInherit(ctx, relay.Command{SessionID: sessionID, Rejoin: &offer})
	if orphan == nil {
		return sdp, err
	}
	if orphan.Channel != relay.WebRTC {
		return "", relay.ErrNotWebRTC
	}
	leg, sdp, err := h.Media.Answer(ctx, offer.SDP)
	if err != nil {
		return "", err
	}
	if err = h.Adopt(ctx, orphan, leg); err != nil {
		leg.Close()
	}
	return sdp, err
}

// askOrInherit gives a command to the call's node. If that lets its lease run
// out instead of replying, it returns the call, which this node is fit to run.
func (h Heir) askOrInherit(ctx context.Context, c relay.Command) (orphan *store.Orphan, sdp string, err error) {
	if reply, held := h.Relay.RunHere(ctx, c); held {
		return nil, reply.SDP, reply.Err
	}
	waiting, giveUp := context.WithTimeout(ctx, holderWait)
	defer giveUp()
	var replies <-chan relay.Reply
	for {
		switch orphan, err = h.Store.Orphan(ctx, c.SessionID); {
		case err == nil:
			if err := h.Engine.AdmitResume(call.Resumption{State: orphan.State, Events: orphan.Events}); err != nil {
				return nil, "", fmt.Errorf("%w: %s", ErrCannotAdopt, err.Error()) // another node may, whatever the cause
			}
			return orphan, "", nil
		case errors.Is(err, call.ErrEnded):
			return nil, "", err
		case !errors.Is(err, store.ErrHeld):
			return nil, "", store.Outage(err)
		case replies == nil:
			if replies, err = h.Relay.Ask(waiting, c); err != nil {
				return nil, "", err
			}
		}
		select {
		case reply := <-replies:
			return nil, reply.SDP, reply.Err
		case <-waiting.Done():
			return nil, "", relay.ErrNoHolder
		case <-time.After(leasePoll):
		}
	}
}

// Stranded returns a call whose node is gone, which Adopt can take. It returns
// nil if that node answers, or the call is over.
func (h Heir) Stranded(ctx context.Context, sessionID string) (*store.Orphan, error) {
	orphan, _, err := h.askOrInherit(ctx, relay.Command{SessionID: sessionID, Ping: true})
	if errors.Is(err, call.ErrEnded) || errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return orphan, err
}

// Adopt takes a call over, and goes on with it on a line. After an error the
// line is still the caller's to close.
func (h Heir) Adopt(ctx context.Context, orphan *store.Orphan, leg call.Leg) error {
	// A client that leaves must not cut a takeover in half.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adoptTimeout)
	defer cancel()
	if err := h.Store.Take(ctx, orphan); errors.Is(err, store.ErrHeld) {
		return err
	} else if err != nil {
		return store.Outage(err)
	}
	h.Traces.Continue(h.Traces.Within(ctx, http.Header{"Traceparent": {orphan.Traceparent()}}), orphan.SessionID)
	_, err := h.Engine.Resume(leg, call.Resumption{
		ID: orphan.SessionID, Node: h.Store.Node(), Journal: h.Journals.Open(orphan.SessionID, nil),
		Events: orphan.Events, State: orphan.State, Userdata: orphan.Userdata,
	})
	if err != nil {
		_ = h.Store.GiveUp(ctx, orphan) // failing that, the call ends as node_lost
		return fmt.Errorf("%w: %s", ErrCannotAdopt, err.Error())
	}
	return nil
}
