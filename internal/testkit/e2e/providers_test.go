package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	chat "github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
	"github.com/callengine/callengine/llm/gemini"
)

const everyProvider = `
models:
  openai: {provider: openai, fallback: gemini}
  gemini: {provider: gemini}
  cascade: {provider: cascade, stt: {model: m}, llm: {model: m}, tts: {model: m}}
`

// providerServers puts each provider's real client before a scripted server of
// its protocol. All follow the rig's script.
type providerServers struct {
	gemini *geminitest.Server

	mu     sync.Mutex
	latest scripted.Context // of the latest reply that the test had not queued
}

func runOnProviders(t *testing.T, format audio.Format, agentsText string, test func(*calltest.Rig, *providerServers)) {
	p := &providerServers{}
	config := calltest.Config{
		Team: calltest.Team(t, everyProvider+agentsText), Format: format, Profile: scripted.Standard, Model: p.model,
		Script: func(agent string, c scripted.Context) (scripted.Reply, bool) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.latest = c
			return scripted.Do(scripted.Say(agent+" here.", time.Second)), true
		},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		test(r, p)
		r.Expect("agent.handoff_failed")
		for _, violation := range p.gemini.Violations() {
			r.T.Error(violation)
		}
	})
}

func (p *providerServers) model(r *calltest.Rig, m *agents.Model, standard llm.Model) llm.Model {
	switch m.Provider {
	case "gemini":
		p.gemini = geminitest.New(geminitest.Options{Script: r.Script, Transcribe: r.Transcribe, Profile: scripted.Standard})
		r.T.Cleanup(p.gemini.Close)
		r.Network.Serve("gemini", p.gemini)
		return gemini.New(gemini.Config{URL: "ws://gemini", HTTPClient: r.Network.Client()})
	case "cascade":
		r.Network.Serve("cascade", scriptedchat.New(scriptedchat.Options{
			Chat: func(request chat.ChatCompletionRequest) scriptedchat.Reply {
				return chatReply(r.Script(chatContext(request)))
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
	return standard
}

// chatContext takes the voice, by which the rig knows an agent, from the first
// word of the instructions: a chat request has none.
func chatContext(request chat.ChatCompletionRequest) (c scripted.Context) {
	c.Instructions = request.Messages[0].Content
	c.Voice = strings.Fields(c.Instructions)[0]
	for _, m := range request.Messages[1:] {
		c.Items = append(c.Items, scripted.Item{Kind: scripted.Kind(m.Role), Text: m.Content})
	}
	return c
}

func chatReply(from scripted.Reply) (reply scriptedchat.Reply) {
	for _, part := range from.Parts {
		if part.Tool != "" {
			reply.Calls = append(reply.Calls, chat.FunctionCall{Name: part.Tool, Arguments: part.Arguments})
		} else {
			reply.Text, reply.Length = part.Text, part.Length
		}
	}
	return reply
}

// wantKnown checks which of all the latest reply's model had been told, and that
// it was told each once and in that order.
func (p *providerServers) wantKnown(r *calltest.Rig, all []string, want ...string) {
	r.T.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	told := p.latest.Instructions + "\n" + strings.Join(calltest.Items(p.latest), "\n")
	var known []string
	for _, text := range all {
		known = append(known, slices.Repeat([]string{text}, strings.Count(told, text))...)
	}
	slices.SortStableFunc(known, func(a, b string) int { return strings.Index(told, a) - strings.Index(told, b) })
	if !slices.Equal(known, want) {
		r.T.Errorf("the model knew %q, want %q, from:\n%s", known, want, told)
	}
}

// wantHeard names each voice by its pitch. Where a voice starts or stops within
// a frame, that frame may have no clear pitch.
func wantHeard(r *calltest.Rig, want ...string) {
	r.T.Helper()
	var heard []string
	for _, s := range r.Line.Heard() {
		if length := s.End.Sub(s.Start); length > audio.FrameDuration {
			heard = append(heard, r.Speaker(s.Tone)+" "+length.Round(100*time.Millisecond).String())
		}
	}
	r.Lines("heard", heard, want...)
}

func TestEveryProviderHandsOffToEveryOther(t *testing.T) {
	const (
		first, answer     = "are you open today", "Desk here."
		request, farewell = "I was charged twice", "Putting you through."
		summary           = "a double charge"
	)
	all := []string{summary, first, answer, request, farewell}
	policies := []struct {
		name, keys, arguments string
		crosses               []string
	}{
		{"transcript", "", `{}`, all[1:]},
		{"summary", ", recent_turns: 1", `{"summary":"` + summary + `"}`, []string{summary, request, farewell}},
		{"none", "", `{}`, nil},
	}
	providers := []string{"openai", "gemini", "cascade"}
	for pair := range len(providers) * len(providers) {
		from, to := providers[pair/len(providers)], providers[pair%len(providers)]
		for _, policy := range policies {
			team := fmt.Sprintf(`agents:
  - {name: Desk, model: %s, voice: marin, instructions: marin, handoffs: [{name: Billing, description: money, context: %s%s}]}
  - {name: Billing, model: %s, voice: cedar, instructions: cedar}`, from, policy.name, policy.keys, to)
			for _, format := range []audio.Format{audio.PCMU, audio.PCMA} {
				t.Run(fmt.Sprintf("%s to %s/%s/%v", from, to, policy.name, format), func(t *testing.T) {
					runOnProviders(t, format, team, func(r *calltest.Rig, p *providerServers) {
						r.Ask(first)
						r.Reply("Desk", scripted.Do(scripted.Say(farewell, 2*time.Second), scripted.Call("handoff_to_billing", policy.arguments)))
						r.Ask(request)
						p.wantKnown(r, all, policy.crosses...)
						r.Ask("thank you")

						r.Expect("agent.handoff", `{"to_name":"Billing","context":"`+policy.name+`","summary_fallback":false,"tail_incomplete":false}`)
						r.Expect("model.error")
						wantHeard(r, "Desk 1s", "Desk 2s", "Billing 1s", "Billing 1s")
						r.Lines("the record", r.Transcript(), "caller: "+first, "Desk: "+answer, "caller: "+request, "Desk: "+farewell,
							"Billing: Billing here.", "caller: thank you", "Billing: Billing here.")
					})
				})
			}
		}
	}
}

func TestFallbackMovesALiveCallFromOpenAIToGemini(t *testing.T) {
	const team = `agents: [{name: Desk, model: openai, voice: {openai: marin, gemini: Puck}, instructions: Help.}]`
	runOnProviders(t, audio.PCMU, team, func(r *calltest.Rig, p *providerServers) {
		r.Ask("are you open today")
		r.Speak("and on Sunday", 2*time.Second)
		time.Sleep(time.Second)
		r.Server.Close()
		r.RestFor(5 * time.Second)

		r.Expect("model.reconnected", `{"agent":"Desk","model":"gemini"}`)
		r.Expect("agent.handoff")
		said := []string{"are you open today", "Desk here.", "and on Sunday"}
		p.wantKnown(r, said, said...)
		wantHeard(r, "Desk 1s", "Desk 1s")
		r.Lines("the record", r.Transcript(), "caller: "+said[0], "Desk: "+said[1], "caller: "+said[2], "Desk: "+said[1])
		if asked := p.gemini.Asked(); len(asked) != 1 || asked[0].Voice != "Puck" {
			r.T.Errorf("Gemini was asked %+v", asked)
		}
	})
}
