package sessiontest

import (
	"fmt"

	"github.com/callengine/callengine/llm"
)

// Order checks that one session's events come in an order that the contract allows.
type Order struct {
	connected, ready, replying, lost bool
	open                             map[string]bool // tool calls that have started and not finished
}

// Check takes the next event.
func (o *Order) Check(event llm.Event) error {
	if rule := o.broken(event); rule != "" {
		return fmt.Errorf("%T came %s", event, rule)
	}
	switch e := event.(type) {
	case llm.Connected:
		o.connected = true
	case llm.Ready:
		o.ready = true
	case llm.ReplyStarted:
		o.replying, o.open = true, map[string]bool{}
	case llm.ToolStarted:
		o.open[e.CallID] = true
	case llm.ToolCalled:
		delete(o.open, e.CallID)
	case llm.ReplyDone:
		o.replying = false
	case llm.Lost:
		o.lost = true
	}
	return nil
}

func (o *Order) broken(event llm.Event) string {
	if o.lost {
		return "after Lost"
	}
	switch e := event.(type) {
	case llm.Connected:
		return unless(!o.connected, "twice")
	case llm.Ready:
		return unless(o.connected, "before Connected")
	case llm.ReplyStarted:
		return unless(o.ready && !o.replying, "before Ready, or inside a reply")
	case llm.Audio, llm.Words, llm.ToolStarted, llm.ReplyDone:
		return unless(o.replying, "outside a reply")
	case llm.ToolCalled:
		return unless(o.replying && o.open[e.CallID], "twice, or without its ToolStarted")
	case llm.Lost:
		return unless(e.Err != nil, "with no error")
	case llm.Problem:
		return unless(e.Err != nil, "with no error")
	}
	return ""
}

func unless(ok bool, rule string) string {
	if ok {
		return ""
	}
	return rule
}
