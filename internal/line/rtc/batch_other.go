//go:build !linux

package rtc

import "net"

// batched is the socket itself, as only Linux takes several packets in a system call.
func batched(socket *net.UDPConn) net.PacketConn { return socket }
