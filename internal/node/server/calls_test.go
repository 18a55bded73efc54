package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// steer takes a call through every route, on a node that may not be its own.
func steer(t *testing.T, holder, n node) {
	line, path := holder.place()
	holder.await(line, "call.started")
	holder.expect(200, "GET "+path, "")

	n.expect(204, "PATCH "+path+"/userdata", `{"id": 12345678901234567891, "gone": 1, "card": "4111"}`, "Content-Type", "application/merge-patch+json")
	n.expect(204, "PATCH "+path+"/userdata", "\uFEFF"+`{"gone": null}`, "Content-Type", "application/x-www-form-urlencoded")
	n.expect(204, "PATCH "+path+"/userdata", `{}`)
	n.expect(413, "PATCH "+path+"/userdata", fmt.Sprintf(`{"big": %q}`, strings.Repeat("x", 129<<10)))
	n.expect(422, "POST "+path+"/handoff", `{"name": "Nobody"}`).has(t, "Nobody")
	n.expect(422, "POST "+path+"/handoff", `{"name": "Billing", "context": "none", "recent_turns": 0}`)
	n.expect(202, "POST "+path+"/handoff", `{"name": "billing", "context": "Summary", "summary": "Owes 5."}`)
	n.await(line, "agent.handoff").has(t, `"via":"api"`, `"summary":"Owes 5."`)
	n.expect(202, "POST "+path+"/messages", `{"text": "typed words"}`)
	n.expect(200, "GET /v1/calls?status=active", "").has(t, line.ID(), `"next":null`)

	n.expect(204, "DELETE "+path, "")
	<-line.Done()
	n.await(line, "call.ended").has(t, `"reason":"api"`)
	record := n.expect(200, "GET "+path, "")
	record.has(t, `"status":"ended"`, `"agent":"Billing"`, `"id":12345678901234567891`, `"text":"typed words"`)
	record.has(t, `"userdata":{"card":"[masked]","id":12345678901234567891}`)
	record.lacks(t, `"4111"`)
	n.expect(204, "DELETE "+path, "")
	n.expect(409, "POST "+path+"/messages", `{"text": "too late"}`)

	live, livePath := holder.place()
	n.await(live, "call.started")
	for _, erased := range []string{path, livePath} {
		n.expect(204, "DELETE "+erased+"?erase=true", "")
		n.expect(404, "GET "+erased, "")
	}
	n.expect(200, "GET /v1/calls", "").has(t, `"calls":[]`)
	n.expect(200, "GET /v1/events?follow=false", "").lacks(t, "session_id")

	page := holder.expect(200, "GET /metrics", "")
	page.has(t, `callengine_handoffs_total{outcome="completed"} 1`, `callengine_calls_ended_total{reason="api"} 2`, "callengine_tokens_total{")
	page.lacks(t, line.ID())
}

func TestACallIsSteeredThroughTheAPI(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	steer(t, n, n)
}

func TestAnyNodeAnswersForAnyCall(t *testing.T) {
	t.Parallel()
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey}
	steer(t, start(t, config), start(t, config))
}

func TestACallIsHungUpWhileItsToolRuns(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan struct{}), make(chan struct{})
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(asked)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(service.Close)
	config := server.Config{Redis: redistest.Start(t).URL, Team: loadTeam(t, fmt.Sprintf(`
models: {main: {provider: scripted}}
agents: [{name: Desk, on_enter: [{http: {url: %q, timeout: 1m}}]}]`, service.URL))}
	holder, other := startAsIs(t, config), startAsIs(t, config)
	line, path := holder.place()
	<-asked
	holder.expect(200, "GET "+path, "")

	other.expect(204, "DELETE "+path, "")
	<-line.Done()
	holder.expect(503, "DELETE "+path+"?erase=true", "").has(t, "not erased yet")
	close(answer)
	other.await(line, "call.ended").has(t, `"reason":"api"`)
	other.expect(204, "DELETE "+path+"?erase=true", "")
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	padded := func(size int) string { return `{"sdp": "x"}` + strings.Repeat(" ", size-len(`{"sdp": "x"}`)) }
	for _, c := range []struct {
		status             int
		route, body, cause string
	}{
		{400, "POST /v1/calls", ``, "body is required"},
		{400, "POST /v1/calls", `{"sdp": `, "not JSON"},
		{400, "POST /v1/calls", `{"sdp": "x"} more`, "not JSON"},
		{400, "POST /v1/calls", "{\"sdp\": \"caf\xe9\"}", "UTF-8"},
		{422, "POST /v1/calls", `{"userdata": {"card": "4111"}}`, "sdp"},
		{422, "POST /v1/calls", `{"sdp": "x", "user_data": {}}`, "user_data"},
		{422, "POST /v1/calls", `{"sdp": "x", "userdata": []}`, "userdata"},
		{422, "POST /v1/calls", `{"sdp": "x", "agent": "Nobody"}`, "Nobody"},
		{422, "POST /v1/calls", `{"sdp": "x", "agent": null, "userdata": null}`, "offer"},
		{422, "POST /v1/calls", padded(256 << 10), "offer"},
		{413, "POST /v1/calls", padded(256<<10 + 1), "too large"},
		{413, "POST /v1/tickets", fmt.Sprintf(`{"userdata": {"big": %q}}`, strings.Repeat("x", 129<<10)), "userdata"},
		{422, "POST /v1/tickets", `{"agent": "Nobody"}`, "Nobody"},
		{422, "PATCH /v1/calls/x/userdata", `null`, "object"},
		{422, "POST /v1/calls/x/messages", `{"text": ""}`, "text"},
		{404, "POST /v1/calls/x/messages", `{"text": "hello"}`, "no such call"},
		{404, "DELETE /v1/calls/x?erase=true", ``, "no such call"},
		{422, "DELETE /v1/calls/x?erase=please", ``, "erase"},
		{422, "GET /v1/calls?status=over", ``, "active"},
		{422, "GET /v1/calls?limit=1001", ``, "limit"},
		{400, "GET /v1/calls?cursor=nonsense", ``, "cursor"},
		{422, "GET /v1/events?session=x", ``, "session"},
		{404, "GET /v1/events?session_id=x", ``, "no such call"},
		{404, "GET /v1/call", ``, "no such route"},
		{405, "PUT /v1/calls", ``, "PUT"},
	} {
		problem := n.expect(c.status, c.route, c.body)
		if detail := problem.field(t, "detail"); !strings.Contains(detail, c.cause) {
			t.Errorf("%s %.40s: %q does not say %q", c.route, c.body, detail, c.cause)
		}
		problem.lacks(t, "4111")
	}
	n.expect(200, "GET /v1/calls", "").has(t, `"calls":[]`)
}

func TestTheTeamIsOutlined(t *testing.T) {
	t.Parallel()
	own := start(t, server.Config{}).expect(200, "GET /v1/team", "")
	own.has(t, `"entry":"Desk","scripted":true,"example":false`, `"to":"Billing","context":"summary","recent_turns":2,"via":"handoffs"`)
	own.lacks(t, `"script"`)
	startAsIs(t, server.Config{}).expect(200, "GET /v1/team", "").has(t, `"scripted":true,"example":true`, `"script":[{"text":"`)
}
