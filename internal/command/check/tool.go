package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const orderNumber = "4417"

var orderTool = llm.Tool{
	Name: "look_up_order", Description: "The status of an order",
	Parameters: map[string]any{
		"type": "object", "required": []string{"number"},
		"properties": map[string]any{"number": map[string]any{"type": "string", "description": "The order's number"}},
	},
}

// toolCall goes all the way round: a call, its result, and the words that follow.
func (t *trial) toolCall(s *talk) (Check, error) {
	setup := llm.Setup{Instructions: brief + " Asked about an order, call " + orderTool.Name + " at once.", Tools: []llm.Tool{orderTool}}
	if err := t.start(s, setup); err != nil {
		return Check{}, err
	}
	s.write("What is the status of my order, number " + orderNumber + "?")
	asked := time.Now()
	s.Respond(llm.Prompt{})
	start, err := s.reply(0, func(int) bool { return false })
	if err != nil {
		return Check{}, err
	}
	named, namedAt, _ := find[llm.ToolStarted](s, start)
	called, calledAt, place := find[llm.ToolCalled](s, start)
	if done, _, _ := find[llm.ReplyDone](s, start); place < 0 && done.CutShort != "" {
		return Check{}, s.whyMute(start)
	} else if place < 0 {
		return disobeyed("it called no tool, and said %.100q", s.words(start)), nil
	}
	t.timings.arguments = append(t.timings.arguments, calledAt.Sub(namedAt))

	for _, event := range s.events[start:] {
		if call, ok := event.Event.(llm.ToolCalled); ok {
			s.Answer(call.CallID, `{"status": "sent yesterday"}`)
		}
	}
	_, wait, err := s.ask(llm.Prompt{NoTools: true})
	if err != nil {
		return Check{}, fmt.Errorf("after the tool's result: %w", err)
	}
	if number := handoff.ParseArguments(called.Arguments)["number"]; named.Name != orderTool.Name || !strings.Contains(fmt.Sprint(number), orderNumber) {
		return disobeyed("for order %s it called %.40s with %.100s", orderNumber, named.Name, called.Arguments), nil
	}
	return passed(calledAt.Sub(asked), "to the whole call, and %d ms from its result to speech", *ms(wait)), nil
}
