package sip

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

// take is given each request within the call, on the request's own goroutine. It
// answers those that must not wait for whatever the call's goroutine is doing.
func (l *leg) take(in incoming) {
	switch {
	case l == nil:
		in.respond(481, "Call/Transaction Does Not Exist")
	case in.Method == sip.BYE:
		in.respond(200, "OK")
		l.leave()
		l.stop()
	case in.Method == sip.OPTIONS:
		in.respond(200, "OK", capabilities()...)
	case in.Method == sip.PRACK:
		l.takePrack(in)
	case in.Method == sip.INFO:
		if digit, ok := digitIn(in); ok {
			l.status.press(digit, inINFO) // before the response, which lets the next key come
		}
		in.respond(200, "OK")
	case in.Method != sip.INVITE && in.Method != sip.UPDATE && in.Method != sip.NOTIFY:
		in.respond(405, "Method Not Allowed", capabilities()...)
	case l.open.Err() != nil:
		in.respond(481, "Call/Transaction Does Not Exist")
	default:
		select {
		case l.requests <- in:
		default:
			in.respond(500, "Server Internal Error", sip.NewHeader("Retry-After", "1"))
		}
	}
}

func (l *leg) takeAck(ack *sip.Request) {
	if l == nil {
		return
	}
	select {
	case l.acks <- ack:
	default: // all repeats; confirm makes room when it needs one
	}
}

// digitIn reads the key in an INFO, which phones give as itself or by its code.
func digitIn(message sip.Message) (digit byte, ok bool) {
	text := strings.ToUpper(string(message.Body()))
	switch kind, _ := contentType(message); kind {
	case "application/dtmf":
	case "application/dtmf-relay":
		_, text, _ = strings.Cut(text, "SIGNAL")
		text, _, _ = strings.Cut(strings.TrimLeft(text, "= \t"), "\n")
	default:
		return 0, false
	}
	text = strings.TrimSpace(text)
	if code, err := strconv.ParseUint(text, 10, 4); err == nil {
		return media.Keys[code], true
	}
	if len(text) == 1 && strings.Contains(media.Keys, text) {
		return text[0], true
	}
	return 0, false
}

// answer serves an INVITE, UPDATE or NOTIFY within the call.
func (l *leg) answer(in incoming) {
	l.answered = time.Now()
	if in.Method == sip.NOTIFY {
		l.takeNotice(in)
		return
	}
	if in.CSeq().SeqNo < l.offerNumber {
		in.refuse(&refusal{500, "Server Internal Error", "the request is out of order"})
		return
	}
	l.offerNumber = in.CSeq().SeqNo
	if in.tx.Err() != nil || !l.timer.allows(in) {
		return
	}
	offer, refused := sdpOf(in)
	description := ""
	if refused == nil && (offer != "" || in.IsInvite()) {
		description, refused = l.reply(offer, originOf(in.Request))
	}
	if refused != nil {
		in.refuse(refused)
		return
	}
	l.dialog.retarget(in.Request)
	if in.IsInvite() {
		l.confirm(in, description, offer == "")
	} else {
		_ = in.tx.Respond(l.success(in, description)) // the far end repeats a request, or gives up
	}
}

// reply answers an offer and puts it into force. With no offer, it makes one.
func (l *leg) reply(offer string, from origin) (string, *refusal) {
	if offer == "" {
		return l.negotiation.offer(), nil
	}
	answer, agreed, refused := l.negotiation.answer(offer)
	if refused == nil {
		l.apply(agreed, from)
	}
	return answer, refused
}

// takeAnswer puts into force the answer to our offer.
func (l *leg) takeAnswer(message sip.Message) *refusal {
	answer, _ := sdpOf(message)
	agreed, refused := l.negotiation.accept(answer)
	if refused == nil {
		l.apply(agreed, originOf(message))
	}
	return refused
}

func (l *leg) apply(agreed terms, from origin) {
	l.stream.apply(agreed, from)
	l.status.hold(agreed.held)
}

func (l *leg) success(in incoming, description string) *sip.Response {
	response := in.response(200, "OK", append(capabilities(), l.timer.grant(in)...)...)
	response.To().Params.Add("tag", l.dialog.localTag)
	response.AppendHeader(&sip.ContactHeader{Address: l.dialog.contact})
	setBody(response, sdpType, description)
	return response
}

// confirm accepts an INVITE, and repeats that until the ACK, which holds the answer
// if the description is an offer. It does so even once the call is closed, since
// BYE may not come sooner. If it returns false, the call is over.
func (l *leg) confirm(in incoming, description string, isOffer bool) bool {
	for len(l.acks) > 0 {
		<-l.acks
	}
	response, isFirst := l.success(in, description), tagOf(in.To().Params) == ""
	giveUp := time.After(l.endpoint.config.LostAfter)
	repeat, wait := time.After(0), sip.T1
	for {
		var ack *sip.Request
		select {
		case <-repeat:
			if in.tx.Err() == nil { // after a CANCEL, sipgo would repeat this in place of its 487
				_ = in.tx.Respond(response) // without an ACK it ends the same way
			}
			repeat, wait = time.After(wait), min(2*wait, sip.T2)
			if errors.Is(in.tx.Err(), sip.ErrTransactionCanceled) {
				if isFirst {
					l.stop()
				}
				return !isFirst
			}
			continue
		case ack = <-l.acks:
		case ack = <-in.tx.Acks(): // from a phone that uses the INVITE's branch again
		case <-giveUp:
			l.end(call.Lost)
			return false
		case <-l.gone:
			return false
		case <-l.endpoint.alive.Done():
			return false
		}
		if ack.CSeq().SeqNo != in.CSeq().SeqNo {
			continue
		}
		if isOffer {
			if refused := l.takeAnswer(ack); refused != nil && isFirst {
				l.endpoint.refusals.Warn().Str("source", in.Source()).Str("cause", refused.cause).Msg("refused a SIP call")
				l.end(call.Lost)
				return false
			}
		}
		return true
	}
}
