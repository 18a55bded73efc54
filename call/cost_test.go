package call_test

import (
	"math"
	"testing"

	"github.com/callengine/callengine/internal/testkit/calltest"
)

const pricedTeam = `
models:
  dear: {provider: openai, prices: {text_in: 4, text_out: 16, audio_in: 32, audio_out: 64, cached_in: 0.4}}
  free: {provider: openai}
agents:
  - {name: A, model: dear, voice: marin, instructions: "Help the caller with whatever they ask, briefly.", handoffs: [{name: B, description: b}]}
  - {name: B, model: free, voice: cedar}
`

func TestOnlyAgentsWithPricesHaveACostWhichOutlivesTheirNode(t *testing.T) {
	failOver(t, calltest.Config{Team: calltest.Team(t, pricedTeam)}, func(r *calltest.Rig) {
		r.Reply("A", do(say("An answer with more tokens of text than the cache has of sound", 400*ms)))
		r.Ask("one")
		r.Reply("A", do(toB))
		r.Ask("two")
	}, func(r *calltest.Rig) {
		r.Ask("three")
		r.HangUp()
		ended := r.Await("call.ended").Payload
		used := func(tokens string) float64 {
			return ended["usage"].(map[string]any)["A"].(map[string]any)[tokens+"_tokens"].(float64)
		}
		want := ((used("input")-used("input_audio")-used("cached"))*4 + used("input_audio")*32 + used("cached")*0.4 +
			(used("output")-used("output_audio"))*16 + used("output_audio")*64) / 1e6
		cost, _ := ended["cost"].(map[string]any)
		if got, _ := cost["A"].(float64); len(cost) != 1 || math.Abs(got-want) > 1e-12 || used("cached")*used("input_audio")*used("output_audio") == 0 {
			t.Errorf("the cost is %v, want %v for A alone, of %v", cost, want, ended["usage"])
		}
	})
}
