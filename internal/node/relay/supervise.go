package relay

import (
	"cmp"
	"context"

	"github.com/callengine/callengine/call"
)

// Supervision asks for a supervisor's line to a call.
type Supervision struct {
	SDP string `json:"sdp" minLength:"1" doc:"A WebRTC offer with an audio track in Opus, PCMU or PCMA, whatever the caller's line is. To listen, it may be recvonly."`
}

// supervise answers a supervisor's offer for a call that this node runs.
func (r *Relay) supervise(ctx context.Context, c Command, live *call.Call) (sdp string, err error) {
	answer, join := r.config.Media.Answer, live.By(c.By).Listen
	if c.Take != nil {
		answer, join = r.config.Media.AnswerSpeaker, live.By(c.By).Take
	}
	leg, sdp, err := answer(ctx, cmp.Or(c.Take, c.Listen).SDP)
	if err != nil {
		return "", err
	}
	// A WebRTC leg may be closed from any goroutine, and then signals that it has hung up.
	line := keyedLeg{leg, r.config.Keys.OnNameRevoked(c.By, leg.Close)}
	if err = join(line); err != nil {
		line.Close()
	}
	return sdp, err
}

// keyedLeg is a line that ends if its key is revoked.
type keyedLeg struct {
	call.Leg
	forgetKey func()
}

func (l keyedLeg) Close() {
	l.forgetKey()
	l.Leg.Close()
}
