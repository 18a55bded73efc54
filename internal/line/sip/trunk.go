package sip

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/icholy/digest"
)

const (
	registrationLife = 2 * time.Minute // asked for; renewing at half also keeps NAT open
	firstRetry       = time.Second
	longestRetry     = time.Minute
)

// trunk is the server that outgoing calls go through. A nil trunk is none.
type trunk struct {
	uri            sip.Uri // with no user
	user, password string
	addresses      sync.Map // the netip.AddrPorts that uri has led to
}

func newTrunk(config Config) (*trunk, error) {
	if config.Trunk == "" {
		return nil, nil
	}
	uri, err := parseURI(config.Trunk)
	if err != nil {
		return nil, fmt.Errorf("--sip-trunk: %w", err)
	}
	user, userErr := url.PathUnescape(uri.User)
	password, passwordErr := url.PathUnescape(uri.Password)
	if userErr != nil || passwordErr != nil {
		return nil, errors.New("--sip-trunk: write a % in the user or password as %25")
	}
	uri.User, uri.Password = "", ""
	t := &trunk{uri: uri, user: cmp.Or(config.TrunkUser, user), password: cmp.Or(config.TrunkPassword, password)}
	if t.password != "" && t.user == "" {
		return nil, errors.New("--sip-trunk-password needs --sip-trunk-user")
	}
	return t, nil
}

func (t *trunk) resolve(ctx context.Context) (hop, error) {
	to, err := resolve(ctx, t.uri)
	if err == nil {
		t.addresses.Store(to.addr, true)
	}
	return to, err
}

func (t *trunk) isAt(to hop) bool {
	if t == nil {
		return false
	}
	_, known := t.addresses.Load(to.addr)
	return known
}

// address is that of a user or number at the trunk.
func (t *trunk) address(user string) sip.Uri {
	return sip.Uri{Scheme: t.uri.Scheme, User: escapeUser(user), Host: t.uri.Host, Port: t.uri.Port}
}

// escapeUser also escapes the @ and : that a URL's path may hold.
func escapeUser(user string) string {
	return userEscapes.Replace(url.PathEscape(user))
}

// answer returns the header that meets a challenge, or nil if there is none or it
// is not the trunk that asks.
func (t *trunk) answer(request *sip.Request, response *sip.Response, from hop) sip.Header {
	names, challenged := map[int][2]string{
		401: {"WWW-Authenticate", "Authorization"},
		407: {"Proxy-Authenticate", "Proxy-Authorization"},
	}[response.StatusCode]
	if !challenged || !t.isAt(from) || t.password == "" {
		return nil
	}
	for _, header := range response.GetHeaders(names[0]) {
		challenge, err := digest.ParseChallenge(header.Value())
		// Trying a wrong password twice only brings a ban nearer.
		if err != nil || request.GetHeader(names[1]) != nil && !challenge.Stale {
			continue
		}
		options := digest.Options{Method: string(request.Method), URI: request.Recipient.String(), Username: t.user, Password: t.password}
		if credentials, err := digest.Digest(challenge, options); err == nil {
			return sip.NewHeader(names[1], credentials.String())
		}
	}
	return nil
}

// registration tells the trunk where to send calls.
type registration struct {
	endpoint *Endpoint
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
			e.config.Log.Warn().Err(err).Stringer("retry", retry).Msg("not registered with the SIP trunk")
			wait, retry, r.bound = retry, min(2*retry, longestRetry), false
		case !r.bound:
			e.config.Log.Info().Str("trunk", e.trunk.uri.Host).Msg("registered with the SIP trunk")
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
	t := r.endpoint.trunk
	to, err := t.resolve(ctx)
	if err != nil {
		return 0, err
	}
	if r.dialog == nil {
		r.dialog = r.endpoint.newDialog(rand.Text(), t.address(t.user), t.address(t.user), to)
		r.dialog.target, r.dialog.contact.User = t.uri, escapeUser(t.user)
	}
	d := r.dialog
	d.hop = to
	response, err := d.do(ctx, d.request(sip.REGISTER, sip.NewHeader("Expires", strconv.Itoa(int(life.Seconds())))))
	if err != nil {
		return 0, err
	}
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

// seconds reads a header's number of seconds. It is 0 for anything else.
func seconds(text string) time.Duration {
	count, _ := strconv.ParseUint(text, 10, 31)
	return time.Duration(count) * time.Second
}
