package call_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/calltest/providers"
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

// lookup is a tool of A's that waits on the rig's webhook. Its settings end in a comma.
func lookup(settings string) string {
	return `A tools: [{name: look, ` + settings + ` parameters: {type: object, properties: {order: {type: string}}}, operations: [{http: {url: "http://hooks/"}}]}]`
}

var look = scripted.Call("look", `{"order":"A7"}`)

// withChime loads a team that may name chime.wav, two seconds of a tone that is no agent's.
func withChime(t *testing.T, text string) *agents.Team {
	t.Helper()
	var wav bytes.Buffer
	if err := audio.WriteWAV(&wav, audio.PCM24, tone.Make(audio.PCM24, tone.Max, 2*time.Second)); err != nil {
		t.Fatal(err)
	}
	team, err := agents.LoadFS(fstest.MapFS{"chime.wav": {Data: wav.Bytes()}, "team.yaml": {Data: []byte(text)}}, "team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return team
}

// onProviders runs a call on each provider of this run.
func onProviders(t *testing.T, config calltest.Config, test func(*calltest.Rig)) {
	t.Helper()
	for _, provider := range providersInThisRun() {
		t.Run(provider, func(t *testing.T) { calltest.Run(t, providers.On(provider, config), test) })
	}
}

// heardInAll is how long an agent was heard for, pauses aside.
func heardInAll(r *calltest.Rig, agent string) (length time.Duration) {
	for _, s := range r.Line.Heard() {
		if r.Speaker(s.Tone) == agent {
			length += s.End.Sub(s.Start)
		}
	}
	return length
}

// waitAfter is the time from the end of the caller's words to the next sound.
func waitAfter(r *calltest.Rig, words string) time.Duration {
	for _, s := range r.Line.Heard() {
		if end := r.Said(words).End; s.Start.After(end) {
			return s.Start.Sub(end)
		}
	}
	return time.Hour
}

// longestSilence is the longest that a line played nothing, from a time to its last speech.
func longestSilence(line *calltest.Line, since time.Time) (longest time.Duration) {
	sounds := line.Heard()
	for _, at := range line.Filled() {
		sounds = append(sounds, calltest.Sound{Start: at, End: at})
	}
	slices.SortFunc(sounds, func(a, b calltest.Sound) int { return a.Start.Compare(b.Start) })
	for _, s := range sounds {
		if s.End.After(since) {
			longest, since = max(longest, s.Start.Sub(since)), s.End
		}
	}
	return longest
}

func expectBetween(r *calltest.Rig, what string, got, least, most time.Duration) {
	r.T.Helper()
	if got < least || got > most {
		r.T.Errorf("%s: %v, want %v to %v", what, got, least, most)
	}
}

// expectAsked checks how many replies the models were asked for, and how many of them were dropped.
func expectAsked(r *calltest.Rig, all, dropped int) {
	r.T.Helper()
	asked := r.Asked()
	if got := len(asked); got != all || len(slices.DeleteFunc(asked, func(a calltest.Asked) bool { return !a.Dropped })) != dropped {
		r.T.Errorf("%d replies were asked for, want %d with %d dropped", got, all, dropped)
	}
}

func lastAsked(r *calltest.Rig) calltest.Asked { return r.Asked()[len(r.Asked())-1] }

// told is all that a model knew for a reply.
func told(asked calltest.Asked) string {
	return asked.Instructions + "\n" + strings.Join(calltest.Items(asked.Context), "\n")
}
