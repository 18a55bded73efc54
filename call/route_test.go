package call_test

import (
	"testing"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// B leaves by an edge without `return`, so only the route remembers its visit.
func TestAVisitThatSomeoneWaitedForOutlastsItsAgent(t *testing.T) {
	config := calltest.Config{Team: calltest.Team(t, `agents:
  - name: A
    voice: marin
    instructions: Ref <{{fields.ref}}>.
    gather: [{name: ref, required: false}]
    handoffs: [{name: B, description: b, return: true, on_return: {map: {claim: ref}}}]
  - name: B
    voice: cedar
    instructions: Claim <{{fields.claim}}>.
    gather: [claim, date]
    handoffs: [{name: C, description: c}]
  - {name: C, voice: ash, handoffs: [{name: B, description: b}]}`)}
	goOnToC := func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("a claim")
		r.Reply("B", save(`{"claim":"C-7"}`), do(scripted.Call("handoff_to_c", "")))
		r.Ask("C-7")
	}
	for agent, c := range map[string]struct {
		handoff scripted.Part
		want    string
	}{"A": {toA, "Ref <C-7>"}, "B": {toB, "Claim <C-7>"}} {
		goBack := func(r *calltest.Rig) {
			r.Reply("C", do(c.handoff))
			r.Ask("back")
			expectIn(r, agent+"'s instructions", r.Knew(agent).Instructions, c.want)
		}
		calltest.Run(t, config, func(r *calltest.Rig) {
			goOnToC(r)
			goBack(r)
		})
		failOver(t, config, goOnToC, func(r *calltest.Rig) {
			r.Rest()
			goBack(r)
		})
	}
}
