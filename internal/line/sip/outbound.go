package sip

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/media"
)

// StatusError is a final SIP status that is not a success.
type StatusError struct {
	Code int
	rang bool // so a timeout is the person's, and not the network's
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the far end answered with SIP status %d", e.Code)
}

// outcome is the signal for a call or a transfer that failed.
func outcome(err error) call.SignalKind {
	if status, ok := errors.AsType[*StatusError](err); ok {
		switch status.Code {
		case 486, 600:
			return call.Busy
		case 408, 480, 487:
			if status.rang {
				return call.Unanswered
			}
		case 603, 607, 608:
			return call.Declined
		}
	}
	return call.Unreachable
}

// Dial rings an address: through the trunk if there is one, and otherwise, unless
// it is a tel: address, directly.
func (e *Endpoint) Dial(to, from string, format audio.Format) call.Leg {
	return e.DialOrder(carrier.Order{To: to, From: from}, format)
}

// DialOrder is Dial with all that can be said about a call.
func (e *Endpoint) DialOrder(order carrier.Order, format audio.Format) call.Leg {
	l := e.newLeg()
	l.stream.format = format
	l.dial(order, codecsFor(format))
	return l
}

func (l *leg) dial(order carrier.Order, codecs []media.Codec) {
	started := l.endpoint.spawn(func() {
		l.live(func() bool {
			established, err := l.ring(order, codecs)
			if err != nil && l.open.Err() == nil {
				l.endpoint.config.Log.Warn().Err(err).Msg("an outgoing SIP call failed")
				l.failure = err
				l.end(outcome(err))
			}
			return established
		})
	})
	if !started {
		l.end(call.Unreachable)
		close(l.done)
	}
}

// ring reports whether there is a dialog to end, which there may be despite an error.
func (l *leg) ring(order carrier.Order, codecs []media.Codec) (established bool, err error) {
	to, headers, err := splitOrder(order)
	if err != nil {
		return false, err
	}
	d, err := l.route(to, cmp.Or(order.CallerID, l.endpoint.config.CallerID, order.From), cmp.Or(order.CallID, rand.Text()))
	if err != nil {
		return false, err
	}
	if err := l.prepare(d, codecs); err != nil {
		return false, err
	}
	response, err := d.invite(l.endpoint.alive, l.open, l.negotiation.offer(), headers...)
	if err != nil {
		return false, err
	}
	if !response.IsSuccess() {
		return false, &StatusError{response.StatusCode, d.rang}
	}
	l.timer.follow(response)
	if refused := l.takeAnswer(response); refused != nil {
		return true, refused
	}
	l.status.connect(false)
	return true, nil
}

// route makes the dialog for an outgoing call.
func (l *leg) route(to, from, callID string) (*dialog, error) {
	e := l.endpoint
	number, isNumber := telNumber(to)
	target, err := parseURI(to)
	switch {
	case isNumber && e.trunk == nil:
		return nil, errors.New("a tel: address needs --sip-trunk")
	case isNumber:
		target = e.trunk.address(number)
	case err != nil:
		return nil, err
	case e.trunk != nil && transportOf(target) == overTLS && transportOf(e.trunk.uri) != overTLS:
		return nil, errors.New("the address asks for TLS, which the trunk does not use")
	}
	target.Password, target.Headers = "", nil

	if e.trunk == nil {
		next, err := resolve(l.open, target)
		if err != nil {
			return nil, err
		}
		local := sip.Uri{Scheme: "sip", User: escapeUser(cmp.Or(from, "anonymous")), Host: e.sockets.advertised(next).Addr().String()}
		return e.newDialog(callID, local, target, next), nil
	}
	next, err := e.trunk.resolve(l.open)
	if err != nil {
		return nil, err
	}
	d := e.newDialog(callID, e.trunk.address(cmp.Or(from, e.trunk.user, "anonymous")), target, next)
	if target.Host != e.trunk.uri.Host || target.Port != e.trunk.uri.Port {
		proxy := e.trunk.uri.Clone()
		proxy.UriParams.Add("lr", "")
		d.routes = []sip.Uri{*proxy}
	}
	return d, nil
}
