package sip

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
)

// referTimeout is how long the far end may take to say how a transfer went.
const referTimeout = 2 * time.Minute

// Refer asks the far end to call an address in our place (RFC 3515).
func (l *leg) Refer(to string) {
	if !l.post(func() { l.refer(strings.TrimSpace(to)) }) {
		l.status.tell(call.Unreachable)
	}
}

func (l *leg) refer(to string) {
	l.referral = time.After(referTimeout)
	if number, ok := telNumber(to); ok {
		to = "tel:" + strings.ReplaceAll(number, "#", "%23")
	} else if _, err := parseURI(to); err != nil {
		l.settleReferral(call.Unreachable)
		return
	}
	ctx, stop := context.WithTimeout(l.open, l.endpoint.config.LostAfter/2)
	defer stop()
	d := l.dialog
	response, err := d.do(ctx, d.request(sip.REFER, sip.NewHeader("Refer-To", "<"+to+">"), sip.NewHeader("Referred-By", "<"+d.local.String()+">")))
	switch {
	case l.open.Err() != nil:
	case err != nil:
		l.settleReferral(call.Unreachable)
	case !response.IsSuccess():
		l.endpoint.config.Log.Warn().Int("status", response.StatusCode).Msg("the far end refused to transfer a SIP call")
		l.settleReferral(outcome(&StatusError{response.StatusCode}))
	}
}

// takeNotice reads how the far end's own call is going.
func (l *leg) takeNotice(in incoming) {
	if !strings.HasPrefix(first(in, "Event", "o"), "refer") {
		in.respond(489, "Bad Event")
		return
	}
	in.respond(200, "OK")
	code := 0
	if fields := strings.Fields(string(in.Body())); len(fields) > 1 {
		code, _ = strconv.Atoi(fields[1])
	}
	switch {
	case l.referral == nil:
	case code >= 300:
		l.settleReferral(outcome(&StatusError{code}))
	case code >= 200:
		l.settleReferral(call.Referred)
	case strings.HasPrefix(first(in, "Subscription-State"), "terminated"):
		l.settleReferral(call.Unreachable)
	}
}

func (l *leg) settleReferral(kind call.SignalKind) {
	l.referral = nil
	if kind == call.Referred {
		l.end(kind)
	} else {
		l.status.tell(kind)
	}
}
