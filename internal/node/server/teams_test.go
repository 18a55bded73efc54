package server_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/server"
)

func TestTwoTeamsOnOneNode(t *testing.T) {
	const gated = twoAgents + "  - name: Refunds\nname: sales\nrules: [{reach: Refunds, only_through: Billing}]\n"
	sales := loadTeam(t, gated)
	n := startAsIs(t, server.Config{APIKey: testKey, Team: loadTeam(t, twoAgents), Others: []*agents.Team{sales}})
	version, _ := json.Marshal(sales.Version)
	labels := `"team":"sales","team_version":` + string(version)

	n.expect(http.StatusUnprocessableEntity, "POST /v1/tickets", `{"team":"other"}`)
	n.expect(http.StatusConflict, "POST /v1/tickets", `{"team":"sales","agent":"Refunds"}`).has(t, "RULE_BROKEN")
	n.expect(http.StatusConflict, "POST /v1/calls", `{"sdp":"x","team":"sales","agent":"Refunds"}`)
	holder := n.as(n.expect(http.StatusCreated, "POST /v1/tickets", `{"team":"sales"}`).field(t, "ticket"))
	holder.expect(http.StatusForbidden, "POST /v1/calls", `{"sdp":"x","team":"default"}`)
	line, path := holder.place()
	plain, _ := n.place()
	n.await(line, "call.started").has(t, labels)
	n.await(plain, "call.started").has(t, `"team":"default"`)

	// A reload leaves a call its team and its rules.
	n.expect(http.StatusOK, "GET /v1/team?team=sales", "").has(t, `"name":"Refunds"`, `"name":"default"`)
	if err := n.SetTeam(loadTeam(t, twoAgents)); err != nil {
		t.Fatal(err)
	}
	n.expect(http.StatusNotFound, "GET /v1/team?team=sales", "")
	n.expect(http.StatusConflict, "POST "+path+"/handoff", `{"name":"Refunds"}`).has(t, "Desk → Refunds")
	n.expect(http.StatusAccepted, "POST "+path+"/handoff", `{"name":"Billing"}`)
	n.await(line, "agent.handoff")

	n.expect(http.StatusOK, "GET /v1/calls", "").has(t, labels)
	n.expect(http.StatusOK, "GET /metrics", "").has(t, `callengine_team_handoffs_total{outcome="completed",team="sales",team_version=`+string(version)+`} 1`)
	n.expect(http.StatusOK, "GET /v1/stats", "").has(t, `"calls":2`, `"team":"sales","from":"Desk","to":"Billing","handoffs":1`)
	n.expect(http.StatusOK, "GET /v1/stats?by=team_version&since=7d", "").has(t, labels+`,"calls":1,"handoffs":1`)
	n.expect(http.StatusUnprocessableEntity, "GET /v1/stats?since=yesterday", "")
	n.as("").expect(http.StatusUnauthorized, "GET /v1/stats", "")
}
