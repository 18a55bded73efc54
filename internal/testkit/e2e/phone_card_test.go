package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/redistest"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

const (
	cardNumber = "4539148803436467"
	openKeys   = "2580#"      // keyed outside `collect`, to show that each search can find keys
	cardTone   = tone.Max - 1 // stands for the sound of the card's keys
	cardToken  = "token-for-the-twilio-stand-in"
)

const cardTeam = `
models: {main: {provider: openai, url: "ws://%s"}}
agents:
  - name: Payments
    instructions: You take payments.
    handoffs: [{name: Receipts, description: receipts, context: transcript}]
    tools:
      - name: take_card
        description: Charge a card.
        operations:
          - http: {method: POST, url: "%[2]s/ready"}
          - collect: {into: card, max: 19, timeout: 30s}
          - http: {method: POST, url: "%[2]s/charge", body: {card: "{{collected.card}}"}}
  - name: Receipts
    instructions: You send receipts.
    tools: [{name: goodbye, description: End the call., operations: [hang_up]}]
`

func cardScript(c scripted.Context) scripted.Reply {
	switch {
	case c.HasTool("goodbye"):
		return scripted.Do(scripted.Call("goodbye", "{}"))
	case c.Mentions("charged"):
		return scripted.Do(scripted.Call("handoff_to_receipts", "{}"))
	case strings.Contains(c.Last().Text, openKeys):
		return scripted.Do(scripted.Call("take_card", "{}"))
	}
	return scripted.Do(scripted.Say("Go on.", 100*time.Millisecond))
}

// cardPhone is a line in G.711. play returns once the sound has been sent.
type cardPhone struct {
	play  func(sound []byte)
	press func(keys string) error
}

func dialCardBySIP(t *testing.T, node *server.Server) cardPhone {
	phone, err := sip.Call(t.Context(), sip.CallerConfig{To: "sip:pay@" + node.SIPAddr().String(), Codec: media.PCMU})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(phone.Close)
	return cardPhone{press: phone.Press, play: func(sound []byte) {
		select {
		case <-phone.Play(sound):
		case <-phone.Done():
		}
	}}
}

func dialCardByTwilio(t *testing.T, node *server.Server) cardPhone {
	phone, err := twiliotest.Account{Token: cardToken, Server: node.URL()}.Dial(t.Context(), "+15550111", "+15550100")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(phone.Close)
	return cardPhone{press: phone.Press, play: func(sound []byte) {
		for frame := range slices.Chunk(sound, audio.PCMU.FrameSize()) {
			phone.Write(frame)
			time.Sleep(audio.FrameDuration)
		}
	}}
}

// tap keeps all that is written to it, from any goroutine.
type tap struct {
	mu   sync.Mutex
	seen bytes.Buffer
}

func (t *tap) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen.Write(data)
}

func (t *tap) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen.String()
}

func (t *tap) await(test *testing.T, text string) {
	test.Helper()
	pollUntil(test, text, func() bool { return strings.Contains(t.String(), text) })
}

// tapRedis sees every command, and so also what is stored for only a moment.
func tapRedis(t *testing.T, store *redistest.Server) *tap {
	connection, err := net.Dial("tcp", store.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	commands := &tap{}
	go func() { _, _ = io.Copy(commands, connection) }() // until the connection is closed
	if _, err := io.WriteString(connection, "MONITOR\r\n"); err != nil {
		t.Fatal(err)
	}
	commands.await(t, "+OK")
	return commands
}

func TestACardNumberReachesItsWebhookAndNothingElse(t *testing.T) {
	t.Parallel()
	for line, dial := range map[string]func(*testing.T, *server.Server) cardPhone{"SIP": dialCardBySIP, "Twilio": dialCardByTwilio} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			payByKeypad(t, dial)
		})
	}
}

func payByKeypad(t *testing.T, dial func(*testing.T, *server.Server) cardPhone) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, recordings := redistest.Start(t), t.TempDir()
	commands, requests, log, events := tapRedis(t, store), &tap{}, &tap{}, &tap{}
	model := scripted.New(scripted.Options{Script: cardScript, Record: true})
	models := httptest.NewServer(model)
	t.Cleanup(models.Close)
	t.Cleanup(model.Close)
	// The service repeats the number in its answer, as a careless one would.
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails the test below
		_, _ = fmt.Fprintf(requests, "%s %s\n", r.URL.Path, body)
		if r.URL.Path == "/charge" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"status": "charged", "request": %s}`, body)
		}
	}))
	t.Cleanup(service.Close)
	team, err := agents.Load(writeSIPFile(t, t.TempDir(), "team.yaml", fmt.Appendf(nil, cardTeam, models.Listener.Addr(), service.URL)))
	must(err)
	node, err := server.Start(t.Context(), server.Config{
		Team: team, Redis: store.URL, Record: recordings, SIP: sip.Config{Listen: "127.0.0.1:0"}, TwilioAuthToken: cardToken,
		Getenv: onlyAModelKey, Log: zerolog.New(log).Level(zerolog.DebugLevel),
		OnEvent: func(event call.Event) { _ = json.NewEncoder(events).Encode(event) }, // a tap cannot fail
	})
	must(err)
	stop := func() error {
		ctx, hangUp := context.WithCancel(context.Background())
		hangUp()
		return node.Shutdown(ctx)
	}
	t.Cleanup(func() { _ = stop() })

	phone := dial(t, node)
	phone.play(tone.Make(audio.PCMU, callerTone, 600*time.Millisecond))
	phone.play(tone.Make(audio.PCMU, tone.Silence, 600*time.Millisecond))
	must(phone.press(openKeys))
	requests.await(t, "/ready")
	must(phone.press(cardNumber[:8]))
	phone.play(tone.Make(audio.PCMU, tone.Silence, 400*time.Millisecond))
	phone.play(tone.Make(audio.PCMU, cardTone, 300*time.Millisecond))
	phone.play(tone.Make(audio.PCMU, tone.Silence, 400*time.Millisecond))
	must(phone.press(cardNumber[8:] + "#"))
	requests.await(t, `/charge {"card":"`+cardNumber+`"}`)
	events.await(t, "call.ended")
	must(stop())
	must(store.Client().Echo(t.Context(), "the last command").Err())
	commands.await(t, "the last command")

	var sockets, heard []byte
	for _, session := range model.Sessions() {
		record := session.Record()
		heard = append(heard, audio.Convert(record.Input, audio.PCMU, record.Heard)...)
		for _, event := range record.Events {
			sockets = append(sockets, event.JSON...)
		}
	}
	for _, place := range []struct{ name, text, proof string }{
		{"the models' sockets", string(sockets), openKeys},
		{"the events", events.String(), openKeys},
		{"Redis", commands.String(), openKeys},
		{"the log", log.String(), "Receipts"},
	} {
		if !strings.Contains(place.text, place.proof) {
			t.Errorf("%q is not in %s, so the search shows nothing", place.proof, place.name)
		}
		if strings.Contains(place.text, cardNumber[:8]) || strings.Contains(place.text, cardNumber[8:]) {
			t.Errorf("the card number is in %s", place.name)
		}
	}

	files, _ := filepath.Glob(filepath.Join(recordings, "*.wav")) // the pattern is well-formed
	if len(files) != 1 {
		t.Fatalf("the recordings are %v, want one", files)
	}
	wav, err := os.ReadFile(files[0])
	must(err)
	recorded, err := audio.ReadWAV(bytes.NewReader(wav), audio.PCMU)
	must(err)
	for name, sound := range map[string][]byte{"the models' audio": heard, "the recording": recorded} {
		runs := tone.Runs(audio.PCMU, sound)
		has := func(id int) bool { return slices.ContainsFunc(runs, func(run tone.Run) bool { return run.ID == id }) }
		if !has(callerTone) || has(cardTone) {
			t.Errorf("%s should hold the caller's speech and not the card's keys: %v", name, runs)
		}
	}
}
