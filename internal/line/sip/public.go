package sip

import (
	"net"
	"net/netip"
	"slices"
)

// hopOf is the neighbour that a request came from.
func (s *sockets) hopOf(in incoming) hop {
	source, sentBy := sourceOf(in), ipOf(in.Via().Host)
	// A container's gateway is on its network, and so seems to be all that it forwards.
	translated := sentBy.IsValid() && sentBy != source.Addr() || s.public.IsValid() && ipOf(in.Recipient.Host) == s.public
	return hop{transport: in.Transport(), addr: source, translated: translated}
}

// advertised is the address at which a neighbour can reach us.
func (s *sockets) advertised(to hop) netip.AddrPort {
	bound := s.bound(to.transport)
	ip := bound.Addr()
	if s.public.IsValid() && to.translated || s.isFar(to.addr.Addr()) {
		ip = s.public
	} else if ip.IsUnspecified() {
		// Connecting a UDP socket sends nothing, and shows the route's own address.
		if route, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to.addr)); err == nil {
			ip = route.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
			_ = route.Close()
		}
	}
	return netip.AddrPortFrom(ip.Unmap().WithZone(""), bound.Port())
}

// isFar reports whether a peer needs the public address, as one does that is on
// none of this machine's private networks. Many routers do not turn a packet back.
func (s *sockets) isFar(peer netip.Addr) bool {
	if !s.public.IsValid() || peer.IsLoopback() {
		return false
	}
	own, _ := net.InterfaceAddrs() // with none, all are far
	return !isPrivate(peer) || !slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.Contains(peer.AsSlice())
	})
}
