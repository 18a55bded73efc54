package twilio

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/callengine/callengine/call"
)

// Calls is what the nodes know together of Twilio's calls.
type Calls interface {
	Remember(ctx context.Context, callSID, sessionID string) error
	// Stranded returns nil unless the call's node is gone and this one can take
	// it on. After an error, it is worth asking again, here or on another node.
	Stranded(ctx context.Context, callSID string) (Adopt, error)
}

// Adopt goes on with a call on a new line.
type Adopt func(context.Context, call.Leg) error

// rejoin answers the Redirect that Twilio follows whenever a stream has ended.
// Asking again cannot go on for long: a call that nobody takes ends as node_lost.
func (h *Handler) rejoin(w http.ResponseWriter, r *http.Request) {
	if !h.readWebhook(w, r) {
		return
	}
	switch adopt, err := h.stranded(r.Context(), r.PostForm.Get("CallSid")); {
	case err != nil:
		h.config.Log.Warn().Err(err).Msg("a Twilio caller waits to rejoin")
		writeTwiML(w, twiML{Pause: &struct{}{}, Redirect: h.redirect(r)})
	case adopt == nil:
		writeTwiML(w, twiML{Hangup: &struct{}{}})
	default:
		writeTwiML(w, h.connect(r, parties{rejoining: true}))
	}
}

func (h *Handler) stranded(ctx context.Context, callSID string) (Adopt, error) {
	if h.config.Calls == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return h.config.Calls.Stranded(ctx, callSID)
}

// resume asks again, since the stream may have reached another node than its webhook.
func (h *Handler) resume(l *leg, callSID string) error {
	adopt, err := h.stranded(h.closing, callSID)
	if err != nil {
		return err
	}
	if adopt == nil {
		return errors.New("its call has ended, or is running already")
	}
	return adopt(h.closing, l)
}

// remember keeps trying while the stream lasts, since calls also start in an outage.
func (h *Handler) remember(l *leg, callSID, sessionID string) {
	for h.config.Calls.Remember(l.open, callSID, sessionID) != nil {
		select {
		case <-l.open.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
