package sip

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
)

// maxTries bounds the search for a free pair of ports when there is no range.
const maxTries = 100

// portRange hands out the even ports of a range in turn, so that a new call does
// not get the last packets of an old one. The zero value takes any free port.
type portRange struct {
	first, count int
	turn         atomic.Uint64
}

// listen gives an even port for RTP, and the next one for RTCP.
func (r *portRange) listen(ip netip.Addr) (rtp, rtcp *net.UDPConn, err error) {
	start := r.turn.Add(1) - 1
	for i := range uint64(cmp.Or(r.count, maxTries)) {
		port := 0
		if r.count > 0 {
			port = r.first + 2*int((start+i)%uint64(r.count))
		}
		if rtp, rtcp, err = listenPair(ip, port); !errors.Is(err, syscall.EADDRINUSE) {
			r.turn.Add(i)
			return rtp, rtcp, err
		}
	}
	return nil, nil, fmt.Errorf("all %d RTP ports are in use: widen --sip-rtp-ports", r.count)
}

func listenPair(ip netip.Addr, port int) (even, odd *net.UDPConn, err error) {
	one, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice(), Port: port})
	if err != nil {
		return nil, nil, err
	}
	port = one.LocalAddr().(*net.UDPAddr).Port
	other, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice(), Port: port ^ 1})
	switch {
	case err != nil:
		_ = one.Close()
		return nil, nil, err
	case port%2 == 0:
		return one, other, nil
	}
	return other, one, nil
}
