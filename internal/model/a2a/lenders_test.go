package a2a_test

import (
	"strings"
	"testing"
	"time"

	chat "github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
	"github.com/callengine/callengine/llm/gemini"
)

func lendGemini(r *calltest.Rig) llm.Model {
	server := geminitest.New(geminitest.Options{Script: r.Script, Transcribe: r.Transcribe, Profile: scripted.Standard})
	r.T.Cleanup(server.Close)
	r.Network.Serve("gemini", server)
	return gemini.New(gemini.Config{URL: "ws://gemini", HTTPClient: r.Network.Client()})
}

func lendCascade(r *calltest.Rig) llm.Model {
	r.Network.Serve("cascade", scriptedchat.New(scriptedchat.Options{
		Chat: func(chat.ChatCompletionRequest) scriptedchat.Reply {
			return scriptedchat.Reply{Text: "The text, read out.", Length: 2 * time.Second}
		},
		Transcribe: func(sound []byte, _ string) string {
			return r.Transcribe(scripted.Context{Config: scripted.Config{Input: scriptedchat.Format}}, sound)
		},
	}))
	config := cascade.Config{HTTPClient: r.Network.Client()}
	config.STT.URL, config.STT.Model = "http://cascade/v1", "m"
	config.LLM, config.TTS = config.STT, config.STT
	return cascade.New(config)
}

func TestOtherProvidersLendTheirVoices(t *testing.T) {
	lent := "models: {own: {provider: openai}, lender: {provider: openai}}" +
		strings.NewReplacer("voice: marin", "voice: marin\n    model: own", "voice: cedar", "voice: cedar\n    model: lender").Replace(team)
	for name, lend := range map[string]func(*calltest.Rig) llm.Model{"gemini": lendGemini, "cascade": lendCascade} {
		t.Run(name, func(t *testing.T) {
			agent := &remote{turns: []turn{opening, {says: "When was that?"}, done}}
			config := calltest.Config{Team: calltest.Team(t, lent), Profile: scripted.Standard}
			config.Model = func(r *calltest.Rig, m *agents.Model, standard llm.Model) llm.Model {
				if m.Name == "own" {
					return standard
				}
				r.Network.Serve("claims", agent.handler())
				return a2a.NewClient(r.Network.Client().Transport, func(string) string { return token }).Wrap(lend(r))
			}
			calltest.Run(t, config, func(r *calltest.Rig) {
				handOver(r)
				r.Ask("it was stolen")
				r.Ask("on Monday")
				r.Lines("transcript", r.Transcript()[1:], "Claims: What happened?", "caller: it was stolen",
					"Claims: When was that?", "caller: on Monday", "Claims: Your claim is C7.", "Desk: …")
				r.Lines("the agent heard", agent.heard(), "I have a claim", "it was stolen", "on Monday")
				r.Expect("handoff_return_handler", `{"mappedFields":["claim_ref"]}`)
				r.Expect("model.error")
			})
		})
	}
}
