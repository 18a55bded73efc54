package sip

import (
	"errors"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

const channel = "sip"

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
	request := call.Request{Channel: channel, From: numberOf(in.From().Address), To: e.numberDialled(in)}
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
	// The model is dialled while the answer travels. An offer of ours leaves the
	// format open until the ACK.
	if refused == nil && offer != "" && in.tx.Err() == nil {
		if _, err := e.engine.Start(l, request); err != nil {
			refused = refusalFor(err)
		}
	}
	if refused != nil {
		e.turnAway(in, refused)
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
	l.status.connect()
	return true
}
