package sip

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/emiago/sipgo/sip"
)

const (
	registrationLife = 2 * time.Minute // asked for; renewing at half also keeps NAT open
	firstRetry       = time.Second
	longestRetry     = time.Minute
)

// registration tells the trunk where to send calls.
type registration struct {
	endpoint *Endpoint
	trunk    *trunk
	dialog   *dialog // nil until the trunk has been found
	life     time.Duration
	bound    bool
}

// keep renews the registration until the endpoint closes, and then removes it.
func (r *registration) keep() {
	e, retry := r.endpoint, firstRetry
	for e.open.Err() == nil {
		granted, err := r.register(e.open, r.life)
		wait := max(granted/2, firstRetry)
		switch {
		case e.open.Err() != nil:
		case err != nil:
			e.config.Log.Warn().Err(err).Str("trunk", r.trunk.uri.Host).Stringer("retry", retry).Msg("not registered with the SIP trunk")
			wait, retry, r.bound = retry, min(2*retry, longestRetry), false
		case !r.bound:
			e.config.Log.Info().Str("trunk", r.trunk.uri.Host).Msg("registered with the SIP trunk")
			retry, r.bound = firstRetry, true
		}
		select {
		case <-time.After(min(wait, idleConnection/2)):
		case <-e.open.Done():
		}
	}
	if r.bound {
		_, _ = r.register(e.alive, 0) // otherwise it runs out
	}
}

func (r *registration) register(ctx context.Context, life time.Duration) (granted time.Duration, err error) {
	response, err := r.send(ctx, life)
	if err != nil {
		return 0, err
	}
	d := r.dialog
	if least := seconds(first(response, "Min-Expires")); response.StatusCode == 423 && least > life && r.life == registrationLife {
		r.life = least
		return r.register(ctx, least)
	}
	switch code := response.StatusCode; {
	case code == 401 || code == 403 || code == 407:
		return 0, fmt.Errorf("it answered %d: check --sip-trunk-user and --sip-trunk-password", code)
	case !response.IsSuccess():
		return 0, fmt.Errorf("it answered %d; if it takes no registrations, set --sip-register=false", code)
	}
	granted = cmp.Or(seconds(first(response, "Expires")), life)
	for _, header := range response.GetHeaders("Contact") {
		if contact, ok := header.(*sip.ContactHeader); ok && hostOf(contact.Address) == d.contact.Host && contact.Address.Port == d.contact.Port {
			granted = cmp.Or(seconds(contact.Params.GetOr("expires", "")), granted)
		}
	}
	return granted, nil
}

// send tries the trunk's addresses until one of them is in service.
func (r *registration) send(ctx context.Context, life time.Duration) (response *sip.Response, err error) {
	e, t := r.endpoint, r.trunk
	routes := e.routesTo(t, t.uri)
	hops, err := e.hopsTo(ctx, t, append(routes, t.uri)[0])
	for i, to := range hops {
		d := e.newDialog(rand.Text(), t.address(t.user), t.address(t.user), to)
		d.trunk, d.target, d.routes, d.contact.User = t, t.uri, routes, escapeUser(t.user)
		if r.dialog != nil {
			d.dialogID, d.number = r.dialog.dialogID, r.dialog.number
		}
		r.dialog = d
		wait := sip.Timer_F
		if i < len(hops)-1 {
			wait = 2 * e.config.patience // no provisional response shows that it is alive
		}
		attempt, stop := context.WithTimeout(ctx, wait)
		response, err = d.do(attempt, d.request(sip.REGISTER, sip.NewHeader("Expires", strconv.Itoa(int(life.Seconds())))))
		if stop(); ctx.Err() != nil || err == nil && response.StatusCode != 503 {
			break
		} else if err != nil {
			t.shun(to)
		}
	}
	return response, err
}

// seconds reads a header's number of seconds. It is 0 for anything else.
func seconds(text string) time.Duration {
	count, _ := strconv.ParseUint(text, 10, 31)
	return time.Duration(count) * time.Second
}
