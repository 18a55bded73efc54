//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// The secrets that each node is given, besides browserKey. None may reach a log.
const (
	fleetModelKey    = "key-for-the-scripted-model"
	fleetTwilioToken = "token-for-the-twilio-stand-in"
)

const fleetTeam = `
models: {main: {provider: openai, model: scripted, url: %q}}
agents:
  - name: Desk
    greeting: Hello.
    instructions: "Desk serves {{userdata.tier}};"
    handoffs: [{name: Billing, description: money, context: transcript, return: true}]
  - name: Billing
    voice: cedar
    instructions: "Billing serves {{userdata.tier}};"
`

// fleetScript has each agent say who it is and what it knows. Billing has no
// edge to Desk, so "go back" works only for as long as the return stack lasts.
func fleetScript(c scripted.Context) scripted.Reply {
	var asked string
	if last := c.Last(); last.Kind == scripted.User && !c.Cued {
		asked = last.Text
	}
	switch {
	case strings.HasPrefix(asked, "billing") && c.HasTool("handoff_to_billing"):
		return scripted.Do(scripted.Call("handoff_to_billing", "{}"))
	case asked == "go back" && c.HasTool("handoff_to_desk"):
		return scripted.Do(scripted.Call("handoff_to_desk", "{}"))
	}
	who, _, _ := strings.Cut(c.Instructions, ";")
	reply := scripted.Do(scripted.Say(fmt.Sprintf("%s, heard of the kettle: %t", who, c.Mentions("my kettle")), 600*time.Millisecond))
	if strings.HasPrefix(who, "Billing") && c.Mentions("billing, slowly") {
		reply.Delay = 3 * time.Second
	}
	return reply
}

// fleet is nodes in processes of their own, behind a load balancer.
type fleet struct {
	servedEngine // the balancer, and Redis
	program      string
	flags        []string

	mu       sync.Mutex
	rotation []*fleetNode
}

// dieOnRace makes a data race in an engine built with -race fail its test.
const dieOnRace = "GORACE=halt_on_error=1"

// engineProgram builds callengine, unless CALLENGINE_BIN names a build.
func engineProgram(t *testing.T) string {
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is missing: install Redis to run this test")
	}
	if program := os.Getenv("CALLENGINE_BIN"); program != "" {
		return program
	}
	program := filepath.Join(t.TempDir(), "callengine")
	if output, err := exec.Command("go", "build", "-o", program, "../../../cmd/callengine").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return program
}

func newFleet(t *testing.T, program string, store *redistest.Server, flags ...string) *fleet {
	model := scripted.New(scripted.Options{Script: fleetScript, Profile: scripted.Standard, Key: fleetModelKey})
	models := httptest.NewServer(model)
	t.Cleanup(models.Close)
	t.Cleanup(model.Close)
	team := filepath.Join(t.TempDir(), "team.yaml")
	if err := os.WriteFile(team, fmt.Appendf(nil, fleetTeam, "ws://"+models.Listener.Addr().String()), 0o600); err != nil {
		t.Fatal(err)
	}
	f := &fleet{program: program, flags: append([]string{"--team", team, "--redis", store.URL}, flags...)}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: f, ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(balancer.Close)
	f.servedEngine = servedEngine{t: t, url: balancer.URL, redis: store.Client()}
	return f
}

// RoundTrip takes the nodes in turn, and passes over one that refuses the connection.
func (f *fleet) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body) // the node refuses what is cut short
	}
	f.mu.Lock()
	if len(f.rotation) > 0 {
		f.rotation = append(f.rotation[1:], f.rotation[0])
	}
	nodes := slices.Clone(f.rotation)
	f.mu.Unlock()
	for _, n := range nodes {
		out := request.Clone(request.Context())
		if out.URL.Scheme, out.URL.Host = "http", n.address; len(body) > 0 {
			out.Body = io.NopCloser(bytes.NewReader(body))
		}
		if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(out); !errors.Is(err, syscall.ECONNREFUSED) {
			return response, err
		}
	}
	return nil, errors.New("no node is up")
}

// route sets the nodes that new requests go to, as health checks would.
func (f *fleet) route(nodes ...*fleetNode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rotation = slices.Clone(nodes)
}

type fleetNode struct {
	t       *testing.T
	address string
	process *os.Process
	logPath string
	exited  chan struct{}
}

// startNode runs a node, which gets no requests until it is routed to.
func (f *fleet) startNode() *fleetNode {
	t := f.t
	n := &fleetNode{t: t, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	logFile, err := os.Create(n.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = logFile.Close() }()
	cmd := exec.Command(f.program, append([]string{"serve", "--listen", "127.0.0.1:0", "--rtc-listen", "127.0.0.1:0"}, f.flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), logFile, logFile
	cmd.Env = []string{
		dieOnRace, "CALLENGINE_VOICE_MODEL=none",
		"CALLENGINE_LOG_LEVEL=debug", "OPENAI_API_KEY=" + fleetModelKey,
		"CALLENGINE_API_KEY=" + browserKey, "CALLENGINE_TWILIO_AUTH_TOKEN=" + fleetTwilioToken,
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	n.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(n.exited)
	}()
	t.Cleanup(func() {
		_ = n.process.Kill() // it may have exited
		<-n.exited
		text := n.log()
		for _, secret := range []string{browserKey, fleetModelKey, fleetTwilioToken, "ticket_"} {
			if strings.Contains(text, secret) {
				t.Errorf("%s is in a node's log", secret)
			}
		}
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", n.address, text[max(0, len(text)-3000):])
		}
	})
	pollUntil(t, "the node to log its address", func() bool {
		n.address = strings.TrimPrefix(loggedURL.FindString(n.log()), "http://")
		return n.address != ""
	})
	return n
}

func (n *fleetNode) log() string {
	text, _ := os.ReadFile(n.logPath) // the test made it
	return string(text)
}

func (n *fleetNode) signal(signal syscall.Signal) {
	if err := n.process.Signal(signal); err != nil {
		n.t.Fatal(err)
	}
}

// send makes a request through the balancer, and returns the body of a successful reply.
func (f *fleet) send(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+browserKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, path, response.Status, reply)
	}
	return reply, err
}

func (f *fleet) must(method, path, body string) []byte {
	f.t.Helper()
	reply, err := f.send(method, path, body)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply
}

func (f *fleet) ticket() string {
	var issued struct{ Ticket string }
	if err := json.Unmarshal(f.must(http.MethodPost, "/v1/tickets", "{}"), &issued); err != nil {
		f.t.Fatal(err)
	}
	return issued.Ticket
}

func (f *fleet) say(sessionID, text string) {
	f.t.Helper()
	f.must(http.MethodPost, "/v1/calls/"+sessionID+"/messages", fmt.Sprintf(`{"text": %q}`, text))
}

// ask types a turn, and waits for an agent to give that answer.
func (f *fleet) ask(sessionID, text, answer string) {
	f.t.Helper()
	before := len(f.events(sessionID))
	f.say(sessionID, text)
	pollUntil(f.t, "the answer "+answer, func() bool {
		events := f.events(sessionID)[before:]
		asked := slices.IndexFunc(events, func(e streamedEvent) bool { return e.Payload["text"] == text })
		return asked >= 0 && slices.ContainsFunc(events[asked:], func(e streamedEvent) bool { return e.Payload["text"] == answer })
	})
}

// story checks that a call's events have no gap or repeat, and outlines them.
func (f *fleet) story(sessionID string) string {
	f.t.Helper()
	var story []string
	for i, event := range f.events(sessionID) {
		if event.Seq != i+1 {
			f.t.Errorf("event %d of %s has seq %d", i+1, sessionID, event.Seq)
		}
		switch event.Type {
		case "agent.handoff":
			story = append(story, fmt.Sprint(event.Payload["to_name"]))
		case "call.ended":
			story = append(story, fmt.Sprint(event.Payload["reason"]))
		case "call.resumed", "agent.handoff_failed":
			story = append(story, event.Type)
		}
	}
	return strings.Join(story, ", ")
}

func (f *fleet) wantStory(sessionID, want string) {
	f.t.Helper()
	if got := f.story(sessionID); got != want {
		f.t.Errorf("the call went %q, want %q", got, want)
	}
}
