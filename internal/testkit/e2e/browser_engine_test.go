package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/testkit/redistest"
	// The engine runs as a process; this makes go test see when it has changed.
	_ "github.com/callengine/callengine/internal/node/server"
)

// browserPatience bounds each wait. Only a failing test comes near it.
const browserPatience = time.Minute

// browserRig names the programs that the browser tests run.
type browserRig struct{ chromium, callengine string }

func newBrowserRig(t *testing.T) browserRig {
	return browserRig{chromium: findChromium(t), callengine: engineProgram(t)}
}

// servedEngine is a running "callengine serve" and its Redis.
type servedEngine struct {
	t     *testing.T
	url   string
	redis *redis.Client
}

var loggedURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// serve runs the scripted example on loopback, in an empty folder.
func (rig browserRig) serve(t *testing.T, flags ...string) servedEngine {
	store := redistest.Start(t)
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	log := func() string {
		text, _ := os.ReadFile(logFile.Name())
		return string(text)
	}
	cmd := exec.Command(rig.callengine, "serve", "--listen", "127.0.0.1:0", "--rtc-listen", "127.0.0.1:0", "--redis", store.URL)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Dir, cmd.Stderr = t.TempDir(), logFile
	cmd.Env = []string{dieOnRace, "CALLENGINE_VOICE_MODEL=none"} // with a key in it, the example would call a hosted model
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = logFile.Close()
		if t.Failed() {
			t.Logf("the engine's log:\n%s", log())
		}
	})
	engine := servedEngine{t: t, redis: store.Client()}
	pollUntil(t, "the engine to log its address", func() bool {
		engine.url = loggedURL.FindString(log())
		return engine.url != ""
	})
	return engine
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
func (e servedEngine) request(method, path string) []byte {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.url+path, nil)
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
	var list struct {
		Calls []struct {
			SessionID string `json:"session_id"`
		}
	}
	pollUntil(e.t, "one live call", func() bool {
		return json.Unmarshal(e.request(http.MethodGet, "/v1/calls?status=active"), &list) == nil && len(list.Calls) == 1
	})
	return list.Calls[0].SessionID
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
