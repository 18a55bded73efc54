package bench

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/sim/caller"
)

// errFull is a server's refusal of a call for want of room.
var errFull = errors.New("the server is full")

const sipUnavailable = 503

// line is the caller's end of a call, as [caller.Call] describes it.
type line interface {
	ID() string
	Play(speech []byte) <-chan time.Time
	Done() <-chan struct{}
	Err() error
	Close()
}

// dialer places a call, and gives the ear each packet that it receives.
type dialer func(ctx context.Context, e *ear) (line, error)

func webRTC(server endpoint) dialer {
	return func(ctx context.Context, e *ear) (line, error) {
		call, err := caller.Dial(ctx, caller.Config{Server: server.url, APIKey: server.key, Codec: e.codec, Repeats: true, OnFrame: e.hear})
		if problem, ok := errors.AsType[*caller.Problem](err); ok && problem.Status == http.StatusServiceUnavailable {
			return nil, errFull
		} else if err != nil {
			return nil, err
		}
		return call, nil
	}
}

// phone is a SIP call, which is told neither its session's ID nor why it ended.
type phone struct{ *sip.Caller }

func (phone) ID() string { return "" }
func (phone) Err() error { return errors.New("the SIP call ended") }

func overSIP(address string) dialer {
	return func(ctx context.Context, e *ear) (line, error) {
		call, err := sip.Call(ctx, sip.CallerConfig{To: "sip:bench@" + address, Codec: e.codec, OnFrame: e.hear})
		if refusal, ok := errors.AsType[*sip.StatusError](err); ok && refusal.Code == sipUnavailable {
			return nil, errFull
		} else if err != nil {
			return nil, err
		}
		return phone{call}, nil
	}
}
