package rtc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
)

// patience only bounds a test that has already failed.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t testing.TB, config Config) *Server {
	t.Helper()
	config.Addr = "127.0.0.1:0"
	s, err := Listen(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func expect(t testing.TB, signals <-chan call.Signal, want call.SignalKind) {
	t.Helper()
	select {
	case got := <-signals:
		if got.Kind != want {
			t.Fatalf("got signal %v, want %v", got.Kind, want)
		}
	case <-time.After(patience):
		t.Fatalf("no signal %v", want)
	}
}

func newClient(t testing.TB, codec media.Codec) (*Client, string) {
	t.Helper()
	client, offer, err := Offer(t.Context(), ClientConfig{Codec: codec, Loopback: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client, offer
}

func connect(t testing.TB, s *Server, client *Client, offer string) call.Leg {
	t.Helper()
	leg, answer, err := s.Answer(t.Context(), offer)
	if err == nil {
		err = client.Accept(answer)
	}
	if err != nil {
		t.Fatal(err)
	}
	expect(t, leg.Signals(), call.Connected)
	expect(t, client.Signals(), call.Connected)
	return leg
}

// expectSound calls send once a frame until the leg has heard something.
func expectSound(t *testing.T, leg call.Leg, send func()) {
	t.Helper()
	frame := make([]byte, leg.Format().FrameSize())
	for range patience / audio.FrameDuration {
		send()
		time.Sleep(audio.FrameDuration)
		if leg.Read(frame); leg.Format().Loud(frame) {
			return
		}
	}
	t.Fatal("heard nothing")
}

func buzz(f audio.Format) []byte {
	wave := append(slices.Repeat([]int16{5000}, f.Rate()/800), slices.Repeat([]int16{-5000}, f.Rate()/800)...)
	return f.Encode(nil, slices.Repeat(wave, 8))
}

func TestLossIsCountedAndKeysAreNoLoss(t *testing.T) {
	client, offer := newClient(t, media.Opus)
	if !strings.Contains(offer, "useinbandfec=1") {
		t.Errorf("FEC is not offered:\n%s", offer)
	}
	leg := connect(t, listen(t, Config{}), client, offer).(call.MeasuredLeg)
	defer leg.Close()
	expectSound(t, leg, func() { client.Write(buzz(leg.Format())) })
	for _, key := range []string{"1", "2"} {
		client.sender.Packet(time.Now(), nil) // and never sent
		if err := client.Press(key); err != nil {
			t.Fatal(err)
		}
		for range 20 {
			client.Write(nil)
		}
		expect(t, leg.Signals(), call.Pressed)
	}
	if lost, _ := leg.Quality(); lost != 2 {
		t.Errorf("%d were lost, want 2", lost)
	}
}

func TestListenErrors(t *testing.T) {
	taken := listen(t, Config{}).Addr().String()
	if _, err := Listen(Config{Addr: taken}); !errors.Is(err, syscall.EADDRINUSE) || strings.Count(err.Error(), taken) != 1 {
		t.Errorf("on a port in use: %v", err)
	}
	for want, config := range map[string]Config{
		"HOST:PORT": {Addr: "8080"},
		"public IP": {Addr: "127.0.0.1:0", PublicIP: "calls.example.com"},
		"on TCP":    {Addr: "127.0.0.1:0", TCPAddr: "8443"},
	} {
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnspecifiedHostIncludesLoopback(t *testing.T) {
	for _, host := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified} {
		ips, err := localIPs(host)
		if err != nil || !slices.Contains(ips, netip.MustParseAddr("127.0.0.1")) || slices.ContainsFunc(ips, netip.Addr.IsUnspecified) {
			t.Errorf("%v gave %v, %v", host, ips, err)
		}
	}
}

func TestCallerWhoNeverConnectsIsLost(t *testing.T) {
	leg, _, err := listen(t, Config{LostAfter: 50 * time.Millisecond}).Answer(t.Context(), offerOf(audioSection("0")))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, leg.Signals(), call.Lost)
	leg.Close()
}

func TestQuietCallerIsNotLost(t *testing.T) {
	t.Parallel()
	const lostAfter = 2500 * time.Millisecond
	client, offer := newClient(t, media.PCMU)
	leg := connect(t, listen(t, Config{LostAfter: lostAfter}), client, offer)
	select {
	case signal := <-leg.Signals():
		t.Errorf("got signal %v from a caller who only sends no audio", signal.Kind)
	case <-time.After(lostAfter + time.Second):
	}
}

func TestCloseHangsUpAndRefusesNewCalls(t *testing.T) {
	s := listen(t, Config{})
	client, offer := newClient(t, media.Opus)
	leg := connect(t, s, client, offer)
	s.Close()
	expect(t, client.Signals(), call.HungUp)
	expect(t, leg.Signals(), call.HungUp)
	leg.Write(nil)
	leg.Close()
	if _, _, err := s.Answer(t.Context(), offer); !errors.Is(err, errClosed) {
		t.Errorf("got %v", err)
	}
}

func TestClosedLegsLeaveNothingBehind(t *testing.T) {
	s := listen(t, Config{})
	before := goleak.IgnoreCurrent()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range 25 {
		leg, _, err := s.Answer(t.Context(), offerOf(audioSection("0")))
		if err != nil {
			t.Fatal(err)
		}
		leg.Close()
		if _, _, err := s.Answer(cancelled, offerOf(audioSection("0"))); !errors.Is(err, context.Canceled) || errors.Is(err, ErrBadOffer) {
			t.Fatalf("when cancelled: %v", err)
		}
	}
	s.legs.Wait()
	goleak.VerifyNone(t, before)
}

func TestUnannouncedSSRCIsHeard(t *testing.T) {
	client, offer := newClient(t, media.PCMU)
	leg := connect(t, listen(t, Config{}), client, strings.ReplaceAll(offer, "a=ssrc:", "a=ssrc:1 cname:other\r\na=x-was:"))
	expectSound(t, leg, func() { client.Write(buzz(audio.PCMU)) })
}

func newTCPClient(t *testing.T) (*Client, string) {
	t.Helper()
	settings := newSettings(zerolog.Nop(), defaultLostAfter)
	settings.SetNetworkTypes([]webrtc.NetworkType{webrtc.NetworkTypeTCP4})
	settings.SetIPFilter(net.IP.IsLoopback)
	settings.DisableActiveTCP(false)
	p, err := newPeer(settings, stream{codec: media.PCMU}, defaultLostAfter, func(*rtp.Packet) {}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.close)
	offer, err := p.offer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return &Client{peer: p}, offer
}

func TestCallOverTCP(t *testing.T) {
	client, offer := newTCPClient(t)
	leg := connect(t, listen(t, Config{TCPAddr: "127.0.0.1:0"}), client, offer)
	expectSound(t, leg, func() { client.Write(buzz(audio.PCMU)) })
}

// BenchmarkCall reports what both ends of a busy connection hold between them.
// An operation is one frame each way.
func BenchmarkCall(b *testing.B) {
	const calls = 10
	held := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	for _, codec := range []media.Codec{media.Opus, media.PCMU} {
		b.Run(fmt.Sprint(codec), func(b *testing.B) {
			s, sound, frame := listen(b, Config{}), buzz(codec.Format()), buzz(codec.Format())
			bytes, goroutines := held(), runtime.NumGoroutine()
			var clients [calls]*Client
			var legs [calls]call.Leg
			for i := range calls {
				client, offer := newClient(b, codec)
				clients[i], legs[i] = client, connect(b, s, client, offer)
			}
			for i := 0; b.Loop(); i = (i + 1) % calls {
				clients[i].Write(sound)
				legs[i].Read(frame)
				legs[i].Write(sound)
			}
			b.ReportMetric((held()-bytes)/calls/1024, "KiB/call")
			b.ReportMetric(float64(runtime.NumGoroutine()-goroutines)/calls, "goroutines/call")
			runtime.KeepAlive(legs)
		})
	}
}
