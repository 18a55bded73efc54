package relay

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/callengine/callengine/call"
)

// WebRTC is the channel of the calls that an offer can rejoin.
const WebRTC = "webrtc"

// hangUpWait is how long a hang-up waits for call.ended. It is less than replyTimeout.
const hangUpWait = 1500 * time.Millisecond

// ErrNotWebRTC refuses a Reoffer for a call of another channel.
var ErrNotWebRTC = errors.New("only a WebRTC call can be rejoined with an offer")

// Command is something to do to a live call. It goes between nodes as JSON.
// Exactly one field after AsCaller is set.
type Command struct {
	SessionID string         `json:"session_id"`
	By        string         `json:"by,omitempty"`        // the name of the key that asks
	AsCaller  bool           `json:"as_caller,omitempty"` // a HangUp is the caller's own
	Message   *Turn          `json:"message,omitempty"`
	Handoff   *Handoff       `json:"handoff,omitempty"`
	Userdata  map[string]any `json:"userdata,omitzero"`
	HangUp    bool           `json:"hang_up,omitempty"`
	Rejoin    *Reoffer       `json:"rejoin,omitempty"`
	Listen    *Supervision   `json:"listen,omitempty"`
	Take      *Supervision   `json:"take,omitempty"`
	Ping      bool           `json:"ping,omitempty"`
}

// Turn is a caller's typed turn.
type Turn struct {
	Text string `json:"text" minLength:"1"`
}

// Handoff asks for the call to go to another agent.
type Handoff struct {
	Name        string `json:"name" minLength:"1" doc:"An agent of the team."`
	Context     string `json:"context,omitempty" doc:"transcript (the default), summary or none."`
	RecentTurns *int   `json:"recent_turns,omitempty" doc:"1 to 10 turns that cross word for word, under summary or none."`
	Summary     string `json:"summary,omitempty" doc:"The operator's note to the agent. Required under summary."`
}

// Reoffer asks for a new line to a call.
type Reoffer struct {
	SDP string `json:"sdp" minLength:"1" doc:"The offer of a new peer connection, with the same codecs as the first."`
}

// apply carries out a command. Only one with an offer has an answer.
func (r *Relay) apply(ctx context.Context, c Command, live *call.Call) (sdp string, err error) {
	switch {
	case c.Rejoin != nil:
		return r.replaceLine(ctx, live, c.Rejoin.SDP)
	case c.Listen != nil || c.Take != nil:
		return r.supervise(ctx, c, live)
	}
	return "", c.steer(ctx, live)
}

func (c Command) steer(ctx context.Context, live *call.Call) error {
	operator := live.By(c.By)
	switch {
	case c.Ping:
		return nil
	case c.Message != nil:
		return operator.Say(c.Message.Text)
	case c.Handoff != nil:
		h := c.Handoff
		return operator.Handoff(call.HandoffRequest{Name: h.Name, Context: h.Context, RecentTurns: h.RecentTurns, Summary: h.Summary})
	case c.Userdata != nil:
		return operator.PatchUserdata(ctx, c.Userdata)
	case c.HangUp:
		if c.AsCaller {
			operator.HangUpAsCaller()
		} else {
			operator.HangUp()
		}
		select {
		case <-live.Done():
		case <-time.After(hangUpWait): // the line is closed, and the call waits for a tool
		case <-ctx.Done():
		}
		return nil
	}
	return Refusal{http.StatusNotImplemented, "the node that holds the call is too old for this request"}
}

// replaceLine answers an offer for a call that this node runs.
func (r *Relay) replaceLine(ctx context.Context, live *call.Call, offer string) (sdp string, err error) {
	// A call that is not being stored has no channel here.
	if channel := r.config.Store.Channel(live.ID()); channel != WebRTC && channel != "" {
		return "", ErrNotWebRTC
	}
	leg, sdp, err := r.config.Media.Answer(ctx, offer)
	if err != nil {
		return "", err
	}
	if err = live.Rejoin(leg); err != nil {
		leg.Close()
	}
	return sdp, err
}
