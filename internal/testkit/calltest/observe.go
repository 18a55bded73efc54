package calltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

// EngineTurns reports whether the engine finds the turns, and not the model's server.
func (r *Rig) EngineTurns() bool {
	return r.Events()[0].Text("detector") != string(agents.DetectProvider)
}

// Sessions lists an agent's sessions, oldest first.
func (r *Rig) Sessions(agent string) []*scripted.Session {
	r.mu.Lock()
	numbers := slices.Clone(r.sessions[agent])
	r.mu.Unlock()
	sessions := make([]*scripted.Session, len(numbers))
	for _, s := range r.Server.Sessions() {
		if at := slices.Index(numbers, s.Record().Session); at >= 0 {
			sessions[at] = s
		}
	}
	return sessions
}

// Session is an agent's latest session.
func (r *Rig) Session(agent string) *scripted.Session {
	r.T.Helper()
	sessions := r.Sessions(agent)
	if len(sessions) == 0 {
		r.T.Fatalf("%s has had no session", agent)
	}
	return sessions[len(sessions)-1]
}

// Replies lists those of all of an agent's sessions.
func (r *Rig) Replies(agent string) []scripted.ReplyRecord {
	var replies []scripted.ReplyRecord
	for _, s := range r.Sessions(agent) {
		replies = append(replies, s.Record().Replies...)
	}
	return replies
}

// Knew is what an agent's model knew at its latest reply.
func (r *Rig) Knew(agent string) scripted.Context {
	r.T.Helper()
	replies := r.Replies(agent)
	if len(replies) == 0 {
		r.T.Fatalf("%s has made no reply", agent)
	}
	return replies[len(replies)-1].Context
}

// Items gives a conversation as lines of "kind: text".
func Items(c scripted.Context) []string {
	lines := make([]string, len(c.Items))
	for i, item := range c.Items {
		lines[i] = string(item.Kind) + ": " + item.Text
	}
	return lines
}

// Transcript gives the record as lines of "caller: text" and "<agent>: text". An
// interrupted line ends in a dash, and one with no text says why in brackets.
func (r *Rig) Transcript() []string {
	messages := r.Events("message")
	slices.SortFunc(messages, func(a, b Event) int {
		return cmp.Compare(a.Payload["position"].(float64), b.Payload["position"].(float64))
	})
	lines := make([]string, len(messages))
	for i, m := range messages {
		speaker, text := m.Text("agent"), m.Text("text")
		if m.Text("role") == "user" {
			speaker = "caller"
		}
		for _, mark := range []string{"private", "untranscribed", "backchannel"} {
			if m.Payload[mark] == true {
				text += "[" + mark + "]"
			}
		}
		if m.Payload["interrupted"] == true {
			text += "—"
		}
		lines[i] = speaker + ": " + text
	}
	return lines
}

// Speaker is the agent whose tone it is, or "?" for any other sound.
func (r *Rig) Speaker(id int) string {
	for _, agent := range r.config.Team.Agents {
		for voice := range maps.Values(agent.Voices) {
			if tone.ForVoice(voice) == id {
				return agent.Name
			}
		}
	}
	return "?"
}

// Heard gives each unbroken sound that the caller heard as "<agent> <length>".
func (r *Rig) Heard() []string {
	var lines []string
	for _, s := range r.Line.Heard() {
		lines = append(lines, r.Speaker(s.Tone)+" "+s.End.Sub(s.Start).String())
	}
	return lines
}

// Hears waits until an agent has been speaking for so long.
func (r *Rig) Hears(agent string, length time.Duration) {
	r.T.Helper()
	since := time.Now()
	r.Until(agent+" to speak", func() bool {
		return slices.ContainsFunc(r.Line.Heard(), func(s Sound) bool {
			return r.Speaker(s.Tone) == agent && s.End.After(since) && s.End.Sub(s.Start) >= length
		})
	})
}

// Lines checks a list of lines. A wanted line that ends in "…" is a prefix.
func (r *Rig) Lines(what string, got []string, want ...string) {
	r.T.Helper()
	if !slices.EqualFunc(got, want, func(got, want string) bool {
		prefix, open := strings.CutSuffix(want, "…")
		return got == want || open && strings.HasPrefix(got, prefix)
	}) {
		r.T.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// Expect checks that the events of a type are as many as those wanted, and that
// each has the members of the JSON object given for it.
func (r *Rig) Expect(eventType string, want ...string) {
	r.T.Helper()
	got := r.Events(eventType)
	if len(got) != len(want) {
		r.T.Errorf("%d of %s, want %d: %v", len(got), eventType, len(want), got)
		return
	}
	for i, text := range want {
		var members map[string]any
		if err := json.Unmarshal([]byte(text), &members); err != nil {
			r.T.Fatal(err)
		}
		for key, value := range members {
			if actual, ok := got[i].Payload[key]; !ok || !reflect.DeepEqual(actual, value) {
				r.T.Errorf("%s %d has %s = %#v, want %#v", eventType, i+1, key, actual, value)
			}
		}
	}
}

func (r *Rig) describe() string {
	var b strings.Builder
	events := r.Events()
	start := events[0].Time
	for _, e := range events {
		if !strings.HasPrefix(e.Type, "handoff") {
			fmt.Fprintf(&b, "%8v %s %.300s\n", e.Time.Sub(start), e.Type, fmt.Sprint(e.Payload))
		}
	}
	for _, s := range r.Line.Heard() {
		fmt.Fprintf(&b, "%8v heard %s for %v\n", s.Start.Sub(start), r.Speaker(s.Tone), s.End.Sub(s.Start))
	}
	for _, record := range r.Server.Records() {
		if record.Configured {
			fmt.Fprintf(&b, "session %d of %s: errors %v, items %.80q\n", record.Session, r.agentOf(record.Voice), record.Errors, Items(record.Context))
			for _, reply := range record.Replies {
				fmt.Fprintf(&b, "%8v reply %s\n", reply.Started.Sub(start), reply.Status)
			}
		}
	}
	for _, asked := range r.Asked() {
		fmt.Fprintf(&b, "%8v asked %s (dropped: %v) on %.80q\n", asked.At.Sub(start), asked.Agent, asked.Dropped, Items(asked.Context))
	}
	for id, u := range r.utterances {
		fmt.Fprintf(&b, "%8v said %q for %d frames\n", r.Line.said[id].Start.Sub(start), u.text, u.frames)
	}
	if _, panicked, ok := strings.Cut(r.Log(), `"panic"`); ok {
		b.WriteString(strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(panicked))
	}
	return b.String()
}
