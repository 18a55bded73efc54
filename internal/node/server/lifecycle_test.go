package server_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestAFullNodeRefusesBeforeItReadsTheOffer(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{MaxCalls: 1})
	n.place()
	if n.expect(503, "POST /v1/calls", `{"sdp": "x"}`).header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	n.expect(503, "GET /readyz", "")
	n.expect(200, "GET /healthz", "")
	n.expect(201, "POST /v1/tickets", "{}")
}

func TestDrainingServesCallsUntilItsTimeIsUp(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	line, path := n.place()
	follower := n.send("GET /v1/events", "")
	ctx, timeUp := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- n.Shutdown(ctx) }()
	for n.send("GET /readyz", "").StatusCode == 200 {
		time.Sleep(time.Millisecond)
	}
	n.expectRefusedCall(503)
	n.expect(202, "POST "+path+"/messages", `{"text": "still here"}`)

	timeUp()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
	<-line.Done()
	followed, _ := io.ReadAll(follower.Body)
	stream := reply{body: string(followed)}
	stream.has(t, "still here", `"reason":"shutdown"`)
	stream.lacks(t, "event: end") // the client must go on with another node
}

func TestANewTeamServesNewCallsOnly(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	old, oldPath := n.place()
	if err := n.SetTeam(loadTeam(t, strings.ReplaceAll(twoAgents, "scripted", "openai, model: m"))); err == nil {
		t.Error("a team without its key was taken")
	}
	n.expect(200, "GET /v1/team", "").has(t, `"scripted":true`)
	if err := n.SetTeam(loadTeam(t, strings.NewReplacer("Desk", "Reception", "Billing", "Accounts").Replace(twoAgents))); err != nil {
		t.Fatal(err)
	}
	fresh, _ := n.place()
	n.await(fresh, "call.started").has(t, "Reception")
	n.expect(202, "POST "+oldPath+"/handoff", `{"name": "Billing"}`)
	n.await(old, "agent.handoff")
}

func TestCallsAreTakenWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	n := start(t, server.Config{Redis: redis.URL})
	redis.Stop()
	n.expect(200, "GET /readyz", "").has(t, "degraded")
	n.expect(503, "GET /v1/events", "").has(t, "Redis")
	line, path := n.place()
	n.expect(204, "DELETE "+path, "")
	redis.Restart()
	for n.send("GET "+path, "").StatusCode != 200 {
		time.Sleep(10 * time.Millisecond)
	}
	n.await(line, "call.ended")
}
