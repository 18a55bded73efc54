package call_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const ms = time.Millisecond

var (
	do  = scripted.Do
	say = scripted.Say

	toA = scripted.Call("handoff_to_a", `{"summary":"Notes of B."}`)
	toB = scripted.Call("handoff_to_b", `{"summary":"Notes of A."}`)
)

// pair is the agents A and B, with an edge each way that has the given settings.
// Each extra is a line, for an agent if it starts with its name and a space, and
// otherwise for the top of the file.
func pair(t testing.TB, edge string, extras ...string) *agents.Team {
	t.Helper()
	lines := map[string]string{}
	for _, extra := range extras {
		if agent, setting, _ := strings.Cut(extra, " "); agent == "A" || agent == "B" {
			lines[agent] += "    " + setting + "\n"
		} else {
			lines[""] += extra + "\n"
		}
	}
	return calltest.Team(t, lines[""]+"agents:\n"+
		"  - name: A\n    voice: marin\n    handoffs: [{name: B, description: billing, "+edge+"}]\n"+lines["A"]+
		"  - name: B\n    voice: cedar\n    handoffs: [{name: A, description: the rest, "+edge+"}]\n"+lines["B"])
}

func expectIn(r *calltest.Rig, what, text string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.T.Errorf("%s lacks %q: %q", what, part, text)
		}
	}
}

// sent is all that an agent's sessions were sent, but for audio.
func sent(r *calltest.Rig, agent string) string {
	var all strings.Builder
	for _, s := range r.Sessions(agent) {
		for _, event := range s.Record().Events {
			if event.Type != "input_audio_buffer.append" {
				all.Write(event.JSON)
			}
		}
	}
	return all.String()
}

func expectNeverSent(r *calltest.Rig, agent string, parts ...string) {
	r.T.Helper()
	for _, part := range parts {
		if strings.Contains(sent(r, agent), part) {
			r.T.Errorf("%s was sent %q", agent, part)
		}
	}
}

// results are the tool results in an agent's latest session.
func results(r *calltest.Rig, agent string) []string {
	var outputs []string
	for _, item := range r.Session(agent).Record().Items {
		if item.Kind == scripted.ToolResult {
			outputs = append(outputs, item.Text)
		}
	}
	return outputs
}

// faultsOf gives faults to the first so many sessions of one agent.
func faultsOf(agent string, sessions int, faults scripted.Faults) func(string, int, scripted.Context) scripted.Faults {
	return func(name string, session int, _ scripted.Context) scripted.Faults {
		if name == agent && session <= sessions {
			return faults
		}
		return scripted.Faults{}
	}
}

// expectNowhere checks that a text is in nothing that was stored or logged.
func expectNowhere(r *calltest.Rig, text string) {
	r.T.Helper()
	if strings.Contains(strings.ToLower(r.Dump()+r.Log()), text) {
		r.T.Errorf("%q was stored or logged", text)
	}
}

func slowHook(d time.Duration, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(d)
		_, _ = io.WriteString(w, body)
	}
}
