package sip

import (
	"net/netip"
	"time"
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
	sameHost         // another port of the host that was named, or that signals
	namedExact       // the address in the description
)

// latch decides whose packets are the far end's, and so where ours go.
type latch struct {
	named      netip.AddrPort // in the description
	signalling netip.Addr
	target     netip.AddrPort // where to send

	claim    claim // of the target; noClaim until a packet has come
	ssrc     uint32
	heard    time.Time
	settling time.Time // until then, the latest of equal claims wins
}

// expect starts afresh if the description names a new address.
func (l *latch) expect(named netip.AddrPort, signalling netip.Addr, now time.Time) {
	if named == l.named && signalling == l.signalling || named.Addr().IsUnspecified() && l.target.IsValid() {
		return
	}
	moved := l.claim != noClaim
	*l = latch{named: named, signalling: signalling, target: named}
	if !plausible(named.Addr(), signalling) {
		l.target = netip.AddrPortFrom(signalling, named.Port())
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
	case proven || ip == l.named.Addr() || ip == l.signalling:
		c = sameHost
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
