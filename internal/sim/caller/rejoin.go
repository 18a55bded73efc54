package caller

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/internal/line/rtc"
)

const (
	deadAfter     = 1500 * time.Millisecond // the engine sends a packet every 20 ms, silence too
	rejoinAttempt = 5 * time.Second         // a request can land on a node that hangs
	rejoinPause   = 200 * time.Millisecond
	rejoinWithin  = 20 * time.Second // by then the engine has ended the call
)

// dialer makes a call's connections, the first and those that rejoin it.
type dialer struct {
	config  Config
	server  *url.URL
	packets atomic.Int64 // received on all of them
	hearing sync.Mutex   // two connections overlap while a call rejoins
}

// open posts an offer to a route, and returns once audio flows.
func (d *dialer) open(ctx context.Context, route string, request callRequest) (client *rtc.Client, sessionID string, err error) {
	client, request.SDP, err = rtc.Offer(ctx, rtc.ClientConfig{
		Codec: d.config.Codec, Loopback: onLoopback(d.server), Repeats: d.config.Repeats, Receive: d.newEar(),
	})
	if err != nil {
		return nil, "", err
	}
	reply, err := postOffer(ctx, d.server.JoinPath(route), d.config.APIKey, request)
	if err == nil {
		err = connect(ctx, client, reply.SDP)
	}
	if err != nil {
		client.Vanish() // a goodbye would end a call that another try can still rejoin
		return nil, "", err
	}
	return client, reply.SessionID, nil
}

func (d *dialer) newEar() func(*rtp.Packet) {
	if d.config.OnFrame == nil {
		return func(*rtp.Packet) { d.packets.Add(1) }
	}
	decoder := d.config.Codec.NewDecoder()
	var frame []byte
	return func(p *rtp.Packet) {
		at := time.Now()
		d.packets.Add(1)
		if frame = decoder.Decode(frame[:0], p.Payload); len(frame) > 0 {
			d.hearing.Lock()
			defer d.hearing.Unlock()
			d.config.OnFrame(at, &p.Header, frame)
		}
	}
}

// rejoin returns a new connection, or none if the old one comes back first.
func (d *dialer) rejoin(ctx context.Context, sessionID string) (*rtc.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, rejoinWithin)
	defer cancel()
	for packets := d.packets.Load(); ctx.Err() == nil; {
		attempt, cancel := context.WithTimeout(ctx, rejoinAttempt)
		client, _, err := d.open(attempt, "v1/calls/"+url.PathEscape(sessionID)+"/rejoin", callRequest{})
		cancel()
		if err == nil || d.packets.Load() != packets {
			return client, nil
		}
		if problem, ok := errors.AsType[*Problem](err); ok && problem.Status < http.StatusInternalServerError {
			break
		}
		select {
		case <-time.After(rejoinPause):
		case <-ctx.Done():
		}
	}
	return nil, ErrLost
}
