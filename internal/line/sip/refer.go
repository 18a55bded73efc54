package sip

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
)

// referTimeout is how long the far end may go without saying how a transfer is going.
const referTimeout = 2 * time.Minute

// referral is what is known of a call's REFERs (RFC 3515).
type referral struct {
	giveUp  <-chan time.Time // on the one in progress; nil if none is
	number  uint32           // the CSeq of the latest
	taken   bool             // the far end has accepted the latest
	earlier []uint32         // the CSeqs of those that it accepted before
}

// Refer asks the far end to call an address in our place.
func (l *leg) Refer(to string) { l.ReferOrder(carrier.Order{To: to}) }

// ReferOrder is Refer with headers.
func (l *leg) ReferOrder(order carrier.Order) {
	if !l.post(func() { l.refer(order) }) {
		l.status.tell(call.Unreachable)
	}
}

func (l *leg) refer(order carrier.Order) {
	d, r, log := l.dialog, &l.referral, l.endpoint.config.Log
	headers, err := referHeaders(order)
	if err != nil {
		log.Warn().Err(err).Msg("a SIP call could not be transferred")
		l.status.tell(call.Unreachable)
		return
	}
	if r.taken {
		r.earlier = append(r.earlier, r.number)
	}
	r.giveUp, r.taken = time.After(referTimeout), false
	ctx, stop := context.WithTimeout(l.open, l.endpoint.config.LostAfter/2)
	defer stop()
	response, err := d.do(ctx, d.request(sip.REFER, append(headers, sip.NewHeader("Referred-By", "<"+d.local.String()+">"))...))
	r.number = d.number.Load()
	switch {
	case l.open.Err() != nil:
	case err != nil && len(l.requests) > 0: // the response was lost, and a NOTIFY may not have been
	case err != nil:
		log.Warn().Err(err).Msg("the far end did not answer a request to transfer a SIP call")
		l.settleReferral(call.ReferRefused)
	case !response.IsSuccess():
		log.Warn().Int("status", response.StatusCode).Msg("the far end refused to transfer a SIP call")
		l.settleReferral(call.ReferRefused)
	default:
		r.taken = true
	}
}

// referHeaders puts an order's headers in two places. Phones copy those inside
// Refer-To to their INVITE, and carriers those of the REFER itself.
func referHeaders(order carrier.Order) ([]sip.Header, error) {
	to, headers, err := splitOrder(order)
	if err != nil {
		return nil, err
	}
	if number, ok := telNumber(to); ok {
		to = "tel:" + strings.ReplaceAll(number, "#", "%23") // which can hold no headers
	} else if _, err = parseURI(to); err != nil {
		return nil, err
	} else {
		to += asQuery(headers)
	}
	return append(headers, sip.NewHeader("Refer-To", "<"+to+">")), nil
}

// takeNotice reads how the far end's own call is going.
func (l *leg) takeNotice(in incoming) {
	event, id, _ := strings.Cut(strings.ReplaceAll(first(in, "Event", "o"), " ", ""), ";id=")
	if !strings.HasPrefix(event, "refer") {
		in.respond(489, "Bad Event")
		return
	}
	in.respond(200, "OK")
	code := 0
	if fields := strings.Fields(string(in.Body())); len(fields) > 1 {
		code, _ = strconv.Atoi(fields[1])
	}
	number, _ := strconv.ParseUint(id, 10, 32)
	switch r := &l.referral; {
	case r.number == 0:
	case code/100 == 2: // however late, the caller has gone
		l.settleReferral(call.Referred)
	case r.giveUp == nil || slices.Contains(r.earlier, uint32(number)):
	case slices.Contains([]int{403, 405, 416, 500, 501}, code): // it took the request, and then may not or cannot ring that address
		l.settleReferral(call.ReferRefused)
	case code >= 300:
		l.settleReferral(outcome(&StatusError{code, true}))
	case strings.HasPrefix(first(in, "Subscription-State"), "terminated"):
		l.settleReferral(call.Unreachable)
	default:
		r.giveUp, r.taken = time.After(referTimeout), true
	}
}

func (l *leg) settleReferral(kind call.SignalKind) {
	l.referral.giveUp = nil
	if kind == call.Referred {
		l.end(kind)
	} else {
		l.status.tell(kind)
	}
}
