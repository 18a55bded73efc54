package example

import (
	"slices"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/template"
)

func TestConversationFitsTheTeam(t *testing.T) {
	team, err := agents.LoadFS(FS, TeamFile)
	if err != nil {
		t.Fatal(err)
	}
	if len(team.Warnings) > 0 {
		t.Errorf("warnings: %v", team.Warnings)
	}
	agent, scope := team.Entry, &template.Scope{Vars: team.Vars}
	if got, want := agent.Greeting.Fill(scope), visits()[0].Opening.Text; got != want {
		t.Errorf("the greeting is %q, but its clip says %q", got, want)
	}
	var policies []agents.Policy
	for i, v := range visits() {
		config := scripted.Config{Voice: agent.Voices[agent.Model.Name], Instructions: agent.Instructions.Fill(scope)}
		if got := visitOf(scripted.Context{Config: config}); got != i || agent.Name != v.Agent {
			t.Fatalf("visit %d, of %s, is taken for visit %d, of %s", i, agent.Name, got, visits()[got].Agent)
		}
		tool := v.Turns[len(v.Turns)-1].Tool
		if e := slices.IndexFunc(agent.Handoffs, func(e *agents.Edge) bool { return e.Tool == tool }); e >= 0 {
			scope.System = map[string]any{"previous_agent": agent.Name}
			agent, policies = agent.Handoffs[e].To, append(policies, agent.Handoffs[e].Context)
		}
	}
	if want := []agents.Policy{agents.Summary, agents.None, agents.Transcript}; !slices.Equal(policies, want) {
		t.Errorf("policies shown: %v, want %v", policies, want)
	}
}
