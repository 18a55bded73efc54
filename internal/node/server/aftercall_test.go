package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestTheLastCallBeforeShutdownIsPostedWithItsTicketsContact(t *testing.T) {
	posted := make(chan string, 1)
	crm := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer crm.Close()
	team := loadTeam(t, twoAgents+`on_end: [{http: {url: "`+crm.URL+`", body: "{{record}}"}}]`)
	n := startAsIs(t, server.Config{Team: team, APIKey: testKey})
	n.expect(422, "POST /v1/tickets", `{"contact":"`+strings.Repeat("x", 257)+`"}`)
	browser := n.as(n.expect(201, "POST /v1/tickets", `{"contact":"customer-7"}`).field(t, "ticket"))
	browser.expect(403, "POST /v1/calls", `{"sdp":"x","contact":"customer-8"}`)
	_, path := browser.place()
	n.expect(204, "DELETE "+path, "")
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	select {
	case body := <-posted:
		reply{body: body}.has(t, `"contact":"customer-7"`, `"status":"ended"`)
	default:
		t.Error("the node stopped before on_end ran")
	}
}

func TestACallersNextCallStartsFromTheLast(t *testing.T) {
	model := httptest.NewServer(scripted.New(scripted.Options{Script: func(c scripted.Context) scripted.Reply {
		text := "I know nothing."
		if slices.ContainsFunc(c.Items, func(item scripted.Item) bool {
			return item.Kind == scripted.User && strings.Contains(item.Text, "my bike")
		}) {
			text = "I know of the bike."
		}
		return scripted.Do(scripted.Say(text, 100*time.Millisecond))
	}}))
	defer model.Close()
	n := startAsIs(t, server.Config{APIKey: testKey, Redis: redistest.Start(t).URL, Team: loadTeam(t, `
models: {main: {provider: openai, url: "ws`+strings.TrimPrefix(model.URL, "http")+`"}}
agents: [{name: Desk, greeting: Hello., conversation: {context: transcript}}]`)})
	callAs := func(contact string) (opening reply, path string) {
		line, path := n.as(n.expect(201, "POST /v1/tickets", `{"contact":"`+contact+`"}`).field(t, "ticket")).place()
		return n.await(line, "message"), path
	}
	opening, first := callAs("ada")
	opening.has(t, "I know nothing.")
	n.expect(202, "POST "+first+"/messages", `{"text":"about my bike"}`)
	n.expect(204, "DELETE "+first, "")
	for deadline := time.Now().Add(30 * time.Second); strings.Contains(opening.body, "nothing") && time.Now().Before(deadline); {
		opening, _ = callAs("ada") // the call is filed a moment after its end
	}
	opening.has(t, "I know of the bike.")
	opening, _ = callAs("bob")
	opening.has(t, "I know nothing.")
	n.expect(204, "DELETE "+first+"?erase=true", "")
	opening, _ = callAs("ada")
	opening.has(t, "I know nothing.")
}
