package cascade

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func TestABusyStageFailsOnlyTheRepliesWithinItsWait(t *testing.T) {
	for _, route := range []string{sttRoute, chatRoute, ttsRoute} {
		var server http.Handler
		var lifted time.Time
		run(t, map[string]http.HandlerFunc{route: func(w http.ResponseWriter, r *http.Request) {
			if time.Now().Before(lifted) {
				w.Header().Set("Retry-After", "4")
				answering(route, 429, "", `{"error":{"message":"Slow down."}}`)[route](w, r)
			} else {
				server.ServeHTTP(w, r)
			}
		}}, func(r *rig) {
			server, lifted = r.server, time.Now().Add(4*time.Second)
			r.speak()
			for _, done := range []llm.ReplyDone{sessiontest.Await[llm.ReplyDone](r.Session), r.ask(llm.Prompt{})} {
				if busy, ok := errors.AsType[*llm.BusyError](done.Err); !ok || busy.Wait != 4*time.Second || !strings.Contains(busy.Error(), "Slow down.") {
					t.Errorf("%s: ended as %+v", route, done)
				}
			}
			time.Sleep(4 * time.Second)
			heard := []llm.Transcript{{ItemID: "turn_1", Text: "Olá."}}
			if done := r.ask(llm.Prompt{}); done.Err != nil || r.Said() != "Fine." || !slices.Equal(sessiontest.All[llm.Transcript](r.Session), heard) {
				t.Errorf("%s: said %q, ending as %+v, after %v", route, r.Said(), done, r.Kinds())
			}
			r.wantAsked("user: Olá.")
		})
	}
}

func TestHowAReplyEnds(t *testing.T) {
	call := []openai.FunctionCall{{Name: "refund", Arguments: "{}"}}
	for _, c := range []struct {
		reply scriptedchat.Reply
		said  string
		want  llm.ReplyDone
	}{
		{scriptedchat.Reply{Text: "You owe", FinishReason: "content_filter"}, "You owe", llm.ReplyDone{CutShort: "content_filter"}},
		{scriptedchat.Reply{Text: "<think>Let me", FinishReason: "length"}, "", llm.ReplyDone{CutShort: "length"}},
		{scriptedchat.Reply{}, "", llm.ReplyDone{Silent: true}},
		{scriptedchat.Reply{Text: "<think>No.</think>"}, "", llm.ReplyDone{Silent: true}},
		{scriptedchat.Reply{Text: `refund({"id": 7})`, Calls: call}, "", llm.ReplyDone{}},
		{scriptedchat.Reply{Text: `Sure. refund({"id": 7})`}, "Sure.", llm.ReplyDone{CutShort: writtenCall}},
	} {
		run(t, nil, func(r *rig) {
			r.replies = []scriptedchat.Reply{c.reply}
			done := r.ask(llm.Prompt{})
			if done.Usage = (llm.Usage{}); done != c.want || r.Said() != c.said {
				t.Errorf("%+v: said %q, ending as %+v", c.reply, r.Said(), done)
			}
			if c.want.CutShort == writtenCall {
				r.ask(llm.Prompt{})
				r.wantAsked("user: money?", "assistant: Sure.", "user: "+notCalled)
			}
		})
	}
}

func TestOpenRoutersReasoningGoesBackWholeAndNamesItsCall(t *testing.T) {
	details := func(members string) string {
		return `{"delta":{"reasoning":"x","reasoning_details":[{"index":0,` + members + `}]}}`
	}
	answer := streaming(
		details(`"type":"reasoning.text","text":"Pay ","signature":""`), details(`"type":"reasoning.text","text":"it.","signature":"S"`),
		details(`"type":"reasoning.encrypted","data":"D","id":"theirs"`),
		`{"delta":{"tool_calls":[{"id":"theirs","function":{"name":"refund","arguments":{"id":7}}}]}}`)[chatRoute]
	var asked struct{ Messages []json.RawMessage }
	run(t, map[string]http.HandlerFunc{chatRoute: func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&asked)
		answer(w, r)
	}}, func(r *rig) {
		r.ask(llm.Prompt{})
		r.ask(llm.Prompt{})
		want := fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%[1]q,"type":"function","function":{"name":"refund","arguments":"{\"id\":7}"}}],`+
			`"reasoning_details":[{"index":0,"signature":"S","text":"Pay it.","type":"reasoning.text"},{"data":"D","id":%[1]q,"index":0,"type":"reasoning.encrypted"}]}`,
			sessiontest.All[llm.ToolCalled](r.Session)[0].CallID)
		if got := string(asked.Messages[2]); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestEachStageSendsItsOwnSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, network := &rig{t: t}, memnet.New()
		defer network.Close()
		server := http.StripPrefix("/openai", scriptedchat.New(scriptedchat.Options{Chat: r.chat, Transcribe: r.transcribe}))
		var mu sync.Mutex
		sent := map[string]string{}
		network.Serve("x.openai.azure.com", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			request.Body = io.NopCloser(strings.NewReader(string(body)))
			mu.Lock()
			sent[strings.TrimPrefix(request.URL.Path, "/openai")] = fmt.Sprint(request.URL.RawQuery, request.Header, string(body))
			mu.Unlock()
			server.ServeHTTP(w, request)
		}))
		token := filepath.Join(t.TempDir(), "token")
		config := Config{
			HTTPClient: network.Client(),
			STTAccess:  &llm.Access{Options: map[string]any{"language": "gl", "keywords": []any{"Acme"}}},
			LLMAccess:  &llm.Access{APIKeyFile: token, Bearer: true, Options: map[string]any{"temperature": 0, "stream_options": nil}},
			TTSAccess:  &llm.Access{Header: http.Header{"X-Project": {"p1"}}, Options: map[string]any{"speed": json.Number("1.1")}},
		}
		config.STT.URL, config.STT.Model, config.STT.APIKey = "http://x.openai.azure.com/openai/v1/?api-version=preview", "any", testKey
		config.LLM, config.TTS = config.STT, config.STT
		r.Session = sessiontest.Open(t, New(config))
		r.Prepare(llm.Setup{Format: audio.PCMU, Language: "pt"})
		for _, key := range []string{"first", "second"} {
			if err := os.WriteFile(token, []byte(key+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			r.speak()
			sessiontest.Await[llm.ReplyDone](r.Session)
			for route, wanted := range map[string][]string{
				sttRoute:  {"Api-Key:[" + testKey, "name=\"keywords[]\"\r\n\r\nAcme", "!Authorization"},
				chatRoute: {"Authorization:[Bearer " + key + "]", `"temperature":0`, "!stream_options", "!Api-Key", "!X-Project"},
				ttsRoute:  {"X-Project:[p1]", `"speed":1.1`},
			} {
				for _, want := range append(wanted, "api-version=preview") {
					if text, unwanted := strings.CutPrefix(want, "!"); strings.Contains(sent[route], text) == unwanted {
						t.Errorf("%s, as to %q: %.500q", route, want, sent[route])
					}
				}
			}
		}
		if r.Said() != "Fine.Fine." || !slices.Equal(r.heard, []string{"gl", "gl"}) {
			t.Errorf("said %q, in the languages %q", r.Said(), r.heard)
		}
	})
}
