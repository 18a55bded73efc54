package sip

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
)

// sessionTimer is the state of RFC 4028, which we follow when the far end asks.
type sessionTimer struct {
	least     time.Duration // interval that we accept
	interval  time.Duration // 0 if there is no timer
	ours      bool          // the duty to refresh
	canUpdate bool          // the far end takes UPDATE
	due       time.Time     // of our refresh, or of giving up on theirs
}

func sessionExpires(message sip.Message) (interval time.Duration, refresher string) {
	number, params, _ := strings.Cut(strings.ReplaceAll(first(message, "Session-Expires", "x"), " ", ""), ";")
	_, refresher, _ = strings.Cut(params, "refresher=")
	refresher, _, _ = strings.Cut(refresher, ";")
	return seconds(number), refresher
}

func expiresHeader(interval time.Duration, refresher string) sip.Header {
	return sip.NewHeader("Session-Expires", fmt.Sprintf("%.0f;refresher=%s", interval.Seconds(), refresher))
}

// allows refuses a request whose interval is too short.
func (t *sessionTimer) allows(in incoming) bool {
	if interval, _ := sessionExpires(in); interval > 0 && interval < t.least && supportsTimer(in) {
		in.respond(422, "Session Interval Too Small", sip.NewHeader("Min-SE", fmt.Sprintf("%.0f", t.least.Seconds())))
		return false
	}
	return true
}

// grant restarts the timer as a request asks, and returns the headers that say so.
func (t *sessionTimer) grant(in incoming) []sip.Header {
	interval, refresher := sessionExpires(in)
	t.restart(in, interval, refresher == "uas" || !supportsTimer(in))
	switch {
	case interval == 0:
		return nil
	case !supportsTimer(in):
		return []sip.Header{expiresHeader(t.interval, "uas")}
	case t.ours:
		return []sip.Header{expiresHeader(t.interval, "uas"), sip.NewHeader("Require", "timer")}
	}
	return []sip.Header{expiresHeader(t.interval, "uac"), sip.NewHeader("Require", "timer")}
}

// follow restarts the timer as the 2xx to a request of ours says.
func (t *sessionTimer) follow(response *sip.Response) {
	interval, refresher := sessionExpires(response)
	t.restart(response, interval, refresher != "uas")
}

func (t *sessionTimer) restart(message sip.Message, interval time.Duration, ours bool) {
	if interval > 0 {
		interval = max(interval, t.least)
	}
	t.interval, t.ours = interval, ours
	t.canUpdate = t.canUpdate || slices.Contains(values(message, "Allow"), "update")
	t.due = time.Now().Add(interval - min(32*time.Second, interval/3))
	if ours {
		t.due = time.Now().Add(interval / 2)
	}
}

// keepSession refreshes the session, or ends it if the far end has failed to.
func (l *leg) keepSession(now time.Time) {
	switch t := &l.timer; {
	case t.interval == 0 || now.Before(t.due):
	case !t.ours:
		l.end(call.Lost)
	default:
		t.due = now.Add(t.interval / 8) // for another try, if this one is refused
		_ = l.refresh(t.canUpdate)
	}
}

// refresh sends UPDATE, or INVITE with our present offer.
func (l *leg) refresh(byUpdate bool) (err error) {
	var headers []sip.Header
	if l.timer.interval > 0 {
		headers = append(headers, expiresHeader(l.timer.interval, "uac"))
	}
	ctx, stop := context.WithTimeout(l.open, l.endpoint.config.LostAfter)
	defer stop()
	var response *sip.Response
	if d := l.dialog; byUpdate {
		response, err = d.do(ctx, d.request(sip.UPDATE, append(headers, capabilities()...)...))
	} else {
		response, err = d.invite(ctx, &invitation{offer: l.negotiation.offer(), headers: headers, wanted: ctx, patience: l.endpoint.config.LostAfter})
	}
	if !l.isThere(response, err) {
		return context.Cause(l.open)
	}
	if !response.IsSuccess() {
		return &StatusError{Code: response.StatusCode}
	}
	l.timer.follow(response)
	if !byUpdate {
		_ = l.takeAnswer(response) // if it is unusable, the old terms stand
	}
	return nil
}

// checkPulse asks a far end that has gone quiet whether it is still there: phones
// may send no audio in silence or on hold. It also keeps a connection from idling.
func (l *leg) checkPulse(now time.Time) {
	lostAfter, heard := l.endpoint.config.LostAfter, l.stream.lastHeard()
	quiet := min(now.Sub(heard), now.Sub(l.answered)) >= lostAfter*2/3
	idle := l.dialog.hop.transport != overUDP && now.Sub(l.answered) >= idleConnection/2
	if !quiet && !idle || l.open.Err() != nil {
		return
	}
	ctx, stop := context.WithTimeout(l.open, lostAfter/3)
	defer stop()
	response, err := l.dialog.do(ctx, l.dialog.request(sip.OPTIONS))
	if l.stream.lastHeard().After(heard) {
		l.answered = time.Now() // audio proves more than any response
	} else {
		l.isThere(response, err)
	}
}

// isThere judges what became of a request, and ends the call if nobody has it.
func (l *leg) isThere(response *sip.Response, err error) bool {
	if err == nil && response.StatusCode != 408 && response.StatusCode != 481 {
		l.answered = time.Now()
		return true
	}
	if l.open.Err() == nil {
		l.end(call.Lost)
	}
	return false
}
