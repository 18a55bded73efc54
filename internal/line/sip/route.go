package sip

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/emiago/sipgo/sip"
)

// way is one of those by which an outgoing call may go.
type way struct {
	trunk  *trunk // may be nil
	target sip.Uri
	routes []sip.Uri
	hop    hop
	isLast bool
}

// waysTo gives the ways to an address in the order in which to try them, and an error
// for each trunk that has none. A trunk's name is looked up only when its turn comes,
// so that trouble with a spare's name holds up no call.
func (e *Endpoint) waysTo(ctx context.Context, to string) iter.Seq2[way, error] {
	through := e.trunks
	if len(through) == 0 {
		through = trunks{nil}
	}
	isShunned := func(w way) bool { return w.trunk.shuns(w.hop) }
	return func(yield func(way, error) bool) {
		var waiting []way
		for n, t := range through {
			hasSpare := n < len(through)-1
			ways, err := e.waysThrough(ctx, t, to, hasSpare || len(waiting) > 0)
			if err != nil && !yield(way{}, err) {
				return
			}
			for waiting = lastOf(append(waiting, ways...), isShunned); len(waiting) > 0; waiting = waiting[1:] {
				w := waiting[0]
				if w.isLast = !hasSpare && len(waiting) == 1; hasSpare && isShunned(w) {
					break
				} else if !yield(w, nil) {
					return
				}
			}
		}
	}
}

// waysThrough has one way at least, or an error. t may be nil.
func (e *Endpoint) waysThrough(ctx context.Context, t *trunk, to string, hurry bool) (ways []way, err error) {
	target, err := parseURI(to)
	if number, isNumber := telNumber(to); isNumber && t == nil {
		return nil, errors.New("a tel: address needs --sip-trunk")
	} else if isNumber {
		target = t.address(number)
	} else if err != nil {
		return nil, err
	}
	target.Password = ""
	routes, first := e.routesTo(t, target), target
	if len(routes) > 0 {
		first = routes[0]
	} else if t != nil {
		first = t.uri
	}
	if transportOf(target) == overTLS && transportOf(first) != overTLS {
		return nil, errors.New("the address asks for TLS, which the trunk does not use")
	}
	if hurry {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, naptrTimeout+e.config.patience)
		defer stop()
	}
	hops, err := e.hopsTo(ctx, t, first)
	for _, next := range hops {
		ways = append(ways, way{trunk: t, target: target, routes: routes, hop: next})
	}
	return ways, err
}

// routesTo are the proxies that a request outside a call is sent through. t may be nil.
func (e *Endpoint) routesTo(t *trunk, target sip.Uri) (routes []sip.Uri) {
	if e.proxy != nil {
		routes = append(routes, *e.proxy.Clone())
	}
	if t != nil && (target.Host != t.uri.Host || target.Port != t.uri.Port) {
		routes = append(routes, *t.uri.Clone())
	}
	for i := range routes {
		routes[i].UriParams.Add("lr", "")
	}
	return routes
}

// hopsTo locates the first server on the way to a trunk, which may be nil.
func (e *Endpoint) hopsTo(ctx context.Context, t *trunk, first sip.Uri) ([]hop, error) {
	hops, err := e.locator.locate(ctx, first)
	return lastOf(hops, t.shuns), err
}

// lastOf moves some of a list to its end, and keeps the order otherwise.
func lastOf[T any](list []T, isLast func(T) bool) []T {
	var front, back []T
	for _, item := range list {
		if isLast(item) {
			back = append(back, item)
		} else {
			front = append(front, item)
		}
	}
	return slices.Concat(front, back)
}

// dialogBy makes the dialog for an outgoing call.
func (e *Endpoint) dialogBy(w way, from, callID string) *dialog {
	local := sip.Uri{Scheme: "sip", User: escapeUser(cmp.Or(from, "anonymous")), Host: e.sockets.advertised(w.hop).Addr().String()}
	if w.trunk != nil {
		local = w.trunk.address(cmp.Or(from, w.trunk.user, "anonymous"))
	}
	d := e.newDialog(callID, local, w.target, w.hop)
	d.trunk, d.routes = w.trunk, w.routes
	return d
}
