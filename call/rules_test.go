package call_test

import (
	"errors"
	"testing"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

func TestAnOperatorIsHeldToTheRulesByWhereTheCallHasBeen(t *testing.T) {
	team := calltest.Team(t, `
models: {main: {provider: openai}}
rules: [{reach: Refunds, only_through: Identity}, {keep: {said_to: Identity}, from: [Survey]}]
agents:
  - {name: Desk, voice: marin, handoffs: [{name: Identity, description: d}]}
  - {name: Identity, voice: cedar, handoffs: [{name: Refunds, description: d}]}
  - {name: Refunds, voice: ash}
  - {name: Survey, voice: sage}
`)
	order := func(r *calltest.Rig, name, context string, want error) {
		r.T.Helper()
		if err := r.Call.Handoff(call.HandoffRequest{Name: name, Context: context}); !errors.Is(err, want) {
			r.T.Errorf("a handoff to %s under %s gave %v, want %v", name, context, err, want)
		}
		r.Rest()
	}
	var stored *calltest.Store
	calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
		if _, err := r.Engine.Start(nil, call.Request{Agent: "Refunds"}); !errors.Is(err, call.ErrRule) {
			t.Errorf("starting with Refunds gave %v", err)
		}
		r.Ask("hello")
		order(r, "Refunds", "none", call.ErrRule)
		order(r, "Survey", "transcript", nil)
		order(r, "Identity", "transcript", nil)
		r.Ask("my pin")
		order(r, "Desk", "none", nil)
		order(r, "Survey", "transcript", call.ErrRule)
		stored, _ = r.Fork()
	})
	calltest.Run(t, calltest.Config{Team: team, Resume: stored}, func(r *calltest.Rig) {
		r.Rest()
		order(r, "Survey", "transcript", call.ErrRule)
		order(r, "Refunds", "transcript", nil)
		order(r, "Survey", "none", nil)
		if r.Knew("Survey").Mentions("pin") {
			t.Error("Survey knows the pin")
		}
	})
}
