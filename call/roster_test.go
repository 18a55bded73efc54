package call

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/saved"
	"github.com/callengine/callengine/event"
)

// rosterOf makes a team of each "keys; agent".
func rosterOf(t *testing.T, files ...string) (r roster) {
	for _, file := range files {
		keys, agent, _ := strings.Cut(file, "; ")
		team, err := agents.Parse(agent+".yaml", fmt.Appendf(nil, "{%s, models: {main: {provider: scripted}}, agents: [{name: %s}, {name: Desk}]}", keys, agent))
		if err != nil {
			t.Fatal(err)
		}
		r = append(r, staff{team: team})
	}
	return r
}

func firstAgent(r roster, request Request) string {
	_, agent, err := r.assign(request)
	if err != nil {
		return err.Error()
	}
	return agent.Name
}

func TestVersionsShareCallsByWeightAndKeepTheirCallers(t *testing.T) {
	canary, half := rosterOf(t, "weight: 90; Old", "weight: 10; New"), rosterOf(t, "weight: 50; Old", "weight: 50; New")
	known, unknown := 0, 0
	for i := range 1000 {
		got := firstAgent(canary, Request{ID: "a", From: fmt.Sprintf("+1555010%04d", i)})
		again := Request{ID: "b", Contact: fmt.Sprintf("+1 (555) 010-%04d", i)}
		if firstAgent(canary, again) != got || got == "New" && firstAgent(half, again) != got {
			t.Fatalf("caller %d lost the version %s", i, got)
		}
		known += strings.Count(got, "New")
		unknown += strings.Count(firstAgent(canary, Request{ID: fmt.Sprint(i), From: "anonymous"}), "New")
	}
	t.Logf("of 1,000, %d known and %d unknown callers got the new version", known, unknown)
	if min(known, unknown) < 70 || max(known, unknown) > 130 {
		t.Error("that is not about a tenth")
	}
}

func TestACallFindsItsTeam(t *testing.T) {
	r := rosterOf(t, "name: help, weight: 0; Retired", "name: help; Help", "name: sales, numbers: {'+15550100': Sales}; Sales")
	for want, request := range map[string]Request{
		"Help": {To: "+15550199"}, "Sales": {To: "1-555-0100"}, "Desk": {Team: " SALES", Agent: "desk"},
		"no such team": {Team: "other"}, "no such agent": {Agent: "Sales"},
	} {
		if got := firstAgent(r, request); !strings.HasPrefix(got, want) {
			t.Errorf("%+v got %s, want %s", request, got, want)
		}
	}

	state, _ := saved.Read([]byte(`{"version":1,"visits":[{"agent":"Desk"}]}`))
	for want, started := range map[*agents.Team]event.CallStarted{
		r[0].team: {}, r[1].team: {Team: "help", TeamVersion: r[1].team.Version}, r[2].team: {Team: "sales", TeamVersion: "gone"}, nil: {Team: "other"},
	} {
		if got, err := r.heir(started, state); got.team != want || errors.Is(err, ErrUnknownTeam) != (want == nil) {
			t.Errorf("a call of %+v was resumed with the wrong team; error: %v", started, err)
		}
	}
}

func TestTeamsThatLeaveACallInDoubtAreRefused(t *testing.T) {
	for want, files := range map[string][]string{
		"the weight 0": {"weight: 0; A", "weight: 0; B"},
		"give it once": {"name: a; A", "name: a; A"},
		"in two ways":  {"name: a; A", "name: A; B"},
		"both answer":  {"name: a, numbers: {'+15550100': A}; A", "name: b, numbers: {'1 555 0100': B}; B"},
	} {
		if err := rosterOf(t, files...).check(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", files, err, want)
		}
	}
}
