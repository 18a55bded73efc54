package explain_test

import (
	"strings"
	"testing"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/explain"
	"github.com/callengine/callengine/llm"
)

func TestATurnThatWasTalkedOverGetsTheEditThatHelps(t *testing.T) {
	for said, want := range map[string]string{
		"I moved house.":        "raise `turns.pause`, on Orders",
		"I moved house, and um": "Raise `turns.patience`, on Orders",
		"Call me on 0207":       "Raise `turns.patience`, on Orders",
		"It is AB 12":           "team.yaml:9: Say in the `description` of order_number",
	} {
		s := newScript("Desk")
		s.handOff("Orders", 0, false)
		s.say(event.Message{Role: llm.Caller, Text: said})
		s.say(event.Message{Role: llm.Agent, Text: "I see", Interrupted: true})
		s.say(event.Message{Role: llm.Caller, Text: "34.", TalkedOver: true})
		s.save("order_number", "AB1234")
		text := strings.Join(explain.Call(s.events, explain.Question{}).Lines(), "\n")
		if !strings.Contains(text, "1 turn talked over:\n\n  Problem: Orders answered before the caller had finished \""+said) || !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestABackchannelIsNoTurn(t *testing.T) {
	s := newScript("Desk")
	s.say(event.Message{Role: llm.Caller, Text: "It is AB1234."})
	s.say(event.Message{Role: llm.Caller, Text: "Okay.", Backchannel: true})
	s.say(event.Message{Role: llm.Caller, Text: "Orders, please."})
	s.handOff("Orders", 1, false)
	s.save("order_number", "AB1234")
	if got := explain.Call(s.events, explain.Question{}).Handoffs[0].Problem(); got == nil || !strings.Contains(got.Edit, "`recent_turns: 2`") {
		t.Errorf("got %+v", got)
	}
}
