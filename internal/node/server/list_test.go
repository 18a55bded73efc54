package server_test

import (
	"testing"

	"github.com/callengine/callengine/internal/node/server"
)

func TestCallsAreFoundByTheirFilters(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{})
	line, path := n.as(n.expect(201, "POST /v1/tickets", `{"contact": "customer 7"}`).field(t, "ticket")).place()
	n.expect(202, "POST "+path+"/handoff", `{"name": "Billing"}`)
	n.await(line, "agent.handoff")
	n.expect(204, "DELETE "+path, "")
	n.await(line, "call.ended")
	n.expect(200, "GET /v1/calls?agent=desk&contact=customer+7&reason=api&team=default&since=1h&until=2999-01-01T00:00:00+01:00", "").has(t, line.ID())
	for _, filter := range []string{"agent=Sales", "contact=customer", "reason=idle", "team=other", "from=5550100", "call_id=x", "until=1h", "since=2999-01-01T00:00:00Z"} {
		n.expect(200, "GET /v1/calls?"+filter, "").has(t, `"calls":[]`)
	}
	byNumber := n.expect(201, "POST /v1/calls", `{"channel": "text", "contact": "+14155550100"}`).field(t, "session_id")
	n.expect(200, "GET /v1/calls?contact=+14155550100", "").has(t, byNumber)
	n.expect(422, "GET /v1/calls?agent=Desk&agent=Sales", "").has(t, "query.agent: give each filter once")
	n.expect(422, "GET /v1/calls?until=yesterday", "").has(t, "until must be")
	n.expect(422, "GET /v1/calls?since=1h&until=2h", "").has(t, "later than until")
}
