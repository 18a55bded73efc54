package calltest

import (
	"slices"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

// ToolMark is for a test to put in an agent's tool arguments and results. It
// must then reach no other agent.
func ToolMark(agent string) string { return "tool-data-of-" + agent + "." }

// checkPromises checks what holds for every call, whatever happened on it.
func (r *Rig) checkPromises() {
	r.checkEvents()
	r.checkOutcomes()
	r.checkVoices()
	for _, violation := range r.Server.Violations() {
		r.T.Errorf("the protocol was broken: %s", violation)
	}
	if closes := r.Line.Closes(); closes != 1 && !r.neverRang() {
		r.T.Errorf("the line was closed %d times", closes)
	}
	for _, asked := range r.Asked() {
		if asked.Agent != "" { // else its configuration was refused, voice and all
			r.checkToolData(asked.Agent, strings.Join(append(Items(asked.Context), asked.Instructions), "\n"))
		}
	}
	for _, record := range r.Server.Records() {
		if record.Configured {
			r.checkSession(record)
		}
	}
}

func (r *Rig) checkEvents() {
	events, positions := r.Events(), map[any]bool{}
	for i, e := range events {
		if e.Seq != i+1 || (e.Type == "call.ended") != (i == len(events)-1) {
			r.T.Errorf("event %d of %d is %s with the seq %d", i+1, len(events), e.Type, e.Seq)
		}
		if e.Type == "message" {
			if positions[e.Payload["position"]] {
				r.T.Errorf("message %v was written twice", e.Payload["position"])
			}
			positions[e.Payload["position"]] = true
		}
	}
	if panicked := strings.Contains(r.Log(), `"panic"`); panicked && !r.config.Panics {
		r.T.Error("the call panicked")
	}
}

func (r *Rig) checkOutcomes() {
	outcomes := map[string]int{}
	for _, e := range r.Events("handoff") {
		outcomes[e.Text("handoff_id")] = 0
	}
	for _, e := range r.Events("agent.handoff", "agent.handoff_failed") {
		outcomes[e.Text("handoff_id")]++
	}
	for id, count := range outcomes {
		if count != 1 {
			r.T.Errorf("handoff %s has %d outcomes", id, count)
		}
	}
}

// checkVoices checks that each sound is of the agent who had the line. One that
// took it without a sound of its own lets its predecessor's last words play on.
func (r *Rig) checkVoices() {
	changes := r.Events("call.started", "agent.handoff", "call.resumed")
	for _, sound := range r.Line.Heard() {
		speaker, allowed := r.Speaker(sound.Tone), []string{"?"}
		for _, e := range changes {
			// An event at the instant of a frame may have come before it or after.
			if e.Time.After(sound.Start) && !e.Time.Before(sound.End.Add(-audio.FrameDuration)) {
				break
			}
			agent := e.Text("agent") + e.Text("to_name")
			timings, _ := e.Payload["timings_ms"].(map[string]any)
			switch passesThrough := timings["first_audio"] == nil; {
			case passesThrough && e.Time.After(sound.Start):
			case passesThrough || e.Time.Equal(sound.Start) && e.Payload["silence_ms"] == nil:
				allowed = append(allowed, agent)
			case e.Time.After(sound.Start) && speaker != "?":
				r.T.Errorf("%s was still speaking when %s took the line", speaker, agent)
			default:
				allowed = []string{"?", agent}
			}
		}
		if !slices.Contains(allowed, speaker) {
			r.T.Errorf("%s was heard while the line was with %v", speaker, allowed[1:])
		}
	}
}

func (r *Rig) checkSession(record scripted.Record) {
	agent := r.agentOf(record.Voice)
	if !record.Closed && !r.config.LeavesDeadSockets {
		r.T.Errorf("session %d of %s was left open", record.Session, agent)
	}
	heard := stamps(record.Input, record.Heard)
	for i := 1; i < len(heard); i++ {
		before, now := heard[i-1], heard[i]
		finished := int(before.frame)+1 == r.utterances[before.utterance].frames
		// Where the engine finds the turns, a session is not given a sound that came to nothing before it listened.
		next := now.frame == 0 && (now.utterance == before.utterance+1 || r.EngineTurns() && now.utterance > before.utterance)
		if now != (stamp{before.utterance, before.frame + 1}) && (!finished || !next) && !r.config.DivertsCaller {
			r.T.Errorf("session %d of %s was given the caller's frame %v after %v", record.Session, agent, now, before)
			break
		}
	}
	for _, event := range record.Events {
		if event.Type != "input_audio_buffer.append" {
			r.checkToolData(agent, string(event.JSON))
		}
	}
}

func (r *Rig) checkToolData(agent, sent string) {
	if strings.Count(sent, "tool-data-of-") != strings.Count(sent, ToolMark(agent)) {
		r.T.Errorf("another agent's tool data reached %s: %s", agent, sent)
	}
}

// CheckResults checks that each tool call of the session that has the line has
// had its one result. The call must be at rest, and on the rig's own server.
func (r *Rig) CheckResults() {
	r.T.Helper()
	if len(r.Events("call.ended")) > 0 {
		return
	}
	changes := r.Events("call.started", "agent.handoff")
	last := changes[len(changes)-1]
	record := r.Session(last.Text("agent") + last.Text("to_name")).Record()
	for _, item := range record.Items {
		if results := len(record.Results[item.CallID]); item.Kind == scripted.ToolCall && results != 1 {
			r.T.Errorf("the call of %s in session %d has %d results", item.Name, record.Session, results)
		}
	}
}
