package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/ticket"
)

// guard decides who reaches the routes.
type guard struct {
	hasKey  bool
	keyHash [sha256.Size]byte
	origins []string
	tickets ticket.Office
}

func newGuard(key string, origins []string, tickets ticket.Office) guard {
	return guard{hasKey: key != "", keyHash: sha256.Sum256([]byte(key)), origins: origins, tickets: tickets}
}

// admit returns the request, with its ticket if it has one, or answers it.
func (g guard) admit(w http.ResponseWriter, r *http.Request) (*http.Request, bool) {
	// A foreign name that resolves to this machine would make a stranger's page same-origin.
	if !g.hasKey && (!IsLoopback((&url.URL{Host: r.Host}).Hostname()) || isRemote(r)) {
		writeProblem(w, huma.Error403Forbidden("without an API key the server answers only to localhost; start it with --api-key"))
		return nil, false
	}
	if !strings.HasPrefix(r.URL.Path, "/v1/") && !strings.HasPrefix(r.URL.Path, "/debug/") {
		return r, true
	}

	w.Header().Add("Vary", "Origin")
	if origin := r.Header.Get("Origin"); g.allows(origin) {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
			w.Header().Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return nil, false
		}
	}

	held, err := g.authorize(r)
	if err != nil {
		writeProblem(w, problemFor(err))
		return nil, false
	}
	return r.WithContext(context.WithValue(r.Context(), ticketKey{}, held)), true
}

// authorize returns the request's ticket, or nil for a client that may do anything.
func (g guard) authorize(r *http.Request) (*ticket.Ticket, error) {
	token := bearer(r)
	switch {
	case g.hasKey && g.isKey(token):
		return nil, nil
	case !g.hasKey && isForeign(r) && !g.allows(r.Header.Get("Origin")):
		return nil, huma.Error403Forbidden("pages of that origin may not use this server; see --allow-origin")
	case strings.HasPrefix(token, ticket.Prefix):
		return g.checkTicket(r, token)
	case g.hasKey && token == "":
		return nil, huma.Error401Unauthorized(`send the API key as "Authorization: Bearer KEY"`)
	case g.hasKey:
		return nil, huma.Error401Unauthorized("the API key is wrong")
	case isForeign(r):
		return nil, huma.Error403Forbidden("a page of another origin needs a ticket from POST /v1/tickets")
	}
	return nil, nil
}

// isKey compares hashes, so that its time shows neither the key's bytes nor its length.
func (g guard) isKey(token string) bool {
	hash := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(hash[:], g.keyHash[:]) == 1
}

func (g guard) allows(origin string) bool {
	return origin != "" && (slices.Contains(g.origins, origin) || slices.Contains(g.origins, "*"))
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// isForeign reports whether a page that this server did not serve sent the request.
func isForeign(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && !strings.EqualFold(host, r.Host)
}

// isRemote reports whether the request came from another machine, as one can on
// an embedding program's listener, whatever Host it names.
func isRemote(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && !peer.Addr().IsLoopback()
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// ParseOrigin spells a site as browsers do in the Origin header. "*" is any site.
func ParseOrigin(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "*" {
		return text, nil
	}
	site, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || site.Host == "" || strings.Contains(site.Host, "*") ||
		site.Scheme != "http" && site.Scheme != "https" || site.String() != site.Scheme+"://"+site.Host {
		return "", fmt.Errorf("%q is not an origin: write a scheme and a host, such as https://shop.example.com", text)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[site.Scheme]
	return strings.TrimSuffix(site.String(), defaultPort), nil
}
