package openai

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

const (
	testKey = "sk-test-0123456789"
	cold    = -1 // a Config.Warm
)

// bubble runs a subtest in virtual time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// modelOf returns a model that reaches handler, and nothing else, in memory.
func modelOf(t *testing.T, handler http.Handler, config Config) *Model {
	network := memnet.New()
	t.Cleanup(network.Close)
	network.Serve("model.test", handler)
	config.HTTPClient = network.Client()
	config.URL = cmp.Or(config.URL, "ws://model.test/v1/realtime")
	model := New(config)
	t.Cleanup(model.Close)
	return model
}

// rig is a model and its scripted server. Every test that uses one also checks
// that the client broke no rule of the protocol, and sent only valid events.
type rig struct {
	*Model
	t      *testing.T
	server *scripted.Server
}

// newRig returns when the warm sockets, if any, have connected.
func newRig(t *testing.T, warm int, options scripted.Options) *rig {
	options.Record = true
	server := scripted.New(options)
	t.Cleanup(func() {
		server.Close()
		for _, violation := range server.Violations() {
			t.Error(violation)
		}
		for _, record := range server.Records() {
			checkSchema(t, record.Events)
		}
	})
	r := &rig{modelOf(t, server, Config{APIKey: testKey, Warm: warm}), t, server}
	time.Sleep(options.Profile.Connect + 2*options.Profile.Latency)
	synctest.Wait()
	return r
}

func (r *rig) open(setup llm.Setup) *sessiontest.Session {
	s := sessiontest.Open(r.t, r.Model)
	s.Prepare(setup)
	return s
}

// opening prepares a session and asks it to speak, as a handoff does.
func (r *rig) opening(history ...llm.Item) *sessiontest.Session {
	s := r.open(setupOf(history...))
	s.Respond(llm.Prompt{})
	return s
}

// used is the newest connection that has been configured.
func (r *rig) used() *scripted.Session {
	r.t.Helper()
	for _, session := range slices.Backward(r.server.Sessions()) {
		if session.Record().Configured {
			return session
		}
	}
	r.t.Fatal("no connection has been configured")
	return nil
}

// sent returns the used connection's client events of one type.
func (r *rig) sent(kind string) []scripted.ClientEvent {
	return slices.DeleteFunc(slices.Clone(r.used().Record().Events), func(e scripted.ClientEvent) bool { return e.Type != kind })
}

// spare counts the open connections that no session has used.
func (r *rig) spare() (count int) {
	synctest.Wait()
	for _, record := range r.server.Records() {
		if !record.Closed && !record.Configured {
			count++
		}
	}
	return count
}

func always(reply scripted.Reply) scripted.Script {
	return func(scripted.Context) scripted.Reply { return reply }
}

func faulty(faults scripted.Faults) func(scripted.Context) scripted.Faults {
	return func(scripted.Context) scripted.Faults { return faults }
}

func setupOf(history ...llm.Item) llm.Setup {
	return llm.Setup{Instructions: "You handle billing.", Format: audio.PCMU, History: history}
}

// talk is n items, the caller's and an agent's in turn.
func talk(n int) (items []llm.Item) {
	for i := range n {
		role := []llm.Role{llm.Caller, llm.Agent}[i%2]
		items = append(items, llm.Item{ID: fmt.Sprint("m", i), Role: role, Speaker: "Front desk", Text: fmt.Sprintf("<%d>", i)})
	}
	return items
}

// sending is a server that sends these messages and then only reads.
func sending(messages ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		conn.SetReadLimit(-1)
		for _, message := range messages {
			if conn.Write(context.Background(), websocket.MessageText, []byte(message)) != nil {
				return
			}
		}
		for err == nil {
			_, _, err = conn.Read(context.Background())
		}
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
