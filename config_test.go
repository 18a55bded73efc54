package callengine_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

func TestTheHandlerWorksUnderAPrefixOfTheProgramsMux(t *testing.T) {
	events := newInbox()
	server := start(t, callengine.Config{
		NoListener: true, APIKey: "key", OnEvent: events.add, ICEServers: []string{"stun:127.0.0.1:3478"}, Pprof: true,
		TwilioAuthToken: "12345", PublicURL: "https://calls.example.com/voice",
	})
	if server.URL() != "" || server.SIPAddr().IsValid() {
		t.Errorf("it listens at %q and %v", server.URL(), server.SIPAddr())
	}
	locations := make(chan string, 1)
	mux := http.NewServeMux()
	mux.Handle("/voice/", http.StripPrefix("/voice", server.Handler()))
	mux.Handle("/slash/", http.StripPrefix("/slash/", server.Handler()))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mux.ServeHTTP(w, r); r.URL.Path == "/voice/v1/calls" && r.Method == http.MethodPost {
			locations <- w.Header().Get("Location")
		}
	}))
	t.Cleanup(site.Close)

	browser, err := caller.Dial(t.Context(), caller.Config{Server: site.URL + "/voice", APIKey: "key", Codec: media.PCMU})
	check(t, err)
	t.Cleanup(browser.Close)
	if location := <-locations; location != "/voice/v1/calls/"+browser.ID() {
		t.Errorf("the call is said to be at %q", location)
	}
	await[*event.CallStarted](t, events)

	for _, prefix := range []string{"/voice", "/slash"} {
		for _, page := range []struct{ path, key, want string }{
			{"/", "", "<title>"},
			{"/js/api.js", "", "import"},
			{"/openapi.json", "", `"servers":[{"url":"` + prefix + `"}]`},
			{"/v1/calls", "key", browser.ID()},
			{"/v1/calls", "", `"status":401`},
			{"/v1/events?follow=false", "key", "call.started"},
			{"/v1/ice-servers", "key", "stun:127.0.0.1:3478"},
			{"/debug/pprof/", "key", "goroutine"},
		} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, site.URL+prefix+page.path, nil)
			check(t, err)
			request.Header.Set("Authorization", "Bearer "+page.key)
			response, err := site.Client().Do(request)
			check(t, err)
			body, _ := io.ReadAll(response.Body)
			if _ = response.Body.Close(); !strings.Contains(string(body), page.want) {
				t.Errorf("%s%s lacks %s: %.300s", prefix, page.path, page.want, body)
			}
		}
	}

	twilio := twiliotest.Account{Server: site.URL, Token: "12345"}
	stream, err := twilio.Continue(t.Context(), twiliotest.Stream{CallSID: "CA1", Next: "https://calls.example.com/voice/twilio/voice"})
	if err != nil || stream.URL != "wss://calls.example.com/voice/twilio/stream" {
		t.Fatalf("the webhook gave the stream %q and %v", stream.URL, err)
	}
	twilio.Server += "/voice"
	phone, err := twilio.Open(t.Context(), stream)
	check(t, err)
	t.Cleanup(phone.Close)
	if _, started := await[*event.CallStarted](t, events); started.Channel != "twilio" {
		t.Errorf("the second call began as %+v", started)
	}
}

func TestWithNoKeyTheHandlerAnswersOnlyThisMachine(t *testing.T) {
	handler := start(t, callengine.Config{NoListener: true}).Handler()
	for peer, want := range map[string]int{"127.0.0.1:4000": 200, "[::1]:4000": 200, "192.0.2.1:4000": 403} {
		request, reply := httptest.NewRequest(http.MethodGet, "http://localhost/v1/calls", nil), httptest.NewRecorder()
		request.RemoteAddr = peer
		if handler.ServeHTTP(reply, request); reply.Code != want {
			t.Errorf("%s got %d, want %d", peer, reply.Code, want)
		}
	}
}

func TestAKeyOfTheFileWorksOnceItIsReloaded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "keys.yaml")
	check(t, os.WriteFile(file, []byte("[]"), 0o600))
	server := start(t, callengine.Config{NoListener: true, APIKeys: file})
	check(t, os.WriteFile(file, fmt.Appendf(nil, "- {name: analyst, sha256: %x, scopes: [read]}", sha256.Sum256([]byte("key"))), 0o600))
	for _, want := range []int{401, 200} {
		request, reply := httptest.NewRequest(http.MethodGet, "/v1/calls", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer key")
		if server.Handler().ServeHTTP(reply, request); reply.Code != want {
			t.Errorf("the key got %d, want %d", reply.Code, want)
		}
		check(t, server.ReloadKeys())
	}
}

func TestOneServerTransfersToAnotherOverSIP(t *testing.T) {
	atOffice, atDesk := newInbox(), newInbox()
	office := start(t, callengine.Config{OnEvent: atOffice.add, SIP: callengine.SIPConfig{Listen: "127.0.0.1:0", User: "desk", Password: "sesame"}})
	desk := start(t, callengine.Config{
		OnEvent: atDesk.add,
		SIP:     callengine.SIPConfig{Trunk: "sip:" + office.SIPAddr().String(), TrunkUser: "desk", TrunkPassword: "sesame", CallerID: "+15550100"},
		Team: parse(t, `
models: {main: {provider: scripted}}
agents: [{name: Desk, on_enter: [{transfer: {to: "tel:+15550199", mode: cold}}]}]`),
	})
	place(t, desk, call.Request{})
	if _, transfer := await[*event.CallTransfer](t, atDesk); transfer.Outcome != "connected" {
		t.Fatalf("the transfer ended as %+v", transfer)
	}
	if _, started := await[*event.CallStarted](t, atOffice); started.Channel != "sip" || started.From != "+15550100" || started.To != "+15550199" {
		t.Errorf("the office's call began as %+v", started)
	}
}

func TestTheTimeoutsEndCalls(t *testing.T) {
	for want, config := range map[string]callengine.Config{
		"max_duration": {MaxDuration: 100 * time.Millisecond},
		"idle":         {IdleTimeout: 100 * time.Millisecond},
	} {
		events := newInbox()
		config.OnEvent = events.add
		place(t, start(t, config), call.Request{})
		if _, ended := await[*event.CallEnded](t, events); ended.Reason != want {
			t.Errorf("the call ended for %q, want %q", ended.Reason, want)
		}
	}
}
