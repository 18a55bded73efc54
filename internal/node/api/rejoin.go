package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/store"
)

const (
	channelWebRTC = "webrtc"
	// leasePoll is how often a caller who waits for a silent node has its lease looked at.
	leasePoll = 100 * time.Millisecond
	// holderWait outlasts a lease, and leaves time for a takeover within requestTimeout.
	holderWait = 3 * time.Second
)

var (
	errNotWebRTC   = errors.New("only a WebRTC call can be rejoined with an offer")
	errCannotAdopt = errors.New("the call's node is gone, and this one cannot take it on")
)

// Reoffer asks for a new line to a call.
type Reoffer struct {
	SDP string `json:"sdp" minLength:"1" doc:"The offer of a new peer connection, with the same codecs as the first."`
}

func (a *API) addRejoin() {
	register(a, huma.Operation{
		OperationID: "rejoin-call", Method: http.MethodPost, Path: "/v1/calls/{session_id}/rejoin",
		Summary: "Give a WebRTC call a new line", Security: keyOrTicket,
		Description: "If the call's node is gone, this one takes the call over. 409 if the call has ended; after a 503, try again.",
	}, func(ctx context.Context, in *struct {
		CallPath
		Body Reoffer
	}) (*struct{ Body Answer }, error) {
		sdp, err := a.rejoin(ctx, in.SessionID, in.Body)
		return &struct{ Body Answer }{Answer{in.SessionID, sdp}}, err
	})
}

func (a *API) rejoin(ctx context.Context, sessionID string, offer Reoffer) (sdp string, err error) {
	orphan, sdp, err := a.askOrInherit(ctx, command{SessionID: sessionID, Rejoin: &offer})
	if orphan == nil {
		return sdp, err
	}
	if orphan.Channel != channelWebRTC {
		return "", errNotWebRTC
	}
	leg, sdp, err := a.config.Media.Answer(ctx, offer.SDP)
	if err != nil {
		return "", err
	}
	if err = a.Adopt(ctx, orphan, leg); err != nil {
		leg.Close()
	}
	return sdp, err
}

// replaceLine answers an offer for a call that this node runs.
func (a *API) replaceLine(ctx context.Context, live *call.Call, offer string) (sdp string, err error) {
	// A call that is not being stored has no channel here.
	if channel := a.config.Store.Channel(live.ID()); channel != channelWebRTC && channel != "" {
		return "", errNotWebRTC
	}
	leg, sdp, err := a.config.Media.Answer(ctx, offer)
	if err != nil {
		return "", err
	}
	if err = live.Rejoin(leg); err != nil {
		leg.Close()
	}
	return sdp, err
}

// askOrInherit gives a command to the call's node. If that lets its lease run
// out instead of replying, it returns the call, which this node is fit to run.
func (a *API) askOrInherit(ctx context.Context, c command) (orphan *store.Orphan, sdp string, err error) {
	if live := a.find(c.SessionID); live != nil {
		sdp, err = a.apply(ctx, c, live)
		return nil, sdp, err
	}
	waiting, giveUp := context.WithTimeout(ctx, holderWait)
	defer giveUp()
	var replies <-chan relayed
	for {
		switch orphan, err = a.config.Store.Orphan(ctx, c.SessionID); {
		case err == nil:
			if err := a.config.Engine.AdmitResumption(orphan.State); err != nil {
				return nil, "", fmt.Errorf("%w: %s", errCannotAdopt, err.Error()) // another node may, whatever the cause
			}
			return orphan, "", nil
		case errors.Is(err, call.ErrEnded):
			return nil, "", err
		case !errors.Is(err, store.ErrHeld):
			return nil, "", fromRedis(err)
		case replies == nil:
			if replies, err = a.relay.ask(waiting, c); err != nil {
				return nil, "", err
			}
		}
		select {
		case reply := <-replies:
			return nil, reply.SDP, reply.err()
		case <-waiting.Done():
			return nil, "", errNoHolder
		case <-time.After(leasePoll):
		}
	}
}

// Stranded returns a call whose node is gone, which Adopt can take. It returns
// nil if that node answers, or the call is over.
func (a *API) Stranded(ctx context.Context, sessionID string) (*store.Orphan, error) {
	orphan, _, err := a.askOrInherit(ctx, command{SessionID: sessionID, Ping: true})
	if errors.Is(err, call.ErrEnded) || errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return orphan, err
}

// Adopt takes a call over, and goes on with it on a line. After an error the
// line is still the caller's to close.
func (a *API) Adopt(ctx context.Context, orphan *store.Orphan, leg call.Leg) error {
	// A client that leaves must not cut a takeover in half.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err := a.config.Store.Take(ctx, orphan); errors.Is(err, store.ErrHeld) {
		return err
	} else if err != nil {
		return fromRedis(err)
	}
	_, err := a.config.Engine.Resume(leg, call.Resumption{
		ID: orphan.SessionID, Node: a.config.Store.Node(), Journal: a.config.Journals.Open(orphan.SessionID, nil),
		Events: orphan.Events, State: orphan.State, Userdata: orphan.Userdata,
	})
	if err != nil {
		_ = a.config.Store.GiveUp(ctx, orphan) // failing that, the call ends as node_lost
		return fmt.Errorf("%w: %s", errCannotAdopt, err.Error())
	}
	return nil
}
