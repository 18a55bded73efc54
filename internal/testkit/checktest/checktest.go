// Package checktest runs `callengine check` in virtual time, on a scripted
// server of each protocol whose model does as it is asked.
package checktest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/check"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
)

// Key is the one that the servers take.
const Key = "sk-right-0123456789abcdef"

// Entries of `models` that work.
const (
	OpenAI  = `{provider: openai, url: "wss://realtime.test/v1/realtime", model: talker, transcription: scribe, api_key_env: KEY}`
	Azure   = `{provider: openai, url: "wss://realtime.test/openai/v1/realtime", model: talker, transcription: scribe, api_key_env: KEY}`
	Gemini  = `{provider: gemini, url: "wss://gemini.test", model: talker, api_key_env: KEY}`
	Cascade = `{provider: cascade, stt: {url: "https://chat.test/v1", model: scribe, api_key_env: KEY},
      llm: {url: "https://chat.test/v1", model: talker, api_key_env: KEY}, tts: {url: "https://chat.test/v1", model: reader, api_key_env: KEY}}`
)

// Team uses every policy, and has operations that must not run.
func Team(entry string) string {
	return `models:
  main: ` + entry + `
agents:
  - name: Desk
    voice: marin
    instructions: You answer the phone.
    on_enter: [{http: {url: "https://hooks.test/enter"}}]
    tools: [{name: look_up_order, description: Finds an order, operations: [{http: {url: "https://hooks.test/order"}}]}]
    handoffs: [{name: Sales, description: buying, context: summary}]
  - name: Sales
    voice: cedar
    instructions: You sell.
    handoffs: [{name: Desk, description: the rest, context: transcript}, {name: Stores, description: stock, context: none}]
  - {name: Stores, voice: marin, instructions: You count.}
`
}

// Rig is one run. Only Team is needed.
type Rig struct {
	Team, Model, Save string
	Key               string // that the client has
	Profile           scripted.Profile
	Script            scripted.Script
	Heard             string                              // every transcript
	Realtime          func(*scripted.Server) http.Handler // stands before that server
	// Sound is most of what a run costs, so the caller says only the start of each sentence unless this is set.
	WholeSentences bool

	Cost string // set by Run
}

// Run also fails the test if a client breaks a protocol, or a webhook is called.
func (r *Rig) Run(t *testing.T) (report check.Report) {
	t.Helper()
	team, err := agents.Parse("team.yaml", []byte(r.Team))
	if err != nil {
		t.Fatal(err)
	}
	speech := 400 * time.Millisecond
	if r.WholeSentences {
		speech = 0
	}
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		defer time.Sleep(time.Minute) // for goroutines that are waiting to give up
		defer network.Close()
		defer r.serve(t, network)()
		plan, err := check.New(check.Options{
			Team: team, Model: r.Model, Save: r.Save, Speech: speech, Transport: network.Client().Transport,
			Getenv: func(name string) string {
				return map[string]string{"KEY": cmp.Or(r.Key, Key), "WRONG": "sk-wrong-0123456789abcdef"}[name]
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		r.Cost = plan.Cost()
		if report, err = plan.Run(t.Context(), func(_ *check.Model, c check.Check) { t.Log(c.Status, c.Name+":", c.Detail, c.Advice) }); err != nil {
			t.Fatal(err)
		}
	})
	return report
}

func (r *Rig) serve(t *testing.T, network *memnet.Network) (stop func()) {
	script, heard := r.Script, cmp.Or(r.Heard, "I was charged twice for a kettle.")
	if script == nil {
		script = Obedient
	}
	transcribe, voices := func(scripted.Context, []byte) string { return heard }, []string{"marin", "cedar"}
	realtime := scripted.New(scripted.Options{
		Script: script, Profile: r.Profile, Transcribe: transcribe, Key: Key, Models: []string{"talker"}, Transcribers: []string{"scribe"},
	})
	gemini := geminitest.New(geminitest.Options{
		Script: script, Profile: r.Profile, Transcribe: transcribe, Key: Key, Models: []string{"models/talker"}, Voices: voices,
	})
	if network.Serve("gemini.test", gemini); r.Realtime != nil {
		network.Serve("realtime.test", r.Realtime(realtime))
	} else {
		network.Serve("realtime.test", realtime)
	}
	network.Serve("chat.test", scriptedchat.New(scriptedchat.Options{
		Key: Key, Models: []string{"scribe", "talker", "reader"}, Voices: voices,
		Transcribe: func([]byte, string) string { return heard },
		Chat:       func(request openai.ChatCompletionRequest) scriptedchat.Reply { return chat(script, request) },
	}))
	network.Serve("hooks.test", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("the team's webhook was called:", r.URL) }))
	return func() {
		realtime.Close()
		gemini.Close()
		if broken := append(realtime.Violations(), gemini.Violations()...); len(broken) > 0 && r.Realtime == nil && !strings.Contains(r.Team, "wrong") {
			t.Error("the client broke the protocol:", broken)
		}
	}
}

// Obedient is a model that does all that the checks ask.
func Obedient(c scripted.Context) scripted.Reply {
	var asked string
	for _, item := range c.Items {
		if item.Kind == scripted.User {
			asked += item.Text
		} else if item.Kind != scripted.System {
			asked = ""
		}
	}
	switch {
	case c.HasTool("look_up_order") && strings.Contains(asked, "4417"):
		return scripted.Do(scripted.Call("look_up_order", `{"number": "4417"}`))
	case c.HasTool("handoff_to_billing") && strings.Contains(asked, "billing"):
		arguments := "{}"
		if strings.Contains(fmt.Sprint(c.Tools), "summary") {
			arguments = `{"summary": "Charged twice for a kettle."}`
		}
		return scripted.Do(scripted.Call("handoff_to_billing", arguments))
	case strings.HasSuffix(asked, "teapot."):
		return scripted.Do(scripted.Say("Rinse it well.", 2*time.Second))
	case c.Mentions("kettle") || strings.Contains(c.Instructions, "kettle"):
		return scripted.Do(scripted.Say("That is about your kettle.", 400*time.Millisecond))
	}
	return scripted.Do(scripted.Say("Hello.", 400*time.Millisecond))
}

func chat(script scripted.Script, request openai.ChatCompletionRequest) (reply scriptedchat.Reply) {
	var c scripted.Context
	for _, tool := range request.Tools {
		parameters, _ := tool.Function.Parameters.(map[string]any)
		c.Tools = append(c.Tools, scripted.Tool{Name: tool.Function.Name, Parameters: parameters})
	}
	for _, message := range request.Messages {
		c.Items = append(c.Items, scripted.Item{Kind: scripted.Kind(message.Role), Text: message.Content})
	}
	for _, part := range script(c).Parts {
		if part.Tool != "" {
			reply.Calls = append(reply.Calls, openai.FunctionCall{Name: part.Tool, Arguments: part.Arguments})
		}
		reply.Text, reply.Length = reply.Text+part.Text, reply.Length+part.Length
	}
	return reply
}

// Saved is a folder with the traffic of a run in which all went well.
func Saved(t *testing.T, team string) string {
	t.Helper()
	rig := Rig{Team: team, Save: t.TempDir(), Profile: scripted.Standard}
	if report := rig.Run(t); report.Count(check.OK) != len(report.Models[0].Checks) {
		t.Fatal("not every check passed")
	}
	return rig.Save
}
