package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/testkit/redistest"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
	// The engine runs as a process; this makes go test see when it has changed.
	_ "github.com/callengine/callengine/internal/node/server"
)

// browserPatience bounds each wait. Only a failing test comes near it.
const browserPatience = time.Minute

// browserRig names the programs that the browser tests run.
type browserRig struct {
	chromium, callengine string
	browser              *browser // if tests share one
}

func newBrowserRig(t *testing.T) browserRig {
	return browserRig{chromium: findChromium(t), callengine: engineProgram(t)}
}

// servedEngine is a running "callengine serve" and its Redis.
type servedEngine struct {
	t       *testing.T
	url     string
	redis   *redis.Client
	process *engineProcess // nil for a fleet
}

var loggedURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// engineProcess is a "callengine serve" that can be started again at its address.
type engineProcess struct {
	t         *testing.T
	arguments []string
	address   string
	cmd       *exec.Cmd
}

// serve runs the scripted example on loopback, in an empty folder.
func (rig browserRig) serve(t *testing.T, flags ...string) servedEngine {
	store := redistest.Start(t)
	process := &engineProcess{
		t: t, address: "127.0.0.1:0",
		arguments: append([]string{rig.callengine, "serve", "--rtc-listen", "127.0.0.1:0", "--redis", store.URL}, flags...),
	}
	process.start()
	return servedEngine{t: t, url: "http://" + process.address, redis: store.Client(), process: process}
}

// teamFile writes a team of scripted agents.
func teamFile(t *testing.T, folder, agents string) string {
	return writeSIPFile(t, folder, "team.yaml", []byte("models: {main: {provider: scripted}}\n"+agents))
}

func (p *engineProcess) start() {
	t := p.t
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	log := func() string {
		text, _ := os.ReadFile(logFile.Name())
		return string(text)
	}
	p.cmd = exec.Command(p.arguments[0], slices.Concat(p.arguments[1:], []string{"--listen", p.address})...)
	p.cmd.Dir, p.cmd.Stderr = t.TempDir(), logFile
	p.cmd.Env = []string{dieOnRace, "CALLENGINE_VOICE_MODEL=none"} // with a key in it, the example would call a hosted model
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.kill()
		_ = logFile.Close()
		if t.Failed() {
			t.Logf("the engine's log:\n%s", log())
		}
	})
	pollUntil(t, "the engine to log its address", func() bool { return loggedURL.MatchString(log()) })
	p.address = strings.TrimPrefix(loggedURL.FindString(log()), "http://")
}

// kill does nothing to a process that has ended.
func (p *engineProcess) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// dialByTwilio needs an engine with cardToken as its --twilio-auth-token.
func (e servedEngine) dialByTwilio(from string) *twiliotest.Phone {
	e.t.Helper()
	phone, err := twiliotest.Account{Token: cardToken, Server: e.url}.Dial(e.t.Context(), from, "+15550100")
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(phone.Close)
	return phone
}

// callFrom waits for a call from a number, and returns its ID.
func (e servedEngine) callFrom(number string) (sessionID string) {
	e.t.Helper()
	pollUntil(e.t, "a call from "+number, func() bool {
		for _, call := range e.calls("limit=100") {
			if call.From == number {
				sessionID = call.SessionID
			}
		}
		return sessionID != ""
	})
	return sessionID
}

type listedCall struct {
	SessionID    string `json:"session_id"`
	From, Reason string
}

func (e servedEngine) calls(query string) []listedCall {
	e.t.Helper()
	var list struct{ Calls []listedCall }
	if err := json.Unmarshal(e.request(http.MethodGet, "/v1/calls?"+query), &list); err != nil {
		e.t.Fatal(err)
	}
	return list.Calls
}

// handOff gives a live call to another agent, and waits until that has it.
func (e servedEngine) handOff(sessionID, agent string) {
	e.t.Helper()
	e.waitForEvent(sessionID, "message")
	e.request(http.MethodPost, "/v1/calls/"+sessionID+"/handoff", fmt.Sprintf(`{"name": %q}`, agent))
	pollUntil(e.t, agent+" to have the call", func() bool {
		return slices.ContainsFunc(e.events(sessionID), func(event streamedEvent) bool { return event.Payload["to_name"] == agent })
	})
}

func pollUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(browserPatience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// request returns the body of a successful reply.
func (e servedEngine) request(method, path string, json ...string) []byte {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.url+path, strings.NewReader(strings.Join(json, "")))
	if err != nil {
		e.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+browserKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		e.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		e.t.Fatalf("%s %s: %s %s; error: %v", method, path, response.Status, body, err)
	}
	return body
}

// liveCall waits until exactly one call is live, and returns its ID.
func (e servedEngine) liveCall() string {
	e.t.Helper()
	var live []listedCall
	pollUntil(e.t, "one live call", func() bool {
		live = e.calls("status=active")
		return len(live) == 1
	})
	return live[0].SessionID
}

type streamedEvent struct {
	Seq     int
	Type    string
	Payload map[string]any
}

// events reads a call's stream straight from Redis.
func (e servedEngine) events(sessionID string) []streamedEvent {
	e.t.Helper()
	entries, err := e.redis.XRange(e.t.Context(), "callengine:call:{"+sessionID+"}:events", "-", "+").Result()
	if err != nil {
		e.t.Fatal(err)
	}
	events := make([]streamedEvent, len(entries))
	for i, entry := range entries {
		envelope, _ := entry.Values["event"].(string)
		if err := json.Unmarshal([]byte(envelope), &events[i]); err != nil {
			e.t.Fatalf("entry %v: %v", entry, err)
		}
	}
	return events
}

func (e servedEngine) waitForEvent(sessionID, eventType string) {
	e.t.Helper()
	pollUntil(e.t, "the event "+eventType, func() bool {
		return slices.ContainsFunc(e.events(sessionID), func(event streamedEvent) bool { return event.Type == eventType })
	})
}
