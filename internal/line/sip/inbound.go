package sip

import (
	"errors"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
)

const channel = "sip"

// ringAgain is how often 180 is repeated, so that proxies go on waiting.
const ringAgain = time.Minute

// takesCalls reports whether a request came to a port that was asked for.
func (e *Endpoint) takesCalls(in incoming) bool {
	return e.config.Listen != "" || e.config.TLSListen != "" && in.Transport() == overTLS
}

// answerPing tells a proxy whether to send calls here.
func (e *Endpoint) answerPing(in incoming) {
	if !e.takesCalls(in) || e.gate.user == "" && !e.gate.knows(sourceOf(in).Addr()) {
		in.respond(403, "Forbidden")
	} else if e.engine.Admit(call.Request{Channel: channel}) != nil {
		in.refuse(unavailable("no calls are being taken"))
	} else {
		in.respond(200, "OK", append(capabilities(), sip.NewHeader("Accept", sdpType))...)
	}
}

// takeCall reports whether a new INVITE got past the gate.
func (e *Endpoint) takeCall(in incoming) bool {
	refused, challenge := e.gate.check(in.Request, time.Now())
	if !e.takesCalls(in) {
		refused, challenge = &refusal{403, "Forbidden", "this port takes no calls"}, nil
	}
	if refused != nil {
		e.turnAway(in, refused, challenge...)
		return false
	}
	request := call.Request{Channel: channel, From: numberOf(in.From().Address), To: e.numberDialled(in), CallID: carrier.OneLine(in.CallID().Value()), Headers: claimsOf(in.Request)}
	if err := e.engine.Admit(request); err != nil {
		e.turnAway(in, refusalFor(err))
		return true
	}
	l := e.newLeg()
	if !e.spawn(func() { l.live(func() bool { return l.pickUp(in, request) }) }) {
		e.turnAway(in, refusalFor(call.ErrDraining))
	}
	return true
}

// numberDialled is in the request's URI, unless that only repeats our registration.
func (e *Endpoint) numberDialled(in incoming) string {
	number := numberOf(in.Recipient)
	if number == "" || e.trunk != nil && number == e.trunk.user {
		return numberOf(in.To().Address)
	}
	return number
}

func (e *Endpoint) turnAway(in incoming, refused *refusal, headers ...sip.Header) {
	if refused.code != 401 {
		e.refusals.Warn().Str("source", in.Source()).Int("status", refused.code).Str("cause", refused.cause).Msg("refused a SIP call")
	}
	in.refuse(refused, headers...)
}

func refusalFor(err error) *refusal {
	switch {
	case errors.Is(err, call.ErrFull):
		return &refusal{486, "Busy Here", "all lines are in use"}
	case errors.Is(err, call.ErrDraining):
		return unavailable("the server is stopping")
	}
	return &refusal{500, "Server Internal Error", "the call could not be started"}
}

// pickUp answers a new call, and reports whether there is then a dialog to end.
func (l *leg) pickUp(in incoming, request call.Request) (established bool) {
	e := l.endpoint
	offer, refused := sdpOf(in)
	if refused != nil {
		e.turnAway(in, refused, sip.NewHeader("Accept", sdpType))
		return false
	}
	if !l.timer.allows(in) {
		return false
	}
	d := e.newDialog(in.CallID().Value(), in.To().Address, in.From().Address, hop{transport: in.Transport(), addr: sourceOf(in)})
	d.establish(in.Request)
	if in.Recipient.IsEncrypted() {
		d.contact.Scheme = "sips"
	}
	if err := l.prepare(d, codecsFor(audio.PCMU)); err != nil {
		e.config.Log.Error().Err(err).Msg("no port for the audio of a SIP call")
		in.refuse(unavailable("no port is free for audio"))
		return false
	}
	l.offerNumber = in.CSeq().SeqNo
	description, refused := l.reply(offer, sourceOf(in).Addr())
	if refused != nil {
		e.turnAway(in, refused)
		return false
	}
	// With no offer the call's format is open until the ACK, so it cannot start while it rings.
	if offer != "" && !l.startRinging(in, request) {
		return false
	}
	if !l.confirm(in, description, offer == "") {
		return !errors.Is(in.tx.Err(), sip.ErrTransactionCanceled)
	}
	if offer == "" {
		if _, err := e.engine.Start(l, request); err != nil {
			l.Close()
		}
	}
	l.status.connect(true)
	return true
}

// ringingLeg is a call that has come in, as a call.RingingLeg.
type ringingLeg struct {
	*leg
	answer func()
}

func (r ringingLeg) Answer() { r.answer() }

// startRinging gives the engine the call, and reports whether the engine has
// answered it. If not, the INVITE has had its final response.
func (l *leg) startRinging(in incoming, request call.Request) (answered bool) {
	// sipgo answers a CANCEL, and sends the 487, by itself.
	if !in.tx.OnCancel(func(*sip.Request) { l.stop() }) {
		return false
	}
	answer := make(chan struct{})
	if _, err := l.endpoint.engine.Start(ringingLeg{l, sync.OnceFunc(func() { close(answer) })}, request); err != nil {
		l.endpoint.turnAway(in, refusalFor(err))
		return false
	}
	for l.open.Err() == nil {
		l.respondEarly(in, 180, "Ringing", &sip.ContactHeader{Address: l.dialog.contact})
		select {
		case <-answer:
			return true
		case <-time.After(ringAgain):
		case <-in.tx.Done():
			l.end(call.Lost)
		case <-l.open.Done():
		}
	}
	switch {
	case l.hasLeft():
		l.respondEarly(in, 487, "Request Terminated")
	case l.endpoint.open.Err() != nil || errors.Is(l.endpoint.engine.Admit(request), call.ErrDraining):
		l.respondEarly(in, 503, "Service Unavailable") // a proxy then tries another node
	default:
		l.respondEarly(in, 480, "Temporarily Unavailable")
	}
	return false
}

// respondEarly responds under the dialog's tag, unless the INVITE is over.
func (l *leg) respondEarly(in incoming, code int, reason string, headers ...sip.Header) {
	if in.tx.Err() == nil {
		response := in.response(code, reason, headers...)
		response.To().Params.Add("tag", l.dialog.localTag)
		_ = in.tx.Respond(response) // the far end repeats a request, or gives up
	}
}
