package gemini

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// hosted serves the replies, and then hello, at the host of a config's URL.
func hosted(t *testing.T, config Config, options geminitest.Options, replies ...scripted.Reply) (*Model, *geminitest.Server) {
	options.Profile, options.Script = scripted.Standard, func(c scripted.Context) scripted.Reply {
		return append(slices.Clip(replies), hello)[min(c.Replies, len(replies))]
	}
	server, network := geminitest.New(options), memnet.New()
	t.Cleanup(network.Close)
	t.Cleanup(server.Close)
	network.Serve(strings.TrimPrefix(config.URL, "ws://"), server)
	config.HTTPClient = network.Client()
	return New(config), server
}

func TestAToolRoundOnVertexWithARenewedToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := filepath.Join(t.TempDir(), "token")
		config := Config{URL: "ws://us-central1-aiplatform.googleapis.com", Model: "gemini-live", Access: &llm.Access{APIKeyFile: token, Bearer: true}}
		slow := hello
		slow.Delay = 2 * time.Second
		model, server := hosted(t, config, geminitest.Options{Key: "renewed"}, refund, slow)
		if _ = os.WriteFile(token, []byte("expired"), 0o600); model.endpoint.url.Path != vertexPath {
			t.Errorf("the path is %s", model.endpoint.url.Path)
		}
		refused := sessiontest.Open(t, model)
		refused.Prepare(plain)
		sessiontest.Await[llm.Lost](refused)

		_ = os.WriteFile(token, []byte("renewed\n"), 0o600)
		f := openFollower(t, model)
		f.Respond(llm.Prompt{})
		f.Answer(sessiontest.Await[llm.ToolCalled](f.Session).CallID, "paid")
		f.Respond(llm.Prompt{})
		f.want(t, 2, "Hello.")
		usage := sessiontest.All[llm.Usage](f.Session)
		if name := lastAsked(server).Model; name != "publishers/google/models/gemini-live" || usage[len(usage)-1].OutputTokens != geminitest.OutputTokens {
			t.Errorf("%s used %+v", name, usage)
		}
	})
}

func TestAModelThatThinksBetweenThePartsOfAReply(t *testing.T) {
	late := func(part scripted.Part) scripted.Part {
		part.Delay = 3 * time.Second
		return part
	}
	budget := &llm.Access{Options: object{"generation_config": object{"thinking_config": object{"thinking_budget": 512}}}}
	for _, extra := range []*llm.Access{nil, budget} {
		synctest.Test(t, func(t *testing.T) {
			model, _ := hosted(t, Config{URL: "ws://gemini.test", Model: "gemini-3.8-live-extended-thinking", Access: extra}, geminitest.Options{},
				scripted.Do(scripted.Say("Well. ", time.Second), late(scripted.Call("refund", "{}"))),
				scripted.Do(scripted.Say("So. ", time.Second), late(scripted.Say("Paid.", time.Second))))
			f := openFollower(t, model)
			f.say("a", 15, false)
			f.Respond(llm.Prompt{})
			f.Answer(sessiontest.Await[llm.ToolCalled](f.Session).CallID, "paid")
			sessiontest.Await[llm.ReplyDone](f.Session)
			f.Respond(llm.Prompt{})
			f.want(t, 2, "Well. So. Paid.", firstTurn)
		})
	}
}

func TestOptionsJoinTheSetupInEitherSpelling(t *testing.T) {
	model := New(Config{Access: &llm.Access{Options: object{
		"generation_config": object{"speech_config": object{"language_code": "de-DE"}}, "generationConfig": object{"temperature": 0.5}, "labels": object{"cost_centre": "a"},
	}}})
	message, _ := model.setupMessage(llm.Setup{Voice: "Puck"})
	for _, want := range []string{`"speechConfig":{"languageCode":"de-DE","voiceConfig":{`, `"temperature":0.5`, `"responseModalities":["AUDIO"]`, `"cost_centre"`} {
		if !strings.Contains(string(message), want) {
			t.Errorf("%s is not in %s", want, message)
		}
	}
}

func TestAToolsArgumentsAreDeclaredAsLiveReadsThem(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"string","format":"date","description":"A day."}`: `{"description":"A day. (format: \"date\")","type":"STRING"}`,
		`{"type":["string","null"],"enum":["a",null]}`:             `{"enum":["a"],"nullable":true,"type":"STRING"}`,
		`{"enum":[1,2]}`:  `{"description":"(enum: [1,2])","type":"NUMBER"}`,
		`{"const":"yes"}`: `{"enum":["yes"],"type":"STRING"}`,
		`{"oneOf":[{"type":"integer","minimum":1},{"type":"boolean"}]}`: `{"anyOf":[{"minimum":1,"type":"INTEGER"},{"type":"BOOLEAN"}]}`,
		`{"anyOf":[{"$ref":"#/$defs/id"},{"type":"null"}]}`:             `{"nullable":true,"pattern":"^a","type":"STRING"}`,
		`{"type":"array"}`: `{"items":{"type":"STRING"},"type":"ARRAY"}`,
		`{"allOf":[{"properties":{"a":true}},{"required":["a","missing"]}]}`: `{"properties":{"a":{"type":"STRING"}},"required":["a"],"type":"OBJECT"}`,
		`{"$ref":"#"}`: `{"properties":{},"type":"OBJECT"}`,
	} {
		var parameters object
		if err := json.Unmarshal([]byte(`{"type":"object","additionalProperties":false,"$defs":{"id":{"type":"string","pattern":"^a"}},"properties":{"x":`+given+`}}`), &parameters); err != nil {
			t.Fatal(err)
		}
		live, _ := liveSchema(parameters)
		if got, _ := json.Marshal(live); !strings.Contains(string(got), `"x":`+want) {
			t.Errorf("%s became %s", given, got)
		}
		synctest.Test(t, func(t *testing.T) {
			model, server := serve(t, geminitest.Options{})
			s, setup := sessiontest.Open(t, model), plain
			setup.Tools = []llm.Tool{{Name: "refund", Parameters: parameters}}
			s.Prepare(setup)
			s.Respond(llm.Prompt{})
			sessiontest.Await[llm.ReplyDone](s)
			if seen, _ := lastAsked(server).Tools[0].Parameters["properties"].(object); seen["x"] == nil {
				t.Errorf("the model did not see the argument %s", given)
			}
		})
	}
}

func TestRefusalsKeepTheirWordsAndLoseTheirSecrets(t *testing.T) {
	const secret, echo = "a-gateways-own-secret", " " + testKey + " a-gateways-own-secret"
	const exhausted = `{"error":{"code":429,"message":"Slow down.` + echo + `","status":"RESOURCE_EXHAUSTED","details":[{"retryDelay":"7s"}]}}`
	// These wait for the history and for the request of a reply.
	afterSetup := func(do func(*websocket.Conn, *http.Request)) http.HandlerFunc {
		return socketHandler(func(conn *websocket.Conn, r *http.Request) {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(`{"setupComplete":{}}`))
			for range 2 {
				_, _, _ = conn.Read(r.Context())
			}
			do(conn, r)
		})
	}
	closing := func(reason string) http.HandlerFunc {
		return afterSetup(func(conn *websocket.Conn, _ *http.Request) { _ = conn.Close(1011, reason+echo) })
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		words   string
		wait    time.Duration // negative if the context is full
	}{
		"a dial": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = io.WriteString(w, exhausted)
		}, "Slow down.", 7 * time.Second},
		"a message": {afterSetup(func(conn *websocket.Conn, r *http.Request) {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(exhausted))
		}), "Slow down.", 7 * time.Second},
		"a quota":   {closing("You exceeded your current quota. Please retry in 2.5s."), "in 2.5s.", 2500 * time.Millisecond},
		"capacity":  {closing("Resource has been exhausted."), "exhausted.", 0},
		"a context": {closing("The input token count (140000) exceeds the maximum."), "maximum.", -1},
	} {
		synctest.Test(t, func(t *testing.T) {
			network := memnet.New()
			defer network.Close()
			network.Serve("gemini.test", c.handler)
			s := sessiontest.Open(t, New(Config{URL: "ws://gemini.test", APIKey: testKey, HTTPClient: network.Client(), Access: &llm.Access{Header: http.Header{"X-Gateway": {secret}}}}))
			s.Prepare(plain)
			s.Respond(llm.Prompt{})
			if c.wait < 0 && !errors.Is(sessiontest.Await[llm.ReplyDone](s).Err, llm.ErrContextFull) {
				t.Errorf("%s: the reply did not fail for it", name)
			}
			err := sessiontest.Await[llm.Lost](s).Err
			busy, isBusy := errors.AsType[*llm.BusyError](err)
			if isBusy != (c.wait >= 0) || isBusy && busy.Wait != c.wait || !strings.Contains(err.Error(), c.words+" [key] [key]") {
				t.Errorf("%s: lost with %v (%+v)", name, err, busy)
			}
		})
	}
}

func TestASocketThatDiesWithoutClosingIsNoticedInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := sessiontest.Open(t, modelOf(t, socketHandler(func(_ *websocket.Conn, r *http.Request) { <-r.Context().Done() }))), time.Now()
		s.Prepare(plain)
		if sessiontest.Await[llm.Lost](s); time.Since(start) > 5*time.Second {
			t.Errorf("it took %v", time.Since(start))
		}
	})
}

func TestAWithdrawnCallThatStillRunsIsToldOf(t *testing.T) {
	r := newReplay(t)
	r.respond(llm.Prompt{})
	r.takeAll(t, callMessage, withdrawn)
	r.spokenTurn()
	if sent := strings.Join(r.sent, "\n"); strings.Count(sent, `\"refund\" is still running`) != 1 {
		t.Errorf("sent %.300s", sent)
	}
}
