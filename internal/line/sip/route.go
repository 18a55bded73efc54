package sip

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/emiago/sipgo/sip"
)

// way is one of those by which an outgoing call may go.
type way struct {
	trunk  *trunk // may be nil
	target sip.Uri
	routes []sip.Uri
	hop    hop
}

// waysTo lists the ways to an address, in the order in which to try them. It has one
// at least, or an error.
func (e *Endpoint) waysTo(ctx context.Context, to string) (ways []way, err error) {
	number, isNumber := telNumber(to)
	target, err := parseURI(to)
	switch {
	case isNumber && len(e.trunks) == 0:
		return nil, errors.New("a tel: address needs --sip-trunk")
	case !isNumber && err != nil:
		return nil, err
	}
	target.Password = ""
	through := e.trunks
	if len(through) == 0 {
		through = trunks{nil}
	}
	for _, t := range through {
		if isNumber {
			target = t.address(number)
		}
		routes, first := e.routesTo(t, target), target
		if len(routes) > 0 {
			first = routes[0]
		} else if t != nil {
			first = t.uri
		}
		var hops []hop
		if transportOf(target) == overTLS && transportOf(first) != overTLS {
			err = errors.New("the address asks for TLS, which the trunk does not use")
		} else {
			hops, err = e.hopsTo(ctx, t, first)
		}
		for _, next := range hops {
			ways = append(ways, way{t, target, routes, next})
		}
	}
	if len(ways) == 0 {
		return nil, err
	}
	return lastOf(ways, func(w way) bool { return w.trunk.shuns(w.hop) }), nil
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
