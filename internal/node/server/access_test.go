package server_test

import (
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

const shop = "https://shop.example.com"

func TestEveryRouteWantsTheKey(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{APIKey: testKey + "\n", Pprof: true}).as("")
	var document struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal([]byte(n.expect(200, "GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	routes := []string{"GET /debug/pprof/"}
	for path, methods := range document.Paths {
		for method := range methods {
			if strings.HasPrefix(path, "/v1/") {
				routes = append(routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	if len(routes) < 11 {
		t.Fatalf("the document has only %v", routes)
	}
	for _, route := range append(routes, "GET /%761/calls", "GET //v1/calls", "GET /x/../v1/calls") {
		for _, token := range []string{"", "wrong", testKey + "x", "ticket_UNKNOWN"} {
			n.as(token).expect(401, route, "{}")
		}
	}
	for _, route := range []string{"GET /healthz", "GET /readyz", "GET /metrics", "GET /"} {
		n.expect(200, route, "", "Host", "calls.example.com")
	}
	n.expect(200, "GET /v1/calls", "", "Authorization", "bearer "+testKey, "Host", "calls.example.com")
	n.as(testKey).expect(200, "GET /debug/pprof/", "")
}

func TestWithoutAKeyOnlyTheOwnOriginIsServed(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{AllowOrigins: []string{shop + "/"}})
	n.expect(200, "GET /v1/calls", "", "Origin", n.URL())
	n.expect(200, "GET /v1/calls", "", "Origin", "http://localhost:9", "Host", "localhost:9")
	for _, origin := range []string{"https://elsewhere.example", "null", "http://127.0.0.1:9", shop} {
		n.expect(403, "POST /v1/tickets", "{}", "Origin", origin)
	}
	for _, host := range []string{"elsewhere.example", "127.0.0.1.elsewhere.example:8080"} {
		n.expect(403, "GET /v1/calls", "", "Host", host, "Origin", "http://"+host)
	}
	if response := n.send("GET /debug/pprof/", ""); response.StatusCode != 404 {
		t.Errorf("without --pprof, the profiles gave %s", response.Status)
	}

	browser := n.as(n.expect(201, "POST /v1/tickets", "").field(t, "ticket"))
	for _, answer := range []reply{
		n.expect(204, "OPTIONS /v1/calls", "", "Origin", shop),
		browser.expect(422, "POST /v1/calls", `{"sdp": "x"}`, "Origin", shop),
	} {
		if got := answer.header.Get("Access-Control-Allow-Origin"); got != shop {
			t.Errorf("the allowed origin is %q", got)
		}
	}
	refusal := browser.expect(403, "POST /v1/calls", `{"sdp": "x"}`, "Origin", "https://elsewhere.example")
	if got := refusal.header.Get("Access-Control-Allow-Origin"); got != "" {
		t.Errorf("the origin %q is allowed", got)
	}
}

func TestATicketServesOneCallOnAnyNode(t *testing.T) {
	t.Parallel()
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey}
	a, b := start(t, config), start(t, config)
	_, otherPath := a.place()
	ticket := a.expect(201, "POST /v1/tickets", `{"agent": "Billing", "userdata": {"id": 12345678901234567891}}`).field(t, "ticket")
	browser := b.as(ticket)

	browser.expect(403, "POST /v1/calls", `{"sdp": "x", "agent": "Desk"}`)
	browser.expect(403, "POST /v1/calls", `{"sdp": "x", "userdata": {"id": 1}}`)
	browser.expect(422, "POST /v1/calls", `{"sdp": "x"}`)
	line, path := browser.place()
	b.expect(200, "GET "+path, "").has(t, `"agent":"Billing"`, `"id":12345678901234567891`)
	a.as(ticket).expectRefusedCall(401)

	for _, route := range []string{
		"GET " + path, "POST " + path + "/handoff", "PATCH " + path + "/userdata", "DELETE " + path + "?erase=true",
		"DELETE " + otherPath, "POST " + otherPath + "/messages", "GET /v1/calls", "GET /v1/events", "GET /v1/team", "POST /v1/tickets",
	} {
		browser.expect(403, route, "{}")
	}
	a.as(ticket).expect(202, "POST "+path+"/messages", `{"text": "hello"}`)
	a.as(ticket).expect(204, "DELETE "+path, "")
	<-line.Done()
}

func TestOfRacingUsesOfATicketOneWins(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{APIKey: testKey})
	browser := n.as(n.expect(201, "POST /v1/tickets", "{}").field(t, "ticket"))
	var dials sync.WaitGroup
	var placed atomic.Int32
	for range 6 {
		dials.Go(func() {
			if _, err := browser.dial(); err == nil {
				placed.Add(1)
			}
		})
	}
	dials.Wait()
	if placed.Load() != 1 {
		t.Errorf("one ticket placed %d calls", placed.Load())
	}
}

func TestATicketThatLosesTheLastPlaceIsNotUsedUp(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	small := start(t, server.Config{Redis: redis.URL, APIKey: testKey, MaxCalls: 1})
	roomy := start(t, server.Config{Redis: redis.URL, APIKey: testKey})
	const racers = 6
	var dials sync.WaitGroup
	refused, together := make(chan string, racers), make(chan struct{})
	for range racers {
		ticket := small.expect(201, "POST /v1/tickets", `{"agent": "Billing"}`).field(t, "ticket")
		dials.Go(func() {
			<-together
			if _, err := small.as(ticket).dial(); err != nil {
				refused <- ticket
			}
		})
	}
	close(together)
	dials.Wait()
	close(refused)

	keys, unused := redis.Client(), 0
	for _, key := range keys.Keys(t.Context(), "callengine:ticket:*").Val() {
		if keys.TTL(t.Context(), key).Val() <= 2*time.Minute {
			unused++
		}
	}
	if len(refused) != racers-1 || unused != racers-1 {
		t.Errorf("of %d tickets, %d were refused and %d still expire as unused ones do", racers, len(refused), unused)
	}
	for ticket := range refused {
		_, path := roomy.as(ticket).place()
		roomy.expect(200, "GET "+path, "").has(t, `"agent":"Billing"`)
	}
}

func TestNoSecretIsLogged(t *testing.T) {
	t.Parallel()
	const secret = "zqsecret"
	var log lockedBuffer
	n := start(t, server.Config{
		APIKey: secret + "-key", TwilioAuthToken: secret + "-twilio", ICEServers: []string{"turn:user:" + secret + "@127.0.0.1:9"},
		Log: zerolog.New(&log).Level(zerolog.TraceLevel),
	})
	n.as(secret+"-wrong").expect(401, "GET /v1/calls?key="+secret, "")
	n.as("ticket_"+secret).expect(401, "POST /v1/calls", "{}")
	n.send("POST /twilio/voice", "", "X-Twilio-Signature", secret)
	ticket := n.expect(201, "POST /v1/tickets", "{}").field(t, "ticket")
	_, path := n.as(ticket).place()
	n.as(ticket).expect(403, "GET "+path, "")
	n.as(ticket).expect(204, "DELETE "+path, "")

	log.Lock()
	defer log.Unlock()
	logged := reply{body: log.text.String()}
	logged.has(t, "call started")
	logged.lacks(t, secret)
	logged.lacks(t, strings.TrimPrefix(ticket, "ticket_"))
}
