package e2e

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

// The tones of the people on a SIP call. Agents have those of their voices. That of
// one who is rung is too high to pass for a mailbox's beep, however packets are lost.
const callerTone, personTone = 15, 25

// mailboxBeep is at 1 kHz.
var mailboxBeep = tone.Make(audio.PCMU, 7, 600*time.Millisecond)

// phrase is a word and the wait for an answer. Said over and over, it is still a person's speech.
func phrase(id int) []byte {
	return append(tone.Make(audio.PCMU, id, 400*time.Millisecond), tone.Make(audio.PCMU, tone.Silence, 1600*time.Millisecond)...)
}

// longSIP asks for the long form of the SIP tests.
var longSIP = os.Getenv("CALLENGINE_SIP_LONG") != ""

func needProgram(t *testing.T, name, debianPackage string) {
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is missing: install %s to run this test", name, debianPackage)
	}
}

func writeSIPFile(t *testing.T, folder, name string, content []byte) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// freeSIPPort is for programs that cannot pick their own. They also take the next
// ports, so it gives the first of four, below those that the system hands out.
func freeSIPPort(t *testing.T) string {
	for range 100 {
		first := 20000 + 4*((os.Getpid()*100+int(sipPortsTried.Add(1)))%3000)
		if isPortFree(first) && isPortFree(first+1) && isPortFree(first+2) && isPortFree(first+3) {
			return strconv.Itoa(first)
		}
	}
	t.Fatal("no ports are free")
	return ""
}

var sipPortsTried atomic.Int32

func isPortFree(port int) bool {
	address := "127.0.0.1:" + strconv.Itoa(port)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	_ = listener.Close()
	socket, err := net.ListenPacket("udp", address)
	return err == nil && socket.Close() == nil
}

// sipNode is an engine that takes SIP calls, with a scripted model.
type sipNode struct {
	*server.Server
	t *testing.T
}

func startSIPNode(t *testing.T, config sip.Config, script scripted.Script, teamText string, changes ...func(*server.Config)) sipNode {
	model := scripted.New(scripted.Options{Script: script})
	host := httptest.NewServer(model)
	t.Cleanup(host.Close)
	t.Cleanup(model.Close)
	teamText = "models: {main: {provider: openai, url: " + strings.Replace(host.URL, "http", "ws", 1) + "}}\n" + teamText
	team, err := agents.Load(writeSIPFile(t, t.TempDir(), "team.yaml", []byte(teamText)))
	if err != nil {
		t.Fatal(err)
	}
	config.Listen = "127.0.0.1:0"
	settings := server.Config{
		Team: team, SIP: config, MaxCalls: 200, AllowDestinations: []string{"+1555"},
		Getenv: func(name string) string { return map[string]string{"OPENAI_API_KEY": "scripted"}[name] },
		Log:    zerolog.New(t.Output()).Level(zerolog.WarnLevel),
	}
	for _, change := range changes {
		change(&settings)
	}
	node, err := server.Start(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, hangUp := context.WithCancel(context.Background())
		hangUp()
		if err := node.Shutdown(ctx); err != nil || len(model.Violations()) > 0 {
			t.Errorf("stopping: %v; the model saw: %v", err, model.Violations())
		}
	})
	return sipNode{node, t}
}

type sipRecord struct {
	SessionID  string `json:"session_id"`
	Reason     string
	Transcript []struct{ Role, Text string }
	Events     []struct {
		Type    string
		Payload map[string]any
	}
}

// values lists one field of the events of a type.
func (r sipRecord) values(eventType, field string) string {
	var found []string
	for _, event := range r.Events {
		if text, ok := event.Payload[field].(string); ok && event.Type == eventType {
			found = append(found, text)
		}
	}
	return strings.Join(found, ", ")
}

// get is false if the store is too busy to answer.
func (n sipNode) get(path string, into any) bool {
	response, err := http.Get(n.URL() + path)
	if err != nil {
		n.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusServiceUnavailable {
		return false
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil || response.StatusCode != http.StatusOK {
		n.t.Fatalf("GET %s: %s; error: %v", path, response.Status, err)
	}
	return true
}

// endedCalls waits until so many calls have ended, and returns their records.
func (n sipNode) endedCalls(count int) []sipRecord {
	var list struct{ Calls []sipRecord }
	pollUntil(n.t, "the calls to end", func() bool {
		return n.get("/v1/calls?status=ended&limit=100", &list) && len(list.Calls) == count
	})
	for i := range list.Calls {
		pollUntil(n.t, "a call's record", func() bool { return n.get("/v1/calls/"+list.Calls[i].SessionID, &list.Calls[i]) })
	}
	return list.Calls
}
