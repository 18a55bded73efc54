package twilio

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/twilio/twilio-go/client"
	"go.uber.org/goleak"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

const (
	token    = "12345"
	patience = 20 * time.Second // only bounds a test that has already failed
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type started struct {
	call.QueueingLeg
	request call.Request
}

// node is a handler on loopback, with an engine that only collects legs.
type node struct {
	twiliotest.Account
	handler *Handler
	calls   chan started
	full    atomic.Bool
}

func (n *node) Admit(call.Request) error {
	if n.full.Load() {
		return call.ErrFull
	}
	return nil
}

func (n *node) Start(leg call.Leg, request call.Request) (*call.Call, error) {
	n.calls <- started{leg.(call.QueueingLeg), request}
	return nil, nil
}

func serve(t testing.TB, config Config) *node {
	t.Helper()
	n := &node{calls: make(chan started, 8)}
	config.Engine, config.AuthToken = n, token+"\n"
	var err error
	if n.handler, err = New(config); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(n.handler)
	t.Cleanup(server.Close)
	t.Cleanup(n.handler.Close)
	n.Account = twiliotest.Account{Server: server.URL, Token: token}
	return n
}

func (n *node) ring(t *testing.T) twiliotest.Stream {
	t.Helper()
	stream, err := n.Ring(t.Context(), "+15550100", `client:<b>&"ö"`)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func (n *node) open(t *testing.T, stream twiliotest.Stream) *twiliotest.Phone {
	t.Helper()
	phone, err := n.Open(t.Context(), stream)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(phone.Close)
	return phone
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(audio.FrameDuration / 10) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

func TestSignaturesAgreeWithTwiliosLibrary(t *testing.T) {
	form := url.Values{"CallSid": {"CA1"}, "From": {"+15550100"}, "CallerName": {"Zoë & co=1"}, "Empty": {""}, "a": {"sorts last"}}
	library := client.NewRequestValidator(token)
	for _, c := range []struct {
		public, host, query, signedAs string
		want                          bool
	}{
		{"", "example.com", "", "https://example.com", true},
		{"", "example.com", "", "https://example.com:443", true},
		{"", "example.com:8443", "", "https://example.com:8443", true},
		{"", "example.com:8443", "", "https://example.com", true},
		{"", "example.com", "?line=2&x=%2B", "https://example.com", true},
		{"", "example.com", "", "https://example.org", false},
		{"", "example.com", "", "https://example.com:8443", false},
		{"http://example.com", "10.0.0.1:8080", "", "http://example.com:80", true},
		{"https://example.com/engine/", "10.0.0.1:8080", "", "https://example.com/engine", true},
		{" https://example.com/twilio/voice\n", "10.0.0.1:8080", "", "https://example.com", true},
		{"https://example.com", "example.org", "", "https://example.org", false},
	} {
		signature := twiliotest.Sign(token, c.signedAs+voicePath+c.query, form)
		h := serve(t, Config{PublicURL: c.public}).handler
		address := h.signer.address(&http.Request{Host: c.host}, c.signedAs[:strings.Index(c.signedAs, ":")], voicePath)
		for body, want := range map[string]bool{form.Encode(): c.want, form.Encode() + "&To=1": false} {
			if got := library.ValidateBody(address.String()+c.query, []byte(body), signature); got != want {
				t.Errorf("%+v: Twilio's library says %v", c, got)
			}
			r, w := httptest.NewRequest("POST", voicePath+c.query, strings.NewReader(body)), httptest.NewRecorder()
			r.Host, r.Header = c.host, http.Header{"X-Twilio-Signature": {signature}, "Content-Type": {"application/x-www-form-urlencoded"}}
			if h.ServeHTTP(w, r); w.Code != map[bool]int{true: 200, false: 403}[want] {
				t.Errorf("%+v: got %d", c, w.Code)
			}
			if stream := `url="wss://` + address.Host + strings.TrimSuffix(address.Path, voicePath) + streamPath; want && !strings.Contains(w.Body.String(), stream) {
				t.Errorf("no %s in %s", stream, w.Body)
			}
		}
	}
}

func TestBadConfig(t *testing.T) {
	for _, public := range []string{"example.com", "wss://example.com", "https://", "https://user:hunter2@example.com", "https://example.com?a=1"} {
		if _, err := New(Config{AuthToken: token, PublicURL: public}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", public, err)
		}
	}
	if _, err := New(Config{AuthToken: " "}); err == nil {
		t.Error("a blank token was taken")
	}
}

func TestRefusalsBeforeTheSocket(t *testing.T) {
	n := serve(t, Config{})
	stream := n.ring(t)
	stranger := twiliotest.Account{Server: n.Server, Token: "another"}
	if _, err := stranger.Ring(t.Context(), "1", "2"); err != twiliotest.Status(403) {
		t.Errorf("a webhook with another token: %v", err)
	}
	if _, err := stranger.Open(t.Context(), stream); err != twiliotest.Status(403) {
		t.Errorf("a stream with another token: %v", err)
	}
	if _, err := n.Ring(t.Context(), strings.Repeat("1", maxBodyBytes), "2"); err != twiliotest.Status(400) {
		t.Errorf("a huge webhook: %v", err)
	}
	n.full.Store(true)
	if _, err := n.Ring(t.Context(), "1", "2"); !errors.Is(err, twiliotest.ErrBusy) {
		t.Errorf("a webhook when full: %v", err)
	}
	if _, err := n.Open(t.Context(), stream); err != twiliotest.Status(503) {
		t.Errorf("a stream when full: %v", err)
	}
	if len(n.calls) > 0 {
		t.Error("a call was started")
	}
}

func TestASignedStreamMayNameAnyOrigin(t *testing.T) {
	n := serve(t, Config{PublicURL: "https://calls.example.com"})
	socket, _, err := websocket.Dial(t.Context(), n.Server+streamPath, &websocket.DialOptions{HTTPHeader: http.Header{
		"Origin":             {"https://calls.example.com"},
		"X-Twilio-Signature": {twiliotest.Sign(n.Token, "wss://calls.example.com"+streamPath, nil)},
	}})
	if err != nil {
		t.Fatal(err)
	}
	_ = socket.CloseNow()
}

func TestNumbersReachAnotherNode(t *testing.T) {
	stream, other := serve(t, Config{}).ring(t), serve(t, Config{})
	stream.URL += "/" // as Twilio sometimes signs it
	other.open(t, stream)
	if r := next(t, other.calls).request; r.Channel != "twilio" || r.From != "+15550100" || r.To != `client:<b>&"ö"` {
		t.Errorf("got %+v", r)
	}
}

func TestTheCallHasTwiliosParameters(t *testing.T) {
	stream, other := serve(t, Config{}).ring(t), serve(t, Config{})
	stream.Parameters["Campaign"] = "spring\nsale"
	other.open(t, stream)
	r := next(t, other.calls).request
	if h := r.Headers; r.CallID != stream.CallSID || h["callstatus"] != "ringing" || h["campaign"] != "spring sale" || h["seal"] != "" {
		t.Errorf("got %+v", r)
	}
}

func TestStreamCannotChooseItsNumbers(t *testing.T) {
	n := serve(t, Config{})
	genuine := n.ring(t)
	for name, change := range map[string]func(*twiliotest.Stream){
		"from":         func(s *twiliotest.Stream) { s.Parameters["from"] = "+15550111" },
		"to":           func(s *twiliotest.Stream) { delete(s.Parameters, "to") },
		"another call": func(s *twiliotest.Stream) { s.CallSID = "CA2" },
		"longer life":  func(s *twiliotest.Stream) { s.Parameters["seal"] = "9" + s.Parameters["seal"] },
		"expired": func(s *twiliotest.Stream) {
			for _, p := range n.handler.signer.parameters(s.CallSID, parties{from: "1", to: "2"}, time.Now().Add(-sealLifetime-time.Minute)) {
				s.Parameters[p.Name] = p.Value
			}
		},
	} {
		stream := genuine
		stream.Parameters = maps.Clone(genuine.Parameters)
		change(&stream)
		phone := n.open(t, stream)
		eventually(t, name+" is refused", func() bool { return websocket.CloseStatus(phone.Err()) == websocket.StatusPolicyViolation })
	}
	delete(genuine.Parameters, "seal")
	n.open(t, genuine)
	if r := next(t, n.calls).request; r.From != "" || r.To != "" {
		t.Errorf("with no seal the numbers are %q and %q", r.From, r.To)
	}
}

func TestBadStarts(t *testing.T) {
	n := serve(t, Config{LostAfter: 200 * time.Millisecond})
	for _, message := range []string{
		`not JSON`,
		`{"event":"connected"}`, // and no more
		`{"event":"start","start":{}}`,
		`{"event":"start","start":{"streamSid":"MZ1","mediaFormat":{"encoding":"audio/l16","sampleRate":16000,"channels":1}}}`,
	} {
		socket, err := n.Socket(t.Context(), n.ring(t))
		if err == nil {
			err = socket.Write(t.Context(), websocket.MessageText, []byte(message))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := socket.Read(t.Context()); err == nil || len(n.calls) > 0 {
			t.Errorf("%s started a call", message)
		}
		_ = socket.CloseNow()
	}
}
