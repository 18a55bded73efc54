package server_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

var scopes = []string{"call", "read", "steer", "recordings", "erase"}

// keyLine lists a key whose token is its name after "secret-".
func keyLine(name string, scopes ...string) string {
	return fmt.Sprintf("- {name: %s, sha256: %x, scopes: [%s]}\n", name, sha256.Sum256([]byte("secret-"+name)), strings.Join(scopes, ", "))
}

func writeKeys(t *testing.T, path, text string) string {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "keys.yaml")
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryRouteWithEveryScope(t *testing.T) {
	t.Parallel()
	// Who gets in, besides --api-key: keys of one scope, the ticket of the call
	// ("own"), that of another call, which is a "chat", and one that is "unused".
	const anyone = "call read steer recordings erase own chat unused nothing"
	rows := [][2]string{
		{"GET /healthz", anyone},
		{"GET /readyz", anyone},
		{"GET /metrics", anyone},
		{"GET /openapi.json", anyone},
		{"POST /v1/calls", "call unused"},
		{"POST /v1/tickets", "call"},
		{"GET /v1/ice-servers", "call steer own chat unused"},
		{"GET /v1/calls", "read"},
		{"GET /v1/calls/{session_id}", "read"},
		{"GET /v1/calls/{session_id}/explanation", "read"},
		{"GET /v1/events", "read"},
		{"GET /v1/events?session_id={session_id}", "read"}, // the call is not a text call
		{"GET /v1/events?session_id={chat}", "read chat"},
		{"GET /v1/events?session_id={chat}&session_id={session_id}", "read chat"},
		{"GET /v1/calls/{chat}", "read"},
		{"GET /v1/calls/{session_id}?session_id={chat}", "read"},
		{"GET /v1/stats", "read"},
		{"GET /v1/team", "read"},
		{"POST /v1/console/layout", "read"},
		{"POST /v1/calls/{session_id}/messages", "steer own"},
		{"POST /v1/calls/{session_id}/rejoin", "steer own"},
		{"POST /v1/calls/{session_id}/handoff", "steer"},
		{"POST /v1/calls/{session_id}/listen", "steer"},
		{"POST /v1/calls/{session_id}/take", "steer"},
		{"PATCH /v1/calls/{session_id}/userdata", "steer"},
		{"GET /v1/calls/{session_id}/recording", "recordings"},
		{"GET /debug/pprof/", ""},
		{"DELETE /v1/calls/{session_id}", "steer own"},
		{"DELETE /v1/calls/{session_id}?erase=true", "erase"},
	}
	file, tokens := "", map[string]string{"nothing": "", "master": testKey}
	for _, scope := range scopes {
		file, tokens[scope] = file+keyLine(scope, scope), "secret-"+scope
	}
	n := start(t, server.Config{APIKey: testKey, APIKeys: writeKeys(t, "", file), Pprof: true})
	for _, name := range []string{"own", "chat", "unused"} {
		tokens[name] = n.expect(201, "POST /v1/tickets", "{}").field(t, "ticket")
	}
	line, _ := n.as(tokens["own"]).place()
	chat := n.as(tokens["chat"]).expect(201, "POST /v1/calls", `{"channel": "text"}`).field(t, "session_id")
	ids := strings.NewReplacer("{session_id}", line.ID(), "{chat}", chat)

	var document struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal([]byte(n.expect(200, "GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			if !slices.ContainsFunc(rows, func(row [2]string) bool { return row[0] == route }) {
				t.Errorf("%s has no row here: add one, and one to routeAccess in the package api", route)
			}
		}
	}
	for _, row := range rows {
		for who, token := range tokens {
			response := n.as(token).send(ids.Replace(row[0]), "{}")
			_ = response.Body.Close()
			refusal := 403
			if who == "nothing" || row[0] == "POST /v1/calls" && (who == "own" || who == "chat") {
				refusal = 401
			}
			status, admitted := response.StatusCode, slices.Contains(strings.Fields(row[1]+" master"), who)
			if admitted && (status == 401 || status == 403 || status == 405) || !admitted && status != refusal {
				t.Errorf("%s with %s gave %d; it is for: %s", row[0], who, status, row[1])
			}
		}
	}
}

func TestWhatAKeyDoesOnAnyNodeHasItsName(t *testing.T) {
	t.Parallel()
	var log lockedBuffer
	file := keyLine("shop", "call") + keyLine("ops", "steer") + keyLine("privacy", "erase")
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey, APIKeys: writeKeys(t, "", file), Log: zerolog.New(&log)}
	a, b := start(t, config), start(t, config)
	line, path := a.as("secret-shop").place()
	ops := b.as("secret-ops")
	ops.expect(204, "PATCH "+path+"/userdata", `{"tier": "gold"}`)
	ops.expect(202, "POST "+path+"/handoff", `{"name": "Billing"}`)
	a.await(line, "agent.handoff").has(t, `"by":"ops"`)
	ops.expect(202, "POST "+path+"/messages", `{"text": "typed by ops"}`)
	ops.expect(204, "DELETE "+path, "")
	a.await(line, "call.started").has(t, `"by":"shop"`)
	a.await(line, "userdata.updated").has(t, `"by":"ops"`)
	a.await(line, "call.ended").has(t, `"by":"ops"`)
	for event := range strings.Lines(a.expect(200, "GET /v1/events?type=message&session_id="+line.ID(), "").body) {
		if strings.Contains(event, `"role":"user"`) != strings.Contains(event, `"by":"ops"`) {
			t.Errorf("only the typed turn is by ops: %s", event)
		}
	}
	a.expect(200, "GET "+path, "").has(t, "typed by ops")
	b.as("secret-privacy").expect(204, "DELETE "+path+"?erase=true", "")

	browser := b.as(a.as("secret-shop").expect(201, "POST /v1/tickets", "{}").field(t, "ticket"))
	line, path = browser.place()
	browser.expect(204, "DELETE "+path, "")
	a.await(line, "call.started").has(t, `"by":"shop"`)
	a.await(line, "call.ended").lacks(t, `"by"`)

	log.Lock()
	defer log.Unlock()
	reply{body: log.text.String()}.has(t, `"by":"privacy","message":"call erased"`)
}

func TestReloadingTheKeys(t *testing.T) {
	t.Parallel()
	var log lockedBuffer
	path := writeKeys(t, "", keyLine("stays", "read")+keyLine("leaves", "read"))
	n := start(t, server.Config{APIKeys: path, Log: zerolog.New(&log)})
	n.expect(401, "GET /v1/calls", "")
	revoked, kept := n.as("secret-leaves").send("GET /v1/events", ""), n.as("secret-stays").send("GET /v1/events", "")

	reload := func(text string, valid bool) {
		t.Helper()
		if writeKeys(t, path, text); (n.ReloadKeys() == nil) != valid {
			t.Fatalf("the reload of %q should succeed: %v", text, valid)
		}
	}
	reload(keyLine("stays", "read")+keyLine("new", "dial"), false)
	n.as("secret-leaves").expect(200, "GET /v1/calls", "")
	n.as("secret-new").expect(401, "GET /v1/calls", "")

	reload(keyLine("stays", "read")+keyLine("new", "call"), true)
	n.as("secret-leaves").expect(401, "GET /v1/calls", "")
	if _, err := io.ReadAll(revoked.Body); err != nil {
		t.Errorf("the stream of a revoked key did not end: %v", err)
	}
	n.as("secret-new").place()
	for seen, buffer := "", make([]byte, 4096); !strings.Contains(seen, "call.started"); {
		count, err := kept.Body.Read(buffer)
		if seen += string(buffer[:count]); err != nil {
			t.Fatalf("the stream of a key that stayed has ended: %v", err)
		}
	}

	reload("[]", true)
	n.expect(401, "GET /v1/calls", "")
	log.Lock()
	defer log.Unlock()
	reply{body: log.text.String()}.has(t, "keys.yaml:2: `scopes` must list", "the old ones stay in force")
}

func TestMistakesInTheKeysFileAreNamed(t *testing.T) {
	t.Parallel()
	good := keyLine("a", "read")
	for text, want := range map[string]string{
		"# none yet\n":    "is empty",
		"keys:\n" + good:  ":1: the file must be a list",
		good + good:       `:2: the key "a" has this hash too`,
		good + "- secret": ":2: write each key as",
		keyLine("a"):      "`scopes` must list",
		"- {name: a, sha256: secret, scopes: read}":                              "never the key itself",
		"- {name: a, key: secret, scopes: read}":                                 "has only `name`, `sha256` and `scopes`",
		"- {name: a, scopes: read}":                                              "a key needs",
		strings.Replace(good, "name: a", `name: " "`, 1):                         "`name` must be",
		fmt.Sprintf("- {name: a, sha256: %x, scopes: read}", sha256.Sum256(nil)): "an empty key",
	} {
		_, err := server.Start(t.Context(), server.Config{APIKeys: writeKeys(t, "", text)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
