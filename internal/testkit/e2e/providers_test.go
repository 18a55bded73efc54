package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/calltest/providers"
)

const everyProvider = `
models:
  openai: {provider: openai, fallback: gemini}
  gemini: {provider: gemini}
  cascade: {provider: cascade, stt: {model: m}, llm: {model: m}, tts: {model: m}}
`

// onlyAModelKey is an environment for a node whose `openai` model is a scripted server.
func onlyAModelKey(name string) string { return map[string]string{"OPENAI_API_KEY": "scripted"}[name] }

func runOnProviders(t *testing.T, format audio.Format, agentsText string, test func(*calltest.Rig)) {
	config := calltest.Config{
		Team: calltest.Team(t, everyProvider+agentsText), Format: format, Profile: scripted.Standard, Model: providers.AsNamed,
		Script: func(agent string, _ scripted.Context) (scripted.Reply, bool) {
			return scripted.Do(scripted.Say(agent+" here.", time.Second)), true
		},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		test(r)
		r.Expect("agent.handoff_failed")
	})
}

// wantKnown checks which of all the latest reply's model had been told, and that
// it was told each once and in that order.
func wantKnown(r *calltest.Rig, all []string, want ...string) {
	r.T.Helper()
	asked := r.Asked()
	latest := asked[len(asked)-1].Context
	told := latest.Instructions + "\n" + strings.Join(calltest.Items(latest), "\n")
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
  - {name: Desk, model: %s, voice: marin, handoffs: [{name: Billing, description: money, context: %s%s}]}
  - {name: Billing, model: %s, voice: cedar}`, from, policy.name, policy.keys, to)
			for _, format := range []audio.Format{audio.PCMU, audio.PCMA} {
				t.Run(fmt.Sprintf("%s to %s/%s/%v", from, to, policy.name, format), func(t *testing.T) {
					runOnProviders(t, format, team, func(r *calltest.Rig) {
						r.Ask(first)
						r.Reply("Desk", scripted.Do(scripted.Say(farewell, 2*time.Second), scripted.Call("handoff_to_billing", policy.arguments)))
						r.Ask(request)
						wantKnown(r, all, policy.crosses...)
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
	runOnProviders(t, audio.PCMU, team, func(r *calltest.Rig) {
		r.Ask("are you open today")
		r.Speak("and on Sunday", 2*time.Second)
		time.Sleep(time.Second)
		r.Server.Close()
		before := len(r.Asked())
		r.RestFor(5 * time.Second)

		r.Expect("model.reconnected", `{"agent":"Desk","model":"gemini"}`)
		r.Expect("agent.handoff")
		said := []string{"are you open today", "Desk here.", "and on Sunday"}
		wantKnown(r, said, said...)
		wantHeard(r, "Desk 1s", "Desk 1s")
		r.Lines("the record", r.Transcript(), "caller: "+said[0], "Desk: "+said[1], "caller: "+said[2], "Desk: "+said[1])
		if asked := r.Asked()[before:]; len(asked) != 1 || asked[0].Voice != "Puck" {
			r.T.Errorf("Gemini was asked %+v", asked)
		}
	})
}
