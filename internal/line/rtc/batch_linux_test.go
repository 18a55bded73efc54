package rtc

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"
)

func udpOn(t testing.TB, ip string) (*net.UDPConn, netip.AddrPort) {
	sockets, err := bindAll([]netip.Addr{netip.MustParseAddr(ip)}, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sockets[0].Close() })
	_ = sockets[0].SetReadDeadline(time.Now().Add(patience))
	return sockets[0], netip.AddrPortFrom(netip.MustParseAddr(ip), uint16(sockets[0].LocalAddr().(*net.UDPAddr).Port))
}

func TestBatchesKeepOrderPassAFailureAndOutliveClose(t *testing.T) {
	ips, _ := localIPs(nil)
	for _, ip := range ips {
		if !ip.IsLoopback() {
			continue
		}
		a, from := udpOn(t, ip.String())
		b, to := udpOn(t, ip.String())
		writer, reader := batched(a).(*batchSocket), batched(b).(*batchSocket)
		const count = 3*batchSize + 1
		packet := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, count-i) }
		for i := range count {
			if i%5 == 0 {
				_, _ = writer.WriteToAddrPort(make([]byte, 1<<16), to) // too long for UDP
			}
			_, _ = writer.WriteToAddrPort(packet(i), to)
		}
		_ = writer.Close()
		if _, err := writer.WriteToAddrPort(nil, to); !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		buffer := make([]byte, 100)
		for i := range count {
			if n, source, err := reader.ReadFromAddrPort(buffer); err != nil || source != from || !bytes.Equal(buffer[:n], packet(i)) {
				t.Fatalf("packet %d is %x from %v: %v", i, buffer[:n], source, err)
			}
		}
		_ = reader.Close()
	}
}

// BenchmarkBeat has the calls of one beat each send a packet, and reads them all.
func BenchmarkBeat(b *testing.B) {
	const calls = 50
	cpu := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	for _, name := range []string{"single", "batched"} {
		b.Run(name, func(b *testing.B) {
			socket, self := udpOn(b, "127.0.0.1")
			read, write := socket.ReadFromUDPAddrPort, socket.WriteToUDPAddrPort
			if name == "batched" {
				s := batched(socket).(*batchSocket)
				defer func() { _ = s.Close() }()
				read, write = s.ReadFromAddrPort, s.WriteToAddrPort
			}
			packet, buffer, start := make([]byte, 188), make([]byte, maxDatagram), cpu()
			for b.Loop() {
				var beat sync.WaitGroup
				for range calls {
					beat.Go(func() { _, _ = write(packet, self) })
				}
				beat.Wait()
				for range calls {
					if _, _, err := read(buffer); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(cpu()-start)/float64(b.N)/calls, "cpu-ns/packet")
		})
	}
}
