package sessiontest

import (
	"io"
	"slices"
	"testing"

	"github.com/callengine/callengine/llm"
)

func TestOrderRefusesTheLastEvent(t *testing.T) {
	replying := []llm.Event{llm.Connected{}, llm.Ready{}, llm.ReplyStarted{}}
	during := func(events ...llm.Event) []llm.Event { return slices.Concat(replying, events) }
	for _, events := range [][]llm.Event{
		{llm.Ready{}},
		{llm.Connected{}, llm.Connected{}},
		{llm.Connected{}, llm.ReplyStarted{}},
		{llm.Lost{}},
		{llm.Lost{Err: io.EOF}, llm.Expiring{}},
		during(llm.ReplyStarted{}),
		during(llm.ReplyDone{}, llm.Audio{}),
		during(llm.ToolStarted{CallID: "a"}, llm.ToolCalled{CallID: "b"}),
		during(llm.ToolStarted{CallID: "a"}, llm.ToolCalled{CallID: "a"}, llm.ToolCalled{CallID: "a"}),
	} {
		var order Order
		for i, event := range events {
			if err := order.Check(event); (err != nil) != (i == len(events)-1) {
				t.Errorf("event %d of %#v: %v", i, events, err)
			}
		}
	}
}
