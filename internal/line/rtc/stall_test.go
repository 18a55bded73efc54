package rtc

import (
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

// stallingProxy forwards one TCP connection to a port, but reads no more from there once stalled is set.
func stallingProxy(t *testing.T, port string, stalled *atomic.Bool) (ownPort string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		go func() {
			for buffer := make([]byte, 2048); !stalled.Load(); {
				n, err := server.Read(buffer)
				if err != nil {
					return
				}
				_, _ = client.Write(buffer[:n])
			}
		}()
		_, _ = io.Copy(server, client)
	}()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// A call writes to its listeners from its own loop, so one who stops reading must not block that.
func TestWritesDoNotWaitForAStalledTCPPeer(t *testing.T) {
	client, offer := newTCPClient(t)
	leg, answer, err := listen(t, Config{TCPAddr: "127.0.0.1:0"}).Answer(t.Context(), offer)
	if err != nil {
		t.Fatal(err)
	}
	var stalled atomic.Bool
	port := regexp.MustCompile(`(\d+) typ host tcptype`).FindStringSubmatch(answer)[1]
	if err := client.Accept(strings.ReplaceAll(answer, " "+port+" typ", " "+stallingProxy(t, port, &stalled)+" typ")); err != nil {
		t.Fatal(err)
	}
	expect(t, leg.Signals(), call.Connected)
	stalled.Store(true)

	written := make(chan struct{})
	go func() {
		defer close(written)
		frame := buzz(audio.PCMU)
		for range (16 << 20) / len(frame) { // more than the kernel's buffers hold
			leg.Write(frame)
		}
		leg.Close()
	}()
	select {
	case <-written:
	case <-time.After(patience):
		t.Error("a write waits for the peer")
	}
}
