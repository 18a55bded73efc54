package sip

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
)

// portRange hands out the even ports of a range in turn, so that a new call does
// not get the last packets of an old one. The zero value takes any free port.
type portRange struct {
	first, count int
	turn         atomic.Uint64
}

func (r *portRange) listen(ip netip.Addr) (*net.UDPConn, error) {
	if r.count == 0 {
		return net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice()})
	}
	start := r.turn.Add(1) - 1
	for i := range uint64(r.count) {
		port := r.first + 2*int((start+i)%uint64(r.count))
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice(), Port: port})
		if !errors.Is(err, syscall.EADDRINUSE) {
			r.turn.Add(i)
			return socket, err
		}
	}
	return nil, fmt.Errorf("all %d RTP ports are in use: widen --sip-rtp-ports", r.count)
}
