package sip

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/icholy/digest"
)

const (
	realm     = "callengine"
	nonceLife = time.Minute
)

// gate decides who may place calls. It keeps nothing for those who may not.
type gate struct {
	networks       []netip.Prefix
	user, password string
	secret         []byte // signs nonces

	mu sync.Mutex
	// Right answers are remembered for one to two nonce lives, against replay.
	used, usedBefore map[string]bool
	turned           time.Time
}

func newGate(config Config) (*gate, error) {
	networks, err := parseNetworks(config.Allow)
	return &gate{networks: networks, user: config.User, password: config.Password, secret: []byte(rand.Text())}, err
}

// knows reports whether an address needs no password. With no rules at all the
// endpoint is on loopback.
func (g *gate) knows(ip netip.Addr) bool {
	if len(g.networks) == 0 && g.user == "" {
		return ip.IsLoopback()
	}
	return slices.ContainsFunc(g.networks, func(network netip.Prefix) bool { return network.Contains(ip.WithZone("")) })
}

// check returns nil to let a request in. A 401 comes with its challenge.
func (g *gate) check(request *sip.Request, now time.Time) (*refusal, []sip.Header) {
	ip := sourceOf(request).Addr()
	if g.knows(ip) {
		return nil, nil
	}
	if g.user == "" {
		return &refusal{403, "Forbidden", "this address may not call"}, nil
	}
	challenge := digest.Challenge{Realm: realm, Algorithm: "MD5", QOP: []string{"auth"}}
	for _, header := range request.GetHeaders("Authorization") {
		given, err := digest.ParseCredentials(header.Value())
		if err != nil || given.Realm != realm {
			continue
		}
		if !g.isRight(given, request.Method) {
			return &refusal{403, "Forbidden", "wrong user or password"}, nil
		}
		if g.isFresh(given.Nonce, ip, now) && g.useOnce(given.Response, now) {
			return nil, nil
		}
		challenge.Stale = true
	}
	challenge.Nonce = g.sign(fmt.Sprintf("%d.%s", now.Unix(), rand.Text()), ip)
	return &refusal{401, "Unauthorized", "a password is needed"}, []sip.Header{sip.NewHeader("WWW-Authenticate", challenge.String())}
}

func (g *gate) isRight(given *digest.Credentials, method sip.RequestMethod) bool {
	challenge := &digest.Challenge{Realm: realm, Nonce: given.Nonce}
	if given.QOP != "" {
		challenge.QOP = []string{"auth"}
	}
	want, err := digest.Digest(challenge, digest.Options{
		Method: string(method), URI: given.URI, Username: g.user, Password: g.password, Count: given.Nc, Cnonce: given.Cnonce,
	})
	return err == nil && hmac.Equal([]byte(want.Response), []byte(given.Response))
}

// sign makes a nonce that is good from one address only.
func (g *gate) sign(text string, ip netip.Addr) string {
	mac := hmac.New(sha256.New, g.secret)
	mac.Write([]byte(text + " " + ip.String()))
	return fmt.Sprintf("%s-%x", text, mac.Sum(nil)[:12])
}

func (g *gate) isFresh(nonce string, ip netip.Addr, now time.Time) bool {
	text, _, _ := strings.Cut(nonce, "-")
	seconds, _, _ := strings.Cut(text, ".")
	made, _ := strconv.ParseInt(seconds, 10, 64)
	return hmac.Equal([]byte(nonce), []byte(g.sign(text, ip))) && now.Sub(time.Unix(made, 0)) < nonceLife
}

func (g *gate) useOnce(response string, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Sub(g.turned) >= nonceLife {
		g.used, g.usedBefore, g.turned = map[string]bool{}, g.used, now
	}
	fresh := !g.used[response] && !g.usedBefore[response]
	g.used[response] = true
	return fresh
}
