package sip

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/icholy/digest"
)

// shunTime is how long an address that was dead is tried last.
const shunTime = 30 * time.Second

// trunk is a server that outgoing calls go through. A nil trunk is none.
type trunk struct {
	uri                      sip.Uri // with no user
	user, authUser, password string
	// addresses has each netip.AddrPort that has led to it, with the time.Time until which that is shunned.
	addresses sync.Map
}

// trunks are in the order in which they are tried.
type trunks []*trunk

func newTrunks(config Config) (all trunks, err error) {
	if config.Trunk == "" {
		return nil, nil
	}
	for _, text := range append([]string{config.Trunk}, config.MoreTrunks...) {
		uri, err := parseURI(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("--sip-trunk: %w", err)
		}
		user, userErr := url.PathUnescape(uri.User)
		password, passwordErr := url.PathUnescape(uri.Password)
		if userErr != nil || passwordErr != nil {
			return nil, errors.New("--sip-trunk: write a % in the user or password as %25")
		}
		uri.User, uri.Password = "", ""
		t := &trunk{uri: uri, user: user, password: password}
		if len(config.MoreTrunks) == 0 || password == "" { // of several, each may have an account of its own
			t.user, t.authUser, t.password = cmp.Or(config.TrunkUser, user), config.AuthUser, cmp.Or(config.TrunkPassword, password)
		}
		if t.user = cmp.Or(t.user, t.authUser); t.password != "" && t.user == "" {
			return nil, errors.New("--sip-trunk-password needs --sip-trunk-user")
		}
		all = append(all, t)
	}
	return all, nil
}

// at is the trunk that a neighbour is, or nil.
func (all trunks) at(to hop) *trunk {
	if i := slices.IndexFunc(all, func(t *trunk) bool { return t.isAt(to) }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all trunks) haveUser(user string) bool {
	return slices.ContainsFunc(all, func(t *trunk) bool { return t.user == user })
}

func (t *trunk) isAt(to hop) bool {
	if t == nil {
		return false
	}
	_, known := t.addresses.Load(to.addr)
	return known
}

// shun spares the next calls the wait for an address that is dead.
func (t *trunk) shun(to hop) {
	if t != nil {
		t.addresses.Store(to.addr, time.Now().Add(shunTime))
	}
}

// shuns also notes that the address is the trunk's.
func (t *trunk) shuns(to hop) bool {
	if t == nil {
		return false
	}
	until, _ := t.addresses.LoadOrStore(to.addr, time.Time{})
	return time.Now().Before(until.(time.Time))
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
		options := digest.Options{Method: string(request.Method), URI: request.Recipient.String(), Username: cmp.Or(t.authUser, t.user), Password: t.password}
		if credentials, err := digest.Digest(challenge, options); err == nil {
			return sip.NewHeader(names[1], credentials.String())
		}
	}
	return nil
}
