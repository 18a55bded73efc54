package sip

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"
)

const (
	// reliable is the extension by which provisional responses are acknowledged (RFC 3262).
	reliable = "100rel"
	// maxForks bounds the early dialogs of one INVITE that are kept track of.
	maxForks = 32
)

func requiresReliable(message sip.Message) bool {
	return slices.Contains(values(message, "Require"), reliable)
}

// sendReliably repeats a provisional response until its PRACK, which answers the
// offer if there is one, or until the call is over.
func (l *leg) sendReliably(in incoming, response *sip.Response, number uint32, offer string) *refusal {
	response.AppendHeader(sip.NewHeader("Require", reliable))
	response.AppendHeader(sip.NewHeader("RSeq", fmt.Sprint(number)))
	setBody(response, sdpType, offer)
	l.awaited.Store(new(fmt.Sprintf("%d %d invite", number, in.CSeq().SeqNo)))
	giveUp := time.After(l.endpoint.config.LostAfter)
	repeat, wait := time.After(0), sip.T1
	for {
		select {
		case <-repeat:
			in.sendEarly(response)
			repeat, wait = time.After(wait), 2*wait
		case prack := <-l.acks:
			if prack.Method == sip.PRACK && offer != "" {
				return l.takeAnswer(prack)
			} else if prack.Method == sip.PRACK {
				return nil
			}
		case <-giveUp:
			return &refusal{504, "Server Time-out", "no PRACK came"}
		case <-l.open.Done():
			return nil
		}
	}
}

func (l *leg) takePrack(in incoming) {
	awaited := l.awaited.Load()
	if awaited == nil || *awaited != strings.Join(strings.Fields(first(in, "RAck")), " ") || !l.awaited.CompareAndSwap(awaited, nil) {
		in.respond(481, "Call/Transaction Does Not Exist")
		return
	}
	in.respond(200, "OK")
	l.takeAck(in.Request)
}

// earlyDialogs are what the provisional responses to an INVITE have said, by their tags.
type earlyDialogs map[string]earlyDialog

type earlyDialog struct {
	number uint64 // the last RSeq
	answer string
}

// take notes a provisional response, and acknowledges it if it asks for that.
func (all earlyDialogs) take(ctx context.Context, d *dialog, response *sip.Response) {
	tag := tagOf(response.To().Params)
	early, known := all[tag]
	if !known && len(all) == maxForks {
		return
	}
	if number, err := strconv.ParseUint(first(response, "RSeq"), 10, 32); err == nil && tag != "" && requiresReliable(response) {
		if early.number != 0 && number != early.number+1 {
			return // a repeat, or ahead of one that will come again
		}
		early.number = number
		fork := *d
		if fork.remoteTag == "" {
			fork.establish(response)
		}
		prack := fork.request(sip.PRACK, sip.NewHeader("RAck", fmt.Sprintf("%d %d INVITE", number, response.CSeq().SeqNo)))
		go func() { _, _ = fork.do(ctx, prack) }() // if it fails, so does the INVITE
	}
	if answer, _ := sdpOf(response); answer != "" {
		early.answer = answer
	}
	all[tag] = early
}

// complete gives a 2xx the answer that came before it, as some give theirs only once.
func (all earlyDialogs) complete(response *sip.Response) *sip.Response {
	if len(response.Body()) > 0 {
		return response
	}
	response = response.Clone()
	setBody(response, sdpType, all[tagOf(response.To().Params)].answer)
	return response
}
