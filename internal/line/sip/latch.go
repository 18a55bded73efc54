package sip

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/emiago/sipgo/sip"
)

const (
	// rebindQuiet is how long a source must be quiet before its stream may go on
	// from another port, as it does when NAT forgets a mapping.
	rebindQuiet = 500 * time.Millisecond
	// settleTime is how long packets from before a move may still arrive.
	settleTime = 2 * time.Second
)

// claim is how good a source's claim is to be the far end.
type claim int

const (
	noClaim    claim = iota
	firstComer       // any host, when nothing says where the far end is
	sameHost         // another port of a host that was named, or that signals
	namedExact       // the address in the description
)

// origin is what a message shows of where its sender's audio may come from.
type origin struct {
	signalling netip.Addr
	proxied    bool
	behind     []netip.Addr // the sender's own addresses, as proxies have noted them
}

func originOf(message sip.Message) origin {
	vias := message.GetHeaders("Via")
	o := origin{signalling: sourceOf(message).Addr(), proxied: len(vias) > 1 || len(message.GetHeaders("Record-Route")) > 0}
	if !o.proxied {
		return o
	}
	note := func(host string) {
		if ip := ipOf(host); ip.IsValid() && ip != o.signalling && plausible(ip, o.signalling) {
			o.behind = append(o.behind, ip)
		}
	}
	if _, isRequest := message.(*sip.Request); isRequest && len(vias) > 1 {
		if via, ok := vias[len(vias)-1].(*sip.ViaHeader); ok {
			note(via.Params.GetOr("received", via.Host))
		}
	}
	for _, header := range message.GetHeaders("Contact") {
		if contact, ok := header.(*sip.ContactHeader); ok {
			// Kamailio adds alias=HOST~PORT~TRANSPORT, where others rewrite the host.
			host, _, _ := strings.Cut(contact.Address.UriParams.GetOr("alias", contact.Address.Host), "~")
			note(host)
			break
		}
	}
	return o
}

// latch decides whose packets are the far end's, and so where ours go.
type latch struct {
	named      netip.AddrPort // in the description
	signalling netip.Addr
	behind     []netip.Addr   // where proxies have seen the far end
	open       bool           // to the first comer
	target     netip.AddrPort // where to send

	claim    claim // of the target; noClaim until a packet has come
	ssrc     uint32
	heard    time.Time
	settling time.Time // until then, the latest of equal claims wins
}

// expect starts afresh if the description names a new address.
func (l *latch) expect(named netip.AddrPort, from origin, now time.Time) {
	signalling := from.signalling
	if named == l.named && signalling == l.signalling || named.Addr().IsUnspecified() && l.target.IsValid() {
		return
	}
	moved := l.claim != noClaim
	*l = latch{named: named, signalling: signalling, target: named}
	l.behind = slices.DeleteFunc(slices.Clone(from.behind), func(ip netip.Addr) bool { return ip == named.Addr() })
	if !plausible(named.Addr(), signalling) {
		l.target = netip.AddrPortFrom(append(l.behind, signalling)[0], named.Port())
		l.open = from.proxied && len(l.behind) == 0
	}
	if moved {
		l.settling = now.Add(settleTime)
	}
}

// admit judges a well-formed packet. A proven one has passed SRTP's checks.
func (l *latch) admit(source netip.AddrPort, ssrc uint32, proven bool, now time.Time) bool {
	c := noClaim
	switch ip := source.Addr(); {
	case source == l.named:
		c = namedExact
	case proven || ip == l.named.Addr() || ip == l.signalling || slices.Contains(l.behind, ip):
		c = sameHost
	case l.open:
		c = firstComer
	}
	switch {
	case c == noClaim:
		return false
	case source == l.target, c > l.claim:
	case c == l.claim && now.Before(l.settling):
	case now.Sub(l.heard) >= rebindQuiet && (proven || ssrc == l.ssrc && source.Addr() == l.target.Addr()):
	default:
		return false
	}
	l.target, l.claim, l.ssrc, l.heard = source, c, ssrc, now
	return true
}
