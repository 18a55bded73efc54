package openai

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// waitOf is -1 for an error that is not a busy model's.
func waitOf(err error) time.Duration {
	if busy, ok := errors.AsType[*llm.BusyError](err); ok {
		return busy.Wait
	}
	return -1
}

func TestBusyAtConnection(t *testing.T) {
	for _, test := range []struct {
		faults scripted.Faults
		wait   time.Duration
	}{
		{scripted.Faults{Status: 429, RetryAfter: 4 * time.Second}, 4 * time.Second},
		{scripted.Faults{Status: 429}, 0},
		{scripted.Faults{Status: 503, RetryAfter: 2 * time.Second}, 2 * time.Second},
		{scripted.Faults{Status: 503}, -1},
		{scripted.Faults{Fatal: "insufficient_quota"}, -1},
	} {
		bubble(t, fmt.Sprint(test.faults.Status, test.wait), func(t *testing.T) {
			s := newRig(t, cold, scripted.Options{ConnectFaults: faulty(test.faults)}).opening()
			want(t, "wait", waitOf(sessiontest.Await[llm.Lost](s).Err), test.wait)
		})
	}
	bubble(t, "no credit is not busy", func(t *testing.T) {
		s := sessiontest.Open(t, modelOf(t, refusing(429, "insufficient_quota"), Config{Warm: cold}))
		want(t, "wait", waitOf(sessiontest.Await[llm.Lost](s).Err), -1)
	})
	bubble(t, "the pool waits as it is told", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{ConnectFaults: faulty(scripted.Faults{Status: 429, RetryAfter: 20 * time.Second})})
		time.Sleep(19 * time.Second)
		want(t, "dials within the wait", r.server.Connections(), 1)
		time.Sleep(7 * time.Second)
		want(t, "dials after it", r.server.Connections(), 2)
	})
}

func TestRepliesOfAHostedModel(t *testing.T) {
	hello := scripted.Say("Hello.", time.Second)
	bubble(t, "a rate limit says how long it lasts", func(t *testing.T) {
		r := newRig(t, 1, scripted.Options{})
		r.server.RateLimit(5200 * time.Millisecond)
		s := r.opening()
		err := sessiontest.Await[llm.ReplyDone](s).Err
		wantError(t, err, "Please try again in 5.2s.", false)
		want(t, "wait", waitOf(err), 5200*time.Millisecond)
		time.Sleep(waitOf(err))
		s.Respond(llm.Prompt{})
		want(t, "after the wait", sessiontest.Await[llm.ReplyDone](s).Err, nil)
	})
	bubble(t, "a full context is marked", func(t *testing.T) {
		s := newRig(t, 1, scripted.Options{Script: always(scripted.Reply{Outcome: scripted.ContextFull})}).opening()
		want(t, "full", errors.Is(sessiontest.Await[llm.ReplyDone](s).Err, llm.ErrContextFull), true)
	})
	bubble(t, "a filter is named", func(t *testing.T) {
		reply := scripted.Reply{Parts: []scripted.Part{hello}, Outcome: scripted.Incomplete, Reason: "content_filter"}
		s := newRig(t, 1, scripted.Options{Script: always(reply)}).opening()
		want(t, "reason", sessiontest.Await[llm.ReplyDone](s).CutShort, "content_filter")
	})
	bubble(t, "commentary is told ahead of its sound", func(t *testing.T) {
		s := newRig(t, 1, scripted.Options{Script: always(scripted.Do(scripted.Part{Text: "Let me look.", Commentary: true}, hello))}).opening()
		want(t, "item", sessiontest.Await[llm.Preamble](s).ItemID, sessiontest.Await[llm.Audio](s).ItemID)
		sessiontest.Await[llm.ReplyDone](s)
		want(t, "preambles", len(sessiontest.All[llm.Preamble](s)), 1)
	})
}

func TestAWrongSettingIsToldInTheServicesWords(t *testing.T) {
	const azure = "ws://model.test/openai/v1/realtime"
	for name, test := range map[string]struct {
		config    Config
		voice     string
		text      string
		permanent bool
	}{
		"key":               {Config{}, "", "Incorrect API key provided: [key]. You can find", true},
		"Azure's key":       {Config{URL: azure}, "", "invalid subscription key", true},
		"model":             {Config{Model: "gpt-4"}, "", `Model "gpt-4" is not supported in realtime mode.`, true},
		"deployment":        {Config{URL: azure, Model: "other"}, "", "The API deployment for this resource does not exist.", true},
		"voice":             {Config{}, "Puck", "and 'cedar'. (invalid_value session.audio.output.voice)", false},
		"transcriber":       {Config{Transcription: "ears"}, "", "Invalid value: 'ears'.", false},
		"Azure transcriber": {Config{URL: azure, Transcription: "ears"}, "", "(DeploymentNotFound); on Azure, deploy a transcription model", false},
	} {
		bubble(t, name, func(t *testing.T) {
			options := scripted.Options{Key: testKey, Models: []string{defaultModel}, Transcribers: []string{defaultTranscription}}
			if strings.HasSuffix(name, "key") {
				options.Key = "another"
			}
			server := scripted.New(options)
			t.Cleanup(server.Close)
			test.config.APIKey, test.config.Warm = testKey, cold
			s := sessiontest.Open(t, modelOf(t, server, test.config))
			setup := followerSetup(llm.Item{ID: "m1", Role: llm.Caller, Audio: tone.Make(audio.PCMU, callerTone, time.Second)})
			setup.Voice = test.voice
			s.Prepare(setup)
			if name == "Azure transcriber" {
				wantError(t, sessiontest.Await[llm.Problem](s).Err, test.text, test.permanent)
			} else {
				wantError(t, sessiontest.Await[llm.Lost](s).Err, test.text, test.permanent)
			}
		})
	}
}

func TestEachConnectionReadsTheToken(t *testing.T) {
	bubble(t, "warm ones too", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		save := func(token string) {
			if err := os.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var mu sync.Mutex
		var seen []string
		save("first")
		model := modelOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			seen = append(seen, r.Header.Get("Authorization")+r.Header.Get("api-key")+" for "+r.Header.Get("OpenAI-Project"))
			mu.Unlock()
			sending()(w, r)
		}), Config{URL: "ws://model.test/openai/v1/realtime", Warm: 1, Access: &llm.Access{APIKeyFile: path, Bearer: true, Header: http.Header{"OpenAI-Project": {"p"}}}})
		time.Sleep(time.Second)
		save("second")
		sessiontest.Open(t, model)
		time.Sleep(time.Second)
		mu.Lock()
		defer mu.Unlock()
		want(t, "connections", strings.Join(seen, ", "), "Bearer first for p, Bearer second for p")
	})
}

func TestXAIsDialect(t *testing.T) {
	start := func(history ...llm.Item) *conversation {
		c := newConversation(dialect{xai: true, transcription: "ears", options: object{"reasoning": object{"effort": "none"}}})
		setup := followerSetup(history...)
		setup.Voice, setup.Language = "eve", "pt_BR"
		c.prepare(setup)
		return c
	}
	c := start()
	want(t, "session", string(c.config), `{"audio":{"input":{"format":{"type":"audio/pcmu"},"transcription":{"language_hint":"pt-BR","model":"ears"}},`+
		`"output":{"format":{"type":"audio/pcmu"}}},"instructions":"You handle billing.","reasoning":{"effort":"none"},"tools":[],"turn_detection":null,"voice":"eve"}`+"\n")
	c.hear(updated)
	c.drain()
	c.say("t1", false)
	c.hear(strings.Replace(transcribed("a", "Hello?"), "{", `{"status":"in_progress",`, 1), transcribed("a", "Hello, my"), committed("a"), transcribed("a", "Hello, my name"))
	want(t, "transcripts", fmt.Sprint(c.takeEvents()), "[{t1 Hello, my} {t1 Hello, my name}]")
	c.respond(llm.Prompt{NoTools: true})
	c.hear(`{"type":"error","error":{"type":"invalid_request_error","message":"Cancellation failed: no active response found"}}`)
	want(t, "events of a race", len(c.takeEvents()), 0)
	if sent := string(c.out.lines); strings.Contains(sent, "tool_choice") || !strings.Contains(sent, "call no tool") {
		t.Errorf("sent %s", sent)
	}
	c.hear(created)
	c.replies.cancel()
	c.hear(errorEvent("response_cancel_not_active", ""))
	want(t, "a response that is dropped without its end", fmt.Sprint(c.takeEvents()), fmt.Sprint([]llm.Event{llm.ReplyStarted{}, llm.ReplyDone{Cancelled: true}}))

	c = start(talk(1)...)
	c.hear(updated, fmt.Sprintf(`{"type":"conversation.item.added","item":{"id":%q}}`, c.history.entries[0].id))
	c.prepare(followerSetup())
	c.drain()
	c.hear(updated, `{"type":"conversation.item.deleted","item_id":""}`)
	want(t, "after a deletion that names no item", c.drain(), "Ready")
}
