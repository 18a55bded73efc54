package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

const (
	privateMarker   = "zqprivatemarker"
	sensitiveMarker = "zqsensitivemarker"
)

const privateTeam = `
models: {main: {provider: openai, url: "%s"}}
agents:
  - name: Desk
    voice: marin
    gather: [{name: member, sensitive: true}]
    handoffs:
      - {name: Vault, description: secrets, context: summary, pass: [member], return: true}
      - {name: Shop, description: shopping, pass: [member, request]}
  - name: Vault
    voice: cedar
    private: true
    gather: [member, word]
    tools: [{name: check, parameters: {type: object, properties: {word: {type: integer}}}}]
    handoffs: [{name: Desk, description: back, context: summary, recent_turns: 10, pass: [request]}]
  - name: Shop
    voice: ash
    instructions: The member is {{fields.member}}.
    gather: [member]
`

// blabber repeats each marker in every place that a model can put it.
func blabber(c scripted.Context) scripted.Reply {
	say := func(text string) scripted.Part { return scripted.Say(text, 40*time.Millisecond) }
	last := c.Last()
	switch {
	case last.Kind != scripted.User:
	case c.Voice == "marin" && strings.Contains(last.Text, sensitiveMarker):
		return scripted.Do(say("So, "+sensitiveMarker), scripted.Call("save_fields", `{"member": "`+sensitiveMarker+`"}`),
			scripted.Call("handoff_to_vault", `{"summary": "They are `+sensitiveMarker+`."}`))
	case c.Voice == "cedar" && strings.Contains(last.Text, privateMarker):
		arguments := fmt.Sprintf(`{"word": %q, %[1]q: %[1]q, "summary": %[1]q}`, privateMarker)
		return scripted.Do(say("So, "+privateMarker), scripted.Call("save_fields", arguments), scripted.Call("check", arguments),
			scripted.Call("handoff_to_desk", arguments))
	case c.Voice == "marin" && last.Text == "shop":
		return scripted.Do(scripted.Call("handoff_to_shop", "{}"))
	}
	return scripted.Do(say("Go on."))
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(data)
}

func TestMarkersStayWhereTheyWerePlanted(t *testing.T) {
	models := scripted.New(scripted.Options{Script: blabber, Record: true})
	provider := httptest.NewServer(models)
	t.Cleanup(provider.Close)
	t.Cleanup(models.Close)
	var log lockedBuffer
	config := server.Config{
		Team: loadTeam(t, fmt.Sprintf(privateTeam, strings.Replace(provider.URL, "http", "ws", 1))), Log: zerolog.New(&log).Level(zerolog.TraceLevel),
	}
	var store *redis.Client
	if _, err := exec.LookPath("redis-server"); err == nil {
		started := redistest.Start(t)
		config.Redis, store = started.URL, started.Client()
	}
	n := startAsIs(t, config)
	line, path := n.place()

	// The record is read all through the call, since it shows the active agent's fields.
	var replies strings.Builder
	awaitRecord := func(want string) {
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			record := n.expect(http.StatusOK, "GET "+path, "").body
			if replies.WriteString(record); strings.Contains(record, want) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("no %s in %s", want, record)
			}
		}
	}
	for _, turn := range [][2]string{{"I am " + sensitiveMarker, "Vault"}, {"The word is " + privateMarker, "Desk"}, {"shop", "Shop"}} {
		n.expect(http.StatusAccepted, "POST "+path+"/messages", fmt.Sprintf(`{"text": %q}`, turn[0]))
		awaitRecord(fmt.Sprintf(`"to_name":%q`, turn[1]))
	}
	n.expect(http.StatusNoContent, "DELETE "+path, "")
	awaitRecord(`"call.ended"`)
	for _, route := range []string{"/v1/calls", path + "/explanation", path + "/explanation?field=member", path + "/explanation?field=word", "/v1/events?follow=false", "/metrics"} {
		replies.WriteString(n.expect(http.StatusOK, "GET "+route, "").body)
	}
	n.expect(http.StatusOK, "GET "+path+"/explanation?field=member", "").has(t, `"way":"pass"`, "[masked]")

	// Each place must also hold something, or it was not really looked in.
	expectClean := func(t *testing.T, text, proof string, markers ...string) {
		t.Helper()
		if !strings.Contains(text, proof) {
			t.Errorf("no %s in %.2000s", proof, text)
		}
		for _, marker := range markers {
			if at := strings.Index(text, marker); at >= 0 {
				t.Errorf("%s got out: …%s", marker, text[max(at-300, 0):at+len(marker)])
			}
		}
	}
	t.Run("sockets", func(t *testing.T) {
		sent := map[string]string{}
		for _, record := range models.Records() {
			for _, event := range record.Events {
				sent[record.Voice] += string(event.JSON)
			}
		}
		expectClean(t, sent["cedar"], privateMarker)
		expectClean(t, sent["marin"], sensitiveMarker, privateMarker)
		expectClean(t, sent["ash"], sensitiveMarker, privateMarker)
	})
	t.Run("replies", func(t *testing.T) { expectClean(t, replies.String(), `"private":true`, privateMarker, sensitiveMarker) })
	t.Run("log", func(t *testing.T) {
		log.Lock()
		defer log.Unlock()
		expectClean(t, log.text.String(), "tool failed", privateMarker, sensitiveMarker)
	})
	t.Run("redis", func(t *testing.T) {
		if store == nil {
			t.Skip("redis-server is not installed")
		}
		for _, key := range []string{"callengine:events", "callengine:call:{" + line.ID() + "}:events"} {
			stored, err := json.Marshal(store.XRange(t.Context(), key, "-", "+").Val())
			if err != nil {
				t.Fatal(err)
			}
			expectClean(t, string(stored), "thread_resume", privateMarker, sensitiveMarker)
		}
	})
}

func TestExplanationOfAnUnknownCall(t *testing.T) {
	start(t, server.Config{}).expect(http.StatusNotFound, "GET /v1/calls/nonsense/explanation", "")
}
