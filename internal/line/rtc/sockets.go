package rtc

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// socketBuffer is asked of the kernel, in bytes: every call shares one socket,
// and the default holds too few packets to ride out a pause in scheduling.
const socketBuffer = 4 << 20

// listenUDP opens the same port on each address that addr stands for. One
// wildcard socket could reply from another address than the one that was asked,
// which ICE rejects.
func listenUDP(addr string) ([]*net.UDPConn, error) {
	resolved, err := net.ResolveUDPAddr("udp", addr)
	if err != nil {
		return nil, fmt.Errorf("the WebRTC address %q is not a usable HOST:PORT: %w", addr, err)
	}
	ips, err := localIPs(resolved.IP)
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	sockets, err := bindAll(ips, resolved.Port)
	// A port that was free on the first address may be taken on another.
	for try := 0; try < 5 && resolved.Port == 0 && errors.Is(err, syscall.EADDRINUSE); try++ {
		sockets, err = bindAll(ips, 0)
	}
	if err != nil {
		return nil, listenError("UDP", addr, err)
	}
	return sockets, nil
}

func listenError(protocol, addr string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("cannot listen for WebRTC on %s %s: %w; stop the program that has the port, or choose another", protocol, addr, syscall.EADDRINUSE)
	}
	return fmt.Errorf("cannot listen for WebRTC on %s %s: %w", protocol, addr, err)
}

// localIPs is host, or for an unspecified host the address of every interface
// that is up. 0.0.0.0 leaves out IPv6.
func localIPs(host net.IP) ([]netip.Addr, error) {
	if ip, ok := netip.AddrFromSlice(host); ok && !host.IsUnspecified() {
		return []netip.Addr{ip.Unmap()}, nil
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, i := range interfaces {
		addrs, err := i.Addrs()
		if err != nil || i.Flags&net.FlagUp == 0 {
			continue
		}
		for _, addr := range addrs {
			prefix, err := netip.ParsePrefix(addr.String())
			ip := prefix.Addr()
			if err == nil && !ip.IsLinkLocalUnicast() && (ip.Is4() || host.To4() == nil) && !slices.Contains(ips, ip) {
				ips = append(ips, ip)
			}
		}
	}
	return ips, nil
}

func bindAll(ips []netip.Addr, port int) ([]*net.UDPConn, error) {
	var sockets []*net.UDPConn
	for _, ip := range ips {
		socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: ip.AsSlice(), Port: port})
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			continue // such as an IPv6 address that is still being checked
		}
		if err != nil {
			for _, s := range sockets {
				_ = s.Close()
			}
			return nil, err
		}
		// The kernel may grant less, and calls work with less.
		_, _ = socket.SetReadBuffer(socketBuffer), socket.SetWriteBuffer(socketBuffer)
		port = socket.LocalAddr().(*net.UDPAddr).Port
		sockets = append(sockets, socket)
	}
	if len(sockets) == 0 {
		return nil, errors.New("this machine has no such address")
	}
	return sockets, nil
}
