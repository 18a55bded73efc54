package server_test

import (
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestATicketHoldsATextCallThroughAnyNodeAndReadsOnlyItsMessages(t *testing.T) {
	t.Parallel()
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey, APIKeys: writeKeys(t, "", keyLine("night-desk", "steer"))}
	holder, other := start(t, config), start(t, config)
	_, opus := offer(t, media.Opus)
	for _, body := range []string{`{}`, `{"channel": "sms"}`, `{"channel": "webrtc"}`, strings.Replace(opus, "{", `{"channel": "text",`, 1)} {
		holder.expect(422, "POST /v1/calls", body)
	}
	strangers := holder.expect(201, "POST /v1/calls", `{"channel": "text"}`).field(t, "session_id")
	ticket := holder.expect(201, "POST /v1/tickets", `{"userdata": {"tier": "platinum"}}`).field(t, "ticket")
	started := holder.as(ticket).expect(201, "POST /v1/calls", `{"channel": "text"}`)
	started.lacks(t, "sdp")
	id, page := started.field(t, "session_id"), other.as(ticket)
	path := "/v1/calls/" + id

	holder.expect(200, "GET "+path, "").has(t, `"channel":"text"`)
	page.expect(202, "POST "+path+"/messages", `{"text": "hello"}`)
	page.awaitOf(id, "message").has(t, `"text":"hello"`)
	other.expect(202, "POST "+path+"/handoff", `{"name": "Billing", "context": "summary", "summary": "a difficult customer"}`)
	other.awaitOf(id, "agent.handoff")
	other.as("secret-night-desk").expect(202, "POST "+path+"/messages", `{"text": "typed for them"}`)
	for _, route := range []string{"GET " + path, "GET " + path + "/explanation", "GET /v1/events", "GET /v1/events?session_id=" + strangers} {
		page.expect(403, route, "")
	}
	other.expect(409, "POST "+path+"/rejoin", opus)
	page.expect(204, "DELETE "+path, "")

	read := page.expect(200, "GET /v1/events?session_id="+id, "")
	read.has(t, `"role":"user","agent":"Desk"`, `"agent":"Billing","text":"typed for them"`, "event: end")
	for _, hidden := range []string{"platinum", "difficult", "night-desk"} {
		other.expect(200, "GET "+path, "").has(t, hidden)
		read.lacks(t, hidden)
	}
	page.expect(200, "GET /v1/events?type=agent.handoff,call.started&session_id="+id, "").lacks(t, "payload")
	if all, messages := strings.Count(read.body, `"type":`), strings.Count(read.body, `"type":"message"`); all != messages {
		t.Errorf("the ticket read %d events, of which %d are messages", all, messages)
	}
}

func TestATicketCannotTellWhichOfItsNumbersAreSensitive(t *testing.T) {
	t.Parallel()
	const typed = "2 guesses: a 1120, b 1121, c 0 7805, d 0 7806, e zero_five one-one, f zero_five one-two"
	const uniform = "2 guesses: a [masked], b [masked], c [masked], d [masked], e [masked], f [masked]"
	for team, want := range map[string]string{twoAgents: uniform, strings.Replace(twoAgents, "sensitive", "readonly", 1): typed} {
		n := startAsIs(t, server.Config{Team: loadTeam(t, team)})
		page := n.as(n.expect(201, "POST /v1/tickets", `{"userdata": {"card": "078051120"}}`).field(t, "ticket"))
		id := page.expect(201, "POST /v1/calls", `{"channel": "text"}`).field(t, "session_id")
		page.expect(202, "POST /v1/calls/"+id+"/messages", `{"text": "`+typed+`"}`)
		n.expect(204, "DELETE /v1/calls/"+id, "")
		page.expect(200, "GET /v1/events?session_id="+id, "").has(t, want)
		n.expect(200, "GET /v1/calls/"+id, "").has(t, "b 1121")
	}
}
