package gemini

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/llm"
)

// inCall runs a whole call, with one scripted server behind every Gemini model.
func inCall(t *testing.T, config calltest.Config, lifetime time.Duration, test func(*calltest.Rig, *geminitest.Server)) {
	var server *geminitest.Server
	var model *Model
	config.Profile = scripted.Standard
	config.Model = func(r *calltest.Rig, m *agents.Model, standard llm.Model) llm.Model {
		if m.Provider != "gemini" {
			return standard
		}
		if model == nil {
			model, server = serve(r.T, geminitest.Options{Script: r.Script, Transcribe: r.Transcribe, Lifetime: lifetime})
		}
		return model
	}
	calltest.Run(t, config, func(r *calltest.Rig) { test(r, server) })
}

func TestHandoffsBetweenProviders(t *testing.T) {
	const team = `
models: {openai: {provider: openai}, gemini: {provider: gemini}}
agents:
  - {name: A, model: %s, voice: marin, instructions: Be A., handoffs: [{name: B, description: the rest, context: %s}]}
  - {name: B, model: %s, voice: cedar, instructions: Be B.}`
	for _, pair := range [][2]string{{"openai", "gemini"}, {"gemini", "openai"}, {"gemini", "gemini"}} {
		for policy, crosses := range map[string][]string{
			"transcript":               {"first", "second", "Hold on"},
			"summary, recent_turns: 1": {"in short", "second", "Hold on"},
			"none, recent_turns: 1":    {"second", "Hold on"},
			"none":                     nil,
		} {
			format := audio.PCMU
			if policy == "transcript" {
				format = audio.PCM24
			}
			t.Run(fmt.Sprint(pair, policy, format), func(t *testing.T) {
				config := calltest.Config{Team: calltest.Team(t, fmt.Sprintf(team, pair[0], policy, pair[1])), Format: format}
				inCall(t, config, 0, func(r *calltest.Rig, server *geminitest.Server) {
					r.Ask("first")
					r.Reply("A", scripted.Do(scripted.Say("Hold on", time.Second), scripted.Call("handoff_to_b", `{"summary":"in short"}`)))
					r.Reply("B", scripted.Do(scripted.Say("B here", time.Second)))
					r.Ask("second")
					knew := lastAsked(server)
					if pair[1] == "openai" {
						knew = r.Knew("B")
					}
					for _, text := range []string{"first", "in short", "second", "Hold on"} {
						if knew.Mentions(text) != slices.Contains(crosses, text) {
							r.T.Errorf("as to %q, B knew %q", text, calltest.Items(knew))
						}
					}
					if knew.Voice != "cedar" || len(knew.Tools) > 0 || !strings.Contains(knew.Instructions, "Be B.") {
						r.T.Errorf("B was set up as %+v", knew.Config)
					}
					r.Ask("third")
					r.Lines("the record", r.Transcript(), "caller: first", "A: A answers FIRST", "caller: second", "A: Hold on", "B: B here", "caller: third", "B: B answers THIRD")
					r.Lines("the sound", r.Heard(), "A 400ms", "A 1s", "B 1s", "B 400ms")
					r.Expect("agent.handoff", `{"tail_incomplete":false}`)
					r.Expect("model.error")
				})
			})
		}
	}
}

func TestFallbackFromOpenAI(t *testing.T) {
	config := calltest.Config{Team: calltest.Team(t, `
models: {main: {provider: openai, fallback: spare}, spare: {provider: gemini}}
agents: [{name: A, model: main, voice: {main: marin, spare: Puck}, instructions: Be A.}]`)}
	config.Faults = func(_ string, session int, _ scripted.Context) (f scripted.Faults) {
		if session > 1 {
			f.Fatal = "invalid_api_key"
		}
		return f
	}
	inCall(t, config, 0, func(r *calltest.Rig, server *geminitest.Server) {
		r.Ask("order 42")
		r.Session("A").Drop()
		r.Ask("where is it")
		r.Lines("the record", r.Transcript(), "caller: order 42", "A: A answers ORDER 42", "caller: where is it", "A: A answers WHERE IS IT")
		if knew := lastAsked(server); knew.Voice != "Puck" || !knew.Mentions("order 42") {
			r.T.Errorf("the fallback knew %+v", knew)
		}
		r.Expect("model.reconnected", `{"model":"spare","reason":"fallback"}`)
	})
}

func TestGoAwayRenewsTheSession(t *testing.T) {
	config := calltest.Config{Team: calltest.Team(t, `
models: {main: {provider: gemini}}
agents: [{name: A, voice: marin, instructions: Be A., greeting: Hello}]`)}
	inCall(t, config, 30*time.Second, func(r *calltest.Rig, server *geminitest.Server) {
		r.Rest()
		r.Ask("order 42")
		r.Await("model.reconnected")
		r.Ask("where is it")
		r.Lines("the record", r.Transcript(), "A: A opens", "caller: order 42", "A: A answers ORDER 42", "caller: where is it", "A: A answers WHERE IS IT")
		if knew := lastAsked(server); knew.Session != 2 || !knew.Mentions("order 42") {
			r.T.Errorf("session %d knew %q", knew.Session, calltest.Items(knew))
		}
		r.Expect("model.reconnected", `{"reason":"expiring"}`)
		r.Expect("model.error")
	})
}

func TestSpeechAtEveryMomentOfAHandoff(t *testing.T) {
	team := calltest.Team(t, `
models: {main: {provider: gemini}}
agents:
  - {name: A, voice: marin, instructions: Be A., handoffs: [{name: B, description: the rest}]}
  - {name: B, voice: cedar, instructions: Be B.}`)
	for after := 1400 * time.Millisecond; after < 3*time.Second; after += 160 * time.Millisecond {
		t.Run(after.String(), func(t *testing.T) {
			inCall(t, calltest.Config{Team: team}, 0, func(r *calltest.Rig, _ *geminitest.Server) {
				r.Rest()
				r.Reply("A", scripted.Do(scripted.Call("handoff_to_b", "{}")))
				r.Speak("billing", 400*time.Millisecond)
				time.Sleep(after)
				r.Speak("hello again", 700*time.Millisecond) // long enough to be no backchannel
				r.Rest()
				record := r.Transcript()
				callers := slices.DeleteFunc(slices.Clone(record), func(line string) bool { return !strings.HasPrefix(line, "caller") })
				r.Lines("the caller's turns", callers, "caller: billing", "caller: hello again")
				r.Lines("the end", record[len(record)-2:], "caller: hello again", "B: B answers HELLO AGAIN")
				r.Expect("agent.handoff", "{}")
				r.Expect("model.error")
			})
		})
	}
}
