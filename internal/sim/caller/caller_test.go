package caller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pion/rtp"
	"go.uber.org/goleak"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/rtc"
)

// patience only bounds a test that has already failed.
const patience = 20 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// answered is a call as the server sees it.
type answered struct {
	call.Leg
	request callRequest
	header  http.Header
}

// dial places a call to a server of its own, and returns both ends, connected.
func dial(t *testing.T, lostAfter time.Duration, config Config) (*Call, answered) {
	t.Helper()
	server, err := rtc.Listen(rtc.Config{Addr: "127.0.0.1:0", LostAfter: lostAfter})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	calls := make(chan answered, 1)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/calls", func(w http.ResponseWriter, r *http.Request) {
		var request callRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		leg, answer, err := server.Answer(r.Context(), request.SDP)
		if err != nil {
			t.Error(err)
		}
		calls <- answered{leg, request, r.Header}
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(callReply{"call-1", answer})
	})
	api := httptest.NewServer(routes)
	t.Cleanup(api.Close)

	config.Server = api.URL + "/"
	c, err := Dial(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	line := <-calls
	expect(t, line, call.Connected)
	return c, line
}

func receive[T any](t *testing.T, from <-chan T) (value T, ok bool) {
	t.Helper()
	select {
	case value, ok = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value, ok
}

func expect(t *testing.T, leg call.Leg, want call.SignalKind) {
	t.Helper()
	if got, _ := receive(t, leg.Signals()); got.Kind != want {
		t.Fatalf("got signal %v, want %v", got.Kind, want)
	}
}

func tone(f audio.Format, hz float64, d time.Duration) []byte {
	samples := make([]int16, int(d.Seconds()*float64(f.Rate())))
	for i := range samples {
		samples[i] = int16(8000 * math.Sin(2*math.Pi*hz*float64(i)/float64(f.Rate())))
	}
	return f.Encode(nil, samples)
}

// holds reports whether a frame is mostly a tone of hz, at about tone's level.
func holds(f audio.Format, frame []byte, hz float64) bool {
	samples := f.Decode(nil, frame)
	var re, im float64
	for i, s := range samples {
		sin, cos := math.Sincos(2 * math.Pi * hz * float64(i) / float64(f.Rate()))
		re, im = re+float64(s)*cos, im+float64(s)*sin
	}
	return 2*math.Hypot(re, im)/float64(len(samples)) > 5000
}

func TestTonesCrossBothWays(t *testing.T) {
	for _, codec := range []media.Codec{media.Opus, media.PCMU, media.PCMA} {
		t.Run(codec.String(), func(t *testing.T) {
			t.Parallel()
			format := codec.Format()
			var callerHeard atomic.Int32
			var last rtp.Header
			c, line := dial(t, 0, Config{Codec: codec, OnFrame: func(_ time.Time, h *rtp.Header, frame []byte) {
				if last.Version != 0 && (h.SSRC != last.SSRC || h.SequenceNumber != last.SequenceNumber+1) {
					t.Errorf("packet %v follows %v", h, last)
				}
				last = *h
				if holds(format, frame, 700) {
					callerHeard.Add(1)
				}
			}})
			if c.Format() != format || line.Format() != format {
				t.Fatalf("the formats are %v and %v, want %v", c.Format(), line.Format(), format)
			}

			sent := c.Play(tone(format, 400, 305*time.Millisecond))
			frame, reply := make([]byte, format.FrameSize()), tone(format, 700, audio.FrameDuration)
			deadline := time.Now().Add(patience)
			// The codec's start may blur the first of the 15 whole frames.
			for serverHeard := 0; serverHeard < 14 || callerHeard.Load() < 14; time.Sleep(audio.FrameDuration) {
				if line.Read(frame); holds(format, frame, 400) {
					serverHeard++
				}
				line.Write(reply)
				if time.Now().After(deadline) {
					t.Fatalf("the server heard %d frames and the caller %d", serverHeard, callerHeard.Load())
				}
			}
			if _, ok := receive(t, sent); !ok {
				t.Error("the speech was not reported as sent")
			}
		})
	}
}

func TestRequestCarriesTheConfigAndStaysOnLoopback(t *testing.T) {
	c, line := dial(t, 0, Config{APIKey: "key", Agent: "Billing", Userdata: map[string]any{"tier": "gold"}})
	got := fmt.Sprintln(c.ID(), line.header.Get("Authorization"), line.request.Agent, line.request.Userdata)
	if want := "call-1 Bearer key Billing map[tier:gold]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for row := range strings.Lines(line.request.SDP) {
		if strings.HasPrefix(row, "a=candidate") && !strings.Contains(row, " 127.") && !strings.Contains(row, " ::1 ") {
			t.Errorf("off loopback: %s", row)
		}
	}
}

func TestKeys(t *testing.T) {
	c, line := dial(t, 0, Config{})
	if err := c.Press("x"); err == nil {
		t.Error("a key that no phone has was taken")
	}
	if err := c.Press("7#"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []byte("7#") {
		if got, _ := receive(t, line.Signals()); got != (call.Signal{Kind: call.Pressed, Digit: want}) {
			t.Errorf("got %v, want the key %c", got, want)
		}
	}
}

func TestCallerHangsUp(t *testing.T) {
	c, line := dial(t, time.Hour, Config{})
	unsent := c.Play(make([]byte, c.Format().Size(time.Minute)))
	c.Close()
	expect(t, line, call.HungUp)
	for _, sent := range []<-chan time.Time{unsent, c.Play(nil)} {
		if _, ok := receive(t, sent); ok {
			t.Error("speech that was cut off is reported as sent")
		}
	}
	if !errors.Is(c.Err(), ErrClosed) {
		t.Errorf("the call ended with %v", c.Err())
	}
}

func TestServerHangsUp(t *testing.T) {
	c, line := dial(t, 0, Config{})
	line.Close()
	receive(t, c.Done())
	if !errors.Is(c.Err(), ErrHungUp) {
		t.Errorf("the call ended with %v", c.Err())
	}
}

func TestCallerVanishes(t *testing.T) {
	t.Parallel()
	c, line := dial(t, 2*time.Second, Config{})
	c.Vanish()
	expect(t, line, call.Lost)
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		`{"status": 503, "detail": "the engine is full"}`: "(503): the engine is full",
		`<html>from a proxy</html>`:                       "(503): Service Unavailable",
	} {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, body, http.StatusServiceUnavailable)
		}))
		_, err := Dial(t.Context(), Config{Server: api.URL})
		api.Close()
		if problem, ok := errors.AsType[*Problem](err); !ok || problem.Status != 503 || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDialFailsClearly(t *testing.T) {
	if _, err := Dial(t.Context(), Config{Server: "localhost:8080"}); err == nil || !strings.Contains(err.Error(), "not a URL such as") {
		t.Errorf("with no scheme: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a cancelled call was placed")
	}))
	defer api.Close()
	cancel()
	if _, err := Dial(ctx, Config{Server: api.URL}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}
