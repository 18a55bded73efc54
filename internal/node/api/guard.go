package api

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/ticket"
)

// guard finds out who sent a request. routeAccess says what they may do.
type guard struct {
	keys    *keys.Ring
	local   *keys.Key // stands for the clients of a server that has no keys
	origins []string
	tickets ticket.Office
}

// admit returns the request, with its client, or answers it.
func (g guard) admit(w http.ResponseWriter, r *http.Request) (*http.Request, bool) {
	// A foreign name that resolves to this machine would make a stranger's page same-origin.
	if !g.keys.Locked() && (!IsLoopback((&url.URL{Host: r.Host}).Hostname()) || isRemote(r)) {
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
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID, Traceparent, Tracestate")
			w.Header().Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return nil, false
		}
	}

	sender, err := g.identify(r)
	if err != nil {
		writeProblem(w, problemFor(err))
		return nil, false
	}
	return r.WithContext(context.WithValue(r.Context(), clientKey{}, sender)), true
}

func (g guard) identify(r *http.Request) (client, error) {
	token, locked := bearer(r), g.keys.Locked()
	switch key := g.keys.Find(token); {
	case key != nil:
		return client{key: key}, nil
	case !locked && isForeign(r) && !g.allows(r.Header.Get("Origin")):
		return client{}, huma.Error403Forbidden("pages of that origin may not use this server; see --allow-origin")
	case strings.HasPrefix(token, ticket.Prefix):
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		held, err := g.tickets.Find(ctx, token)
		return client{ticket: held}, err
	case locked && token == "":
		return client{}, huma.Error401Unauthorized(`send the API key as "Authorization: Bearer KEY"`)
	case locked:
		return client{}, huma.Error401Unauthorized("the API key is wrong")
	case isForeign(r):
		return client{}, huma.Error403Forbidden("a page of another origin needs a ticket from POST /v1/tickets")
	}
	return client{key: g.local}, nil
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
