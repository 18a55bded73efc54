package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/caller"
)

const testKey = "test-key"

const twoAgents = `
models: {main: {provider: scripted}}
userdata: {card: {sensitive: true}}
agents:
  - name: Desk
    instructions: Help.
    handoffs: [{name: Billing, description: money, context: summary}]
  - name: Billing
    instructions: Bill.
`

func loadTeam(t *testing.T, text string) *agents.Team {
	t.Helper()
	team, err := agents.LoadFS(fstest.MapFS{"team.yaml": {Data: []byte(text)}}, "team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return team
}

// node is a running server, seen by a client that has a token.
type node struct {
	*server.Server
	t     *testing.T
	token string
}

func start(t *testing.T, config server.Config) node {
	t.Helper()
	config.Team = loadTeam(t, twoAgents)
	return startAsIs(t, config)
}

func startAsIs(t *testing.T, config server.Config) node {
	t.Helper()
	if config.Getenv == nil {
		config.Getenv = func(string) string { return "" }
	}
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Shutdown(t.Context()); err != nil { // the context has ended, so calls are hung up
			t.Error(err)
		}
	})
	return node{s, t, config.APIKey}
}

func (n node) as(token string) node { return node{n.Server, n.t, token} }

func (n node) dial() (*caller.Call, error) {
	line, err := caller.Dial(n.t.Context(), caller.Config{Server: n.URL(), APIKey: n.token, Codec: media.PCMU})
	if err == nil {
		n.t.Cleanup(line.Close)
	}
	return line, err
}

// place starts a call, and returns it with its path.
func (n node) place() (*caller.Call, string) {
	n.t.Helper()
	line, err := n.dial()
	if err != nil {
		n.t.Fatal(err)
	}
	return line, "/v1/calls/" + line.ID()
}

func (n node) expectRefusedCall(status int) {
	n.t.Helper()
	_, err := n.dial()
	if problem, ok := errors.AsType[*caller.Problem](err); !ok || problem.Status != status {
		n.t.Errorf("the call gave %v, want the status %d", err, status)
	}
}

type reply struct {
	header http.Header
	body   string
}

// expect makes a request, with headers as pairs of name and value. Every refusal must be a problem document.
func (n node) expect(status int, route, body string, headers ...string) reply {
	n.t.Helper()
	response := n.send(route, body, headers...)
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		n.t.Fatalf("%s %v gave %d, want %d: %.300s %v", route, headers, response.StatusCode, status, data, err)
	}
	if kind := response.Header.Get("Content-Type"); status >= 400 && kind != "application/problem+json" {
		n.t.Errorf("%s refused with %s: %s", route, kind, data)
	}
	return reply{response.Header, string(data)}
}

func (n node) send(route, body string, headers ...string) *http.Response {
	n.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	ctx, cancel := context.WithTimeout(n.t.Context(), 30*time.Second)
	n.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, n.URL()+path, strings.NewReader(body))
	if err != nil {
		n.t.Fatal(err)
	}
	request.Close = true
	if n.token != "" {
		request.Header.Set("Authorization", "Bearer "+n.token)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (r reply) has(t *testing.T, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(r.body, want) {
			t.Errorf("no %s in %.2000s", want, r.body)
		}
	}
}

func (r reply) lacks(t *testing.T, unwanted string) {
	t.Helper()
	if strings.Contains(r.body, unwanted) {
		t.Errorf("%s is in %.2000s", unwanted, r.body)
	}
}

func (r reply) field(t *testing.T, name string) string {
	t.Helper()
	var fields map[string]any
	if err := json.Unmarshal([]byte(r.body), &fields); err != nil {
		t.Fatal(err)
	}
	value, _ := fields[name].(string)
	return value
}

// await returns the payload of a call's first event of a type.
func (n node) await(line *caller.Call, eventType string) reply {
	n.t.Helper()
	return n.awaitOf(line.ID(), eventType)
}

func (n node) awaitOf(sessionID, eventType string) reply {
	n.t.Helper()
	api, err := client.New(n.URL(), n.token)
	if err != nil {
		n.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(n.t.Context(), 30*time.Second)
	defer cancel()
	var found reply
	err = api.Events(ctx, client.Query{SessionID: sessionID, Types: []string{eventType}, Follow: true}, func(e call.Event) error {
		found.body = string(e.Payload)
		return io.EOF
	})
	if !errors.Is(err, io.EOF) {
		n.t.Fatalf("no %s came: %v", eventType, err)
	}
	return found
}
