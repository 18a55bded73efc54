package gemini

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/internal/testkit/traffic"
	"github.com/callengine/callengine/llm"
)

func TestConformanceRecordingsReplay(t *testing.T) {
	folder := os.Getenv("CALLENGINE_CONFORMANCE")
	if folder == "" {
		t.Skip("CALLENGINE_CONFORMANCE does not name the folder of recorded traffic")
	}
	replayAll(t, filepath.Join(folder, "gemini"))
}

func TestCassettesReplay(t *testing.T) {
	folder := os.Getenv("CALLENGINE_CASSETTES")
	if folder == "" {
		t.Skip("CALLENGINE_CASSETTES does not name a folder of recordings")
	}
	replayAll(t, folder)
}

// A session's own traffic, saved without its sound, has activities and a barge-in.
func TestSavedTrafficReplays(t *testing.T) {
	var saved []byte
	synctest.Test(t, func(t *testing.T) {
		replies := []scripted.Reply{refund, scripted.Do(scripted.Say("A long story.", 20*time.Second)), hello}
		behind, _ := serve(t, geminitest.Options{Script: func(c scripted.Context) scripted.Reply { return replies[c.Replies] }})
		var mu sync.Mutex
		f := openFollower(t, modelOf(t, tap(behind, func(m traffic.Message) {
			line, _ := json.Marshal(m)
			mu.Lock()
			defer mu.Unlock()
			saved = append(append(saved, regexp.MustCompile(`"data":"[^"]*"`).ReplaceAll(line, []byte(`"data":""`))...), '\n')
		})))
		f.say("a", 15, false)
		f.Respond(llm.Prompt{})
		f.Answer(sessiontest.Await[llm.ToolCalled](f.Session).CallID, "paid")
		f.Respond(llm.Prompt{})
		sessiontest.Await[llm.Audio](f.Session)
		f.Cancel()
		f.say("b", 16, false)
		f.Respond(llm.Prompt{})
		f.want(t, 3, "A long story.Hello.", firstTurn, llm.Transcript{ItemID: "b", Text: "tone 16"})
	})
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "saved.jsonl"), saved, 0o600); err != nil {
		t.Fatal(err)
	}
	replayAll(t, folder)
}

func tap(behind *Model, keep func(traffic.Message)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		server, err := behind.endpoint.dial(r.Context())
		if err != nil {
			return
		}
		defer server.Close(nil)
		client, err := websocket.Accept(w, r, nil)
		server.Read(time.Hour, func(data []byte) {
			keep(traffic.Message{From: "server", Event: data})
			_ = client.Write(r.Context(), websocket.MessageBinary, data)
		})
		for err == nil {
			var data []byte
			if _, data, err = client.Read(r.Context()); err == nil {
				keep(traffic.Message{From: "client", Event: data})
				server.Send(data)
			}
		}
	}
}

// ReplayAll is for tests that import what imports this package.
var ReplayAll = replayAll

func replayAll(t *testing.T, folder string) {
	all, err := traffic.Load(folder)
	all = slices.DeleteFunc(all, func(c traffic.Connection) bool { return !read(c.Messages[0]).Has("setup") })
	if err != nil || len(all) == 0 {
		t.Fatalf("%s has no recording of this protocol: %v", folder, err)
	}
	for _, c := range all {
		t.Run(c.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, want := reported(replayConnection(t, c)), recorded(c)
				if t.Log(got); got != want {
					t.Errorf("the recording has:\n%s", want)
				}
			})
		})
	}
}

// respelt gives the keys of a client's messages one spelling, and sound that was not saved two samples.
var respelt = strings.NewReplacer(`"client_content"`, `"clientContent"`, `"realtime_input"`, `"realtimeInput"`, `"tool_response"`, `"toolResponse"`, `"data":""`, `"data":"AAAAAA=="`)

func read(m traffic.Message) traffic.Value {
	return traffic.Parse([]byte(respelt.Replace(string(m.Event))))
}

// replayConnection has a session do what the recorded client did, and plays it what the server sent.
func replayConnection(t *testing.T, c traffic.Connection) *sessiontest.Session {
	accepted, setup := make(chan *websocket.Conn, 1), read(c.Messages[0]).At("setup")
	model := modelOf(t, socketHandler(func(conn *websocket.Conn, _ *http.Request) {
		accepted <- conn
		for err := error(nil); err == nil; {
			_, _, err = conn.Read(context.Background())
		}
	}))
	model.endpoint.model, model.endpoint.google = setup.Text("model"), true
	s := sessiontest.Open(t, model)
	s.Prepare(llm.Setup{Format: audio.PCM24, EngineTurns: true})
	conn := <-accepted
	client := recordedClient{Session: s, seeding: setup.Has("historyConfig.initialHistoryInClientContent")}
	for _, m := range c.Messages[1:] {
		if m.From == "client" {
			client.do(read(m))
			continue
		}
		client.finish()
		synctest.Wait()
		if err := conn.Write(t.Context(), websocket.MessageBinary, []byte(respelt.Replace(string(m.Event)))); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
	}
	time.Sleep(10 * time.Second)
	return s
}

// recordedClient turns a client's messages back into calls of a session.
type recordedClient struct {
	*sessiontest.Session
	seeding, inActivity, spoke, asks bool
	turns                            int
}

func (c *recordedClient) do(m traffic.Value) {
	switch {
	case m.Has("clientContent.turnComplete"):
		c.asks, c.seeding = !c.seeding, false
	case m.Has("realtimeInput.activityStart"):
		c.Cancel()
		c.inActivity = true
		fallthrough
	case m.Has("realtimeInput.audio"):
		c.Listen(make([]byte, audio.PCM24.FrameSize()))
		c.spoke, c.asks = true, true
	case m.Has("realtimeInput.activityEnd"):
		c.inActivity = false
	case m.Has("realtimeInput.text"), m.Has("toolResponse"):
		time.Sleep(trailingText)
		for _, call := range sessiontest.All[llm.ToolCalled](c.Session) {
			c.Answer(call.CallID, "{}")
		}
		c.asks = true
	}
}

// finish comes before the server's next message.
func (c *recordedClient) finish() {
	// Text that interrupts is asked about once the server has ended the reply before.
	replying := len(sessiontest.All[llm.ReplyStarted](c.Session)) > len(sessiontest.All[llm.ReplyDone](c.Session))
	if c.inActivity || !c.asks || replying && !c.spoke {
		return
	}
	if c.spoke {
		c.turns++
		c.Session.Session.(llm.Follower).Commit(fmt.Sprint("t", c.turns), false)
	}
	c.Respond(llm.Prompt{})
	c.spoke, c.asks = false, false
}

// account is what came of a connection, in a form that events and a recording both give.
type account struct {
	replies      []string
	words, calls string
	soundBytes   int
	heard        string
	usage        [3]int
}

func (a *account) endReply(cancelled, failed bool) {
	if a.words+a.calls != "" || a.soundBytes > 0 {
		a.replies = append(a.replies, fmt.Sprintf("%q, %d samples, calls [%s], cancelled %v, failed %v", a.words, a.soundBytes/2, a.calls, cancelled, failed))
	}
	a.words, a.calls, a.soundBytes = "", "", 0
}

func (a *account) use(in, out, outAudio int) {
	a.usage = [3]int{a.usage[0] + in, a.usage[1] + out, a.usage[2] + outAudio}
}

func (a *account) String() string {
	return fmt.Sprintf("%s\nheard %q, used %v", strings.Join(a.replies, "\n"), strings.ReplaceAll(a.heard, " ", ""), a.usage)
}

func reported(s *sessiontest.Session) string {
	var a account
	for _, event := range sessiontest.All[llm.Event](s) {
		switch e := event.(type) {
		case llm.Words:
			a.words += e.Text
		case llm.Audio:
			a.soundBytes += len(e.Data)
		case llm.ToolStarted:
			a.calls += e.Name
		case llm.ToolCalled:
			a.calls += traffic.Parse([]byte(e.Arguments)).JSON()
		case llm.ReplyDone:
			a.endReply(e.Cancelled, e.Err != nil)
			a.use(e.Usage.InputTokens, e.Usage.OutputTokens, e.Usage.OutputAudioTokens)
		case llm.Usage:
			a.use(e.InputTokens, e.OutputTokens, e.OutputAudioTokens)
		case llm.Transcript:
			a.heard += e.Text
		case llm.Problem, llm.Lost:
			a.replies = append(a.replies, fmt.Sprint(e))
		}
	}
	return a.String()
}

// recorded reads the same from the messages alone. What crosses the caller's activity is unwanted.
func recorded(c traffic.Connection) string {
	var a account
	var inActivity bool
	for _, message := range c.Messages {
		m := read(message)
		content, usage := m.At("serverContent"), m.At("usageMetadata")
		a.heard += content.Text("inputTranscription.text")
		a.use(usage.Count("promptTokenCount")+usage.Count("toolUsePromptTokenCount"), usage.Count("responseTokenCount")+usage.Count("candidatesTokenCount")+usage.Count("thoughtsTokenCount"), 0)
		for _, detail := range append(usage.List("responseTokensDetails"), usage.List("candidatesTokensDetails")...) {
			if detail.Text("modality") == "AUDIO" {
				a.use(0, 0, detail.Count("tokenCount"))
			}
		}
		if m.Has("realtimeInput.activityStart") || content.Has("interrupted") {
			a.endReply(true, false)
		}
		if inActivity = m.Has("realtimeInput.activityStart") || inActivity && !m.Has("realtimeInput.activityEnd"); inActivity {
			continue
		}
		a.words += content.Text("outputTranscription.text")
		for _, part := range content.List("modelTurn.parts") {
			sound, _ := base64.StdEncoding.DecodeString(part.Text("inlineData.data"))
			a.soundBytes += len(sound)
		}
		for _, call := range m.List("toolCall.functionCalls") {
			arguments := "{}"
			if call.Has("args") {
				arguments = call.At("args").JSON()
			}
			a.calls += call.Text("name") + arguments
		}
		if m.Has("toolCall") || content.Has("generationComplete") || content.Has("turnComplete") {
			a.endReply(false, a.soundBytes == 0 && a.calls == "")
		}
	}
	return a.String()
}
