package sip

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/emiago/sipgo/sip"
	"github.com/rs/zerolog"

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
		case 480: // with or without a 180, which it may overtake
			return call.Unanswered
		case 408, 487:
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

// HasTrunk reports whether a tel: address can be rung.
func (e *Endpoint) HasTrunk() bool { return len(e.trunks) > 0 }

func (l *leg) dial(order carrier.Order, codecs []media.Codec) {
	order.CallID = cmp.Or(order.CallID, rand.Text())
	log := l.endpoint.config.Log.With().Str("call_id", order.CallID).Logger()
	started := l.endpoint.spawn(func() {
		l.live(func() bool {
			established, err := l.ring(order, codecs, log)
			if err == nil || l.open.Err() != nil && !isDead(err) {
				return established
			}
			kind := outcome(err)
			if kind == call.Unreachable {
				log.Warn().Err(err).Msg("an outgoing SIP call failed")
			} else {
				log.Info().Err(err).Msg("an outgoing SIP call was not answered")
			}
			l.failure = err
			l.end(kind)
			return established
		})
	})
	if !started {
		l.end(call.Unreachable)
		close(l.done)
	}
}

// Reached reports whether the server that has an outgoing call has responded. If not,
// nobody has failed to answer it.
func (l *leg) Reached() bool { return l.reached.Load() }

// ring tries each way in turn, until one has a phone at its end (RFC 3263, 4.3). It
// reports whether there is a dialog to end, which there may be despite an error.
func (l *leg) ring(order carrier.Order, codecs []media.Codec, log zerolog.Logger) (established bool, err error) {
	e := l.endpoint
	to, headers, err := splitOrder(order)
	if err != nil {
		return false, err
	}
	for w, noWay := range e.waysTo(l.open, to) {
		if l.open.Err() != nil {
			return false, cmp.Or(err, l.open.Err())
		} else if err != nil {
			log.Warn().Err(err).Msg("trying the next address for an outgoing SIP call")
		}
		if err = noWay; err != nil {
			continue
		}
		if err := l.prepare(e.dialogBy(w, cmp.Or(order.CallerID, e.config.CallerID, order.From), order.CallID), codecs); err != nil {
			return false, err
		}
		i := &invitation{
			offer: l.negotiation.offer(), headers: headers, wanted: l.open, patience: e.config.patience, onHeard: func() { l.reached.Store(true) },
		}
		if w.isLast {
			i.patience *= 2
		}
		if established, err = l.tryWay(i); established || i.rang || !isServersFault(err) {
			break
		}
		l.reached.Store(false)
		if err = fmt.Errorf("%s: %w", w.hop.addr, err); isDead(err) {
			w.trunk.shun(w.hop)
		}
	}
	return established, err
}

// isDead leaves out a server that we stopped waiting for.
func isDead(err error) bool { return errors.Is(err, errDead) && !errors.Is(err, context.Canceled) }

// isServersFault reports whether another server might do better. A proxy passes on a 503 as 500.
func isServersFault(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return errors.Is(err, errDead) || ok && slices.Contains([]int{408, 500, 502, 503, 504}, status.Code)
}

func (l *leg) tryWay(i *invitation) (established bool, err error) {
	var response *sip.Response
	done := make(chan struct{})
	err = errors.New("the INVITE failed") // if it panics
	go func() {
		defer close(done)
		defer l.endpoint.survive()
		response, err = l.dialog.invite(l.endpoint.alive, i)
	}()
	updatedBy := l.serveEarly(done)
	if err != nil {
		return false, err
	}
	if !response.IsSuccess() {
		return false, &StatusError{response.StatusCode, i.rang}
	}
	l.timer.follow(response)
	if updatedBy == "" || updatedBy != l.dialog.remoteTag {
		if refused := l.takeAnswer(response); refused != nil {
			return true, refused
		}
	}
	l.status.connect(false)
	return true, nil
}

// serveEarly answers UPDATE until done, since a carrier may not go on before that
// (RFC 3311). It returns the tag of the last party to have made an offer.
func (l *leg) serveEarly(done <-chan struct{}) (updatedBy string) {
	for {
		select {
		case <-done:
			return updatedBy
		case in := <-l.requests:
			if in.Method != sip.UPDATE {
				if !l.post(func() { l.answer(in) }) {
					in.respond(500, "Server Internal Error", sip.NewHeader("Retry-After", "1"))
				}
				continue
			}
			offer, refused := sdpOf(in)
			description := ""
			if offer != "" {
				if description, refused = l.reply(offer, originOf(in.Request)); refused == nil {
					updatedBy = tagOf(in.From().Params)
				}
			}
			if refused != nil {
				in.refuse(refused)
			} else {
				_ = in.tx.Respond(l.success(in, description)) // the far end repeats a request, or gives up
			}
		}
	}
}
