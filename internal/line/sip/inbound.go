package sip

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/media"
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
	release := e.claim(inviteID{in.CallID().Value(), tagOf(in.From().Params), in.CSeq().SeqNo})
	if release == nil {
		in.refuse(&refusal{482, "Loop Detected", "this call has come by another way already"})
		return true
	}
	err := e.engine.Admit(request)
	if err == nil && !e.spawn(func() {
		defer release()
		l := e.newLeg()
		l.live(func() bool { return l.pickUp(in, request) })
	}) {
		err = call.ErrDraining
	}
	if err != nil {
		release()
		e.turnAway(in, refusalFor(err))
	}
	return true
}

// inviteID is what the forks of one INVITE have in common (RFC 3261, 8.2.2.2).
type inviteID struct {
	callID, fromTag string
	number          uint32
}

// claim returns nil if another fork has the call.
func (e *Endpoint) claim(id inviteID) (release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.invites[id] {
		return nil
	}
	e.invites[id] = true
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.invites, id)
	}
}

// numberDialled is in the request's URI, unless that only repeats our registration.
func (e *Endpoint) numberDialled(in incoming) string {
	number := numberOf(in.Recipient)
	if number == "" || e.trunks.haveUser(number) {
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
		return unavailable("all lines are in use") // unlike 486, it sends a proxy on to another node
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
	d := e.newDialog(in.CallID().Value(), in.To().Address, in.From().Address, e.sockets.hopOf(in))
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
	description, refused := l.reply(offer, originOf(in.Request))
	if refused != nil {
		e.turnAway(in, refused)
		return false
	}
	// With no offer the codec is open until the caller answers ours, which is too late to
	// choose the call's format by. If it is not the first that we offer, it is converted.
	earlyOffer := ""
	if offer == "" {
		l.stream.fix(media.PCMU)
		if requiresReliable(in) {
			earlyOffer, description = description, ""
		}
	}
	if !l.startRinging(in, request, earlyOffer) {
		return false
	}
	if !l.confirm(in, description, offer == "" && earlyOffer == "") {
		return !errors.Is(in.tx.Err(), sip.ErrTransactionCanceled)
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
func (l *leg) startRinging(in incoming, request call.Request, offer string) (answered bool) {
	// sipgo answers a CANCEL, and sends the 487, by itself.
	if !in.tx.OnCancel(func(*sip.Request) { l.stop() }) {
		return false
	}
	answer := make(chan struct{})
	if _, err := l.endpoint.engine.Start(ringingLeg{l, sync.OnceFunc(func() { close(answer) })}, request); err != nil {
		l.endpoint.turnAway(in, refusalFor(err))
		return false
	}
	for number := 1 + rand.Uint32N(1<<30); l.open.Err() == nil; number, offer = number+1, "" {
		ringing := l.early(in, 180, "Ringing", &sip.ContactHeader{Address: l.dialog.contact})
		if !requiresReliable(in) {
			in.sendEarly(ringing)
		} else if refused := l.sendReliably(in, ringing, number, offer); refused != nil {
			l.end(call.Lost)
			in.sendEarly(l.early(in, refused.code, refused.reason))
			return false
		} else if l.open.Err() != nil {
			break
		}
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
		in.sendEarly(l.early(in, 487, "Request Terminated"))
	case l.endpoint.open.Err() != nil || errors.Is(l.endpoint.engine.Admit(request), call.ErrDraining):
		in.sendEarly(l.early(in, 503, "Service Unavailable")) // a proxy then tries another node
	default:
		in.sendEarly(l.early(in, 480, "Temporarily Unavailable"))
	}
	return false
}

// early makes a response to the first INVITE, under the dialog's tag.
func (l *leg) early(in incoming, code int, reason string, headers ...sip.Header) *sip.Response {
	response := in.response(code, reason, headers...)
	response.To().Params.Add("tag", l.dialog.localTag)
	return response
}

// sendEarly responds, unless the INVITE is over.
func (in incoming) sendEarly(response *sip.Response) {
	if in.tx.Err() == nil {
		_ = in.tx.Respond(response) // the far end repeats a request, or gives up
	}
}
