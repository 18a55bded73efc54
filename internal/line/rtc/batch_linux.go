package rtc

import (
	"net"
	"net/netip"
	"runtime"
	"sync"

	"golang.org/x/net/ipv4"
)

const (
	// batchSize is the most packets in a system call.
	batchSize = 16
	// maxDatagram is as much as pion reads, in bytes.
	maxDatagram = 8192
)

// batchSocket reads and writes several packets in a system call. Nothing waits
// for a timer, as it would in pion's udp.BatchConn: a batch is whatever is ready.
// One goroutine reads, and any may write.
type batchSocket struct {
	*net.UDPConn
	batches *ipv4.PacketConn // whose batches serve IPv6 too

	in     [batchSize]ipv4.Message
	unread []ipv4.Message

	mu      sync.Mutex
	out     [batchSize]ipv4.Message
	to      [batchSize]net.UDPAddr
	waiting int           // of out
	wake    chan struct{} // nil once closed
}

func batched(socket *net.UDPConn) net.PacketConn {
	s := &batchSocket{UDPConn: socket, batches: ipv4.NewPacketConn(socket), wake: make(chan struct{}, 1)}
	for i := range batchSize {
		s.in[i].Buffers = [][]byte{make([]byte, maxDatagram)}
		s.out[i] = ipv4.Message{Buffers: [][]byte{nil}, Addr: &s.to[i]}
	}
	go s.send(s.wake)
	return s
}

func (s *batchSocket) ReadFromAddrPort(buffer []byte) (int, netip.AddrPort, error) {
	for len(s.unread) == 0 {
		count, err := s.batches.ReadBatch(s.in[:], 0)
		if err != nil {
			return 0, netip.AddrPort{}, err
		}
		s.unread = s.in[:count]
	}
	packet := &s.unread[0]
	s.unread = s.unread[1:]
	return copy(buffer, packet.Buffers[0][:packet.N]), packet.Addr.(*net.UDPAddr).AddrPort(), nil
}

// WriteToAddrPort returns before the packet has left, so a failure is a lost packet.
func (s *batchSocket) WriteToAddrPort(data []byte, to netip.AddrPort) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake == nil {
		return 0, net.ErrClosed
	}
	buffer, address, ip := &s.out[s.waiting].Buffers[0], &s.to[s.waiting], to.Addr().As16()
	*buffer = append((*buffer)[:0], data...)
	*address = net.UDPAddr{IP: append(address.IP[:0], ip[:]...), Port: int(to.Port()), Zone: to.Addr().Zone()}
	if s.waiting++; s.waiting == batchSize {
		s.flush()
		return len(data), nil
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return len(data), nil
}

func (s *batchSocket) send(wake <-chan struct{}) {
	for range wake {
		runtime.Gosched() // so that the other calls of this beat write first
		s.mu.Lock()
		select {
		case <-wake: // from those calls
		default:
		}
		s.flush()
		s.mu.Unlock()
	}
}

// flush needs the lock held.
func (s *batchSocket) flush() {
	for left := s.out[:s.waiting]; len(left) > 0; {
		sent, _ := s.batches.WriteBatch(left, 0)
		left = left[max(sent, 1):] // past one that cannot be sent
	}
	s.waiting = 0
}

// Close first sends what is waiting, which may be goodbyes.
func (s *batchSocket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		s.flush()
		close(s.wake)
		s.wake = nil
	}
	return s.UDPConn.Close()
}
