package explain_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/explain"
	"github.com/callengine/callengine/llm"
)

// script writes the events of a made-up call.
type script struct {
	events   []call.Event
	agent    string
	position int // of the latest message
}

func newScript(agent string) *script {
	s := &script{agent: agent}
	s.add(event.CallStarted{Agent: agent})
	return s
}

func (s *script) add(p event.Payload) {
	payload, _ := json.Marshal(p)
	s.events = append(s.events, call.Event{Seq: len(s.events) + 1, Type: p.EventType(), Payload: payload})
}

func (s *script) say(m event.Message) {
	s.position++
	m.Agent, m.Position = s.agent, s.position
	s.add(m)
}

func (s *script) save(field, value string) {
	s.add(event.FieldsUpdated{Agent: s.agent, Source: "caller", Fields: event.Values{field: value}})
}

// handOff lets the last so many messages cross.
func (s *script) handOff(to string, tail int, resumed bool) {
	id := fmt.Sprint("h", len(s.events))
	s.add(event.Handoff{HandoffID: id, From: s.agent, To: to, Edge: event.Edge{File: "team.yaml", Line: 5}})
	s.add(event.ContextSeed{HandoffID: id, TargetGathers: map[string]int{"order_number": 9}, RemainingWaitingFields: []string{"order_number"}})
	arrival := event.AgentHandoff{HandoffID: id, FromAgentName: s.agent, ToName: to, Context: "none", Position: s.position + 1, Resumed: resumed, TailItems: tail}
	if tail > 0 {
		arrival.FirstPosition, arrival.LastPosition = new(s.position+1-tail), new(s.position)
	}
	s.add(arrival)
	s.agent = to
}

// longCall has a number in each turn and a handoff every few. Desk is resumed
// each time, and Orders starts afresh.
func longCall(turns int) []call.Event {
	s := newScript("Desk")
	for i := range turns {
		s.say(event.Message{Role: llm.Caller, Text: fmt.Sprintf("My account is ZX90001. The order number is AB%05d, not AB%05d.", i, i/2)})
		s.save("order_number", fmt.Sprintf("AB%05d", i/2))
		s.say(event.Message{Role: llm.Agent, Text: "Thank you. Is there another order that I can look up for you?"})
		switch i % 8 {
		case 3:
			s.handOff("Orders", 0, false)
		case 7:
			s.handOff("Desk", 2, true)
		}
	}
	return s.events
}

// The time for each turn should not grow with the call.
func BenchmarkLongCall(b *testing.B) {
	for _, turns := range []int{250, 1000, 4000, 16000} {
		b.Run(fmt.Sprint(turns, " turns"), func(b *testing.B) {
			events := longCall(turns)
			for b.Loop() {
				explain.Call(events, explain.Question{Field: "order_number", Value: "ZX90001"})
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*turns), "µs/turn")
		})
	}
}
