package explain_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/explain"
	"github.com/callengine/callengine/internal/command/teamtest"
)

func eventsOf(t *testing.T, file string) [][]call.Event {
	t.Helper()
	tests, err := teamtest.Load(file, "")
	if err != nil {
		t.Fatal(err)
	}
	var calls [][]call.Event
	for _, test := range tests {
		result := test.Run()
		if len(result.Failures) > 0 {
			t.Errorf("%s\n%s", test.Name, strings.Join(result.Lines(), "\n"))
		}
		calls = append(calls, result.Events)
	}
	return calls
}

// The examples hold one test for each cause. These are the near misses.
func TestNearMisses(t *testing.T) { eventsOf(t, filepath.Join("testdata", "near.yaml")) }

func TestTheFirstProblemIsTheOnlyOne(t *testing.T) {
	for i, events := range eventsOf(t, "../../../examples/lost-context/causes.test.yaml") {
		e := explain.Call(events, explain.Question{})
		problems := slices.DeleteFunc(e.AllFindings(), func(f explain.Finding) bool { return f.Severity != explain.Problem })
		if len(problems) > 1 {
			t.Errorf("test %d has one cause, but:\n%s", i+1, strings.Join(e.Lines(), "\n"))
		}
	}
}

func TestTheGuideShowsWhatIsPrinted(t *testing.T) {
	guide, err := os.ReadFile("../../../docs/debugging.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir("../../../examples/misspelt-pass")
	events := eventsOf(t, "claim.test.yaml")[0]
	for _, question := range []explain.Question{{}, {Field: "policy_number"}} {
		if text := strings.Join(explain.Call(events, question).Lines(), "\n"); !strings.Contains(strings.ReplaceAll(string(guide), "\r", ""), text) {
			t.Errorf("the guide lacks:\n%s", text)
		}
	}
}

// A live call's events stop anywhere, and a store's outage can leave holes.
func TestAnyPartOfACallCanBeExplained(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, events := range slices.Concat(eventsOf(t, "../../../examples/flows/returns.test.yaml"), eventsOf(t, "../../../examples/lost-context/causes.test.yaml")) {
		for end := range len(events) + 1 {
			part := slices.Clone(events[:end])
			if end%2 == 1 {
				part = slices.DeleteFunc(part, func(call.Event) bool { return random.IntN(4) == 0 })
			}
			if end%3 == 2 && len(part) > 0 {
				part[random.IntN(len(part))].Payload = json.RawMessage(`{"handoff_id": "x", "edge": 1}`)
			}
			e := explain.Call(part, explain.Question{Field: "claim_id", Value: "window"})
			if len(e.Lines()) == 0 || slices.ContainsFunc(e.Handoffs, func(h explain.HandoffAccount) bool { return len(h.Stages) != 7 }) {
				t.Fatalf("%+v", e)
			}
		}
	}
}

func TestAHandoffIsNotPendingOnceItsCallIsLost(t *testing.T) {
	e := explain.Call([]call.Event{
		{Seq: 1, Type: "call.started", Payload: []byte(`{"agent": "A"}`)},
		{Seq: 2, Type: "handoff", Payload: []byte(`{"handoff_id": "h", "from": "A", "to": "B"}`)},
		{Seq: 3, Type: "call.ended", Payload: []byte(`{"reason": "node_lost"}`)},
	}, explain.Question{})
	if h := e.Handoffs[0]; h.Outcome != "failed" || h.Findings[0].Cause != "node_lost" {
		t.Errorf("%+v", h)
	}
}
