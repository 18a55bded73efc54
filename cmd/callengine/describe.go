package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/text/plural"
	"github.com/callengine/callengine/llm"
)

// traceKeys are what a line shows of the events that also carry the edge, for explain.
var traceKeys = map[string][]string{
	"handoff":                {"from", "to", "reasonCode", "returnExpected", "context", "skipped"},
	"handoff_context_seed":   {"reasonCode", "seededFields", "remainingWaitingFields"},
	"handoff_return_handler": {"mappedFields", "setFields", "clearedFields", "preservedMappedFields"},
}

func outline(data []byte, keys []string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return string(data)
	}
	var shown []string
	for _, key := range keys {
		if value, ok := members[key]; ok {
			shown = append(shown, key+"="+string(value))
		}
	}
	return strings.Join(shown, " ")
}

// describe puts an event's payload in words, or leaves it as JSON. The result
// holds callers' and models' text, and is not yet safe to print.
func describe(e call.Event) string {
	if keys, ok := traceKeys[e.Type]; ok {
		return outline(e.Payload, keys)
	}
	payload, _ := e.Decode() // what does not decode stays JSON
	switch p := payload.(type) {
	case *event.Message:
		return speakerOf(p) + ": " + wordsOf(p)
	case *event.AgentHandoff:
		return describeHandoff(p)
	case *event.AgentHandoffFailed:
		return fmt.Sprintf("%s → %s failed: %s (phase %s)", p.FromAgentName, p.ToName, p.Reason, p.Phase)
	case *event.CallAnswered:
		return fmt.Sprintf("by %s, known after %s", p.By, roughly(p.AfterMS))
	case *event.CallerQuiet:
		return fmt.Sprintf("%s checks on the caller after %s of quiet", p.Agent, roughly(p.QuietMS))
	case *event.CallEnded:
		return fmt.Sprintf("%s after %s", p.Reason, roughly(p.DurationMS))
	}
	return string(e.Payload)
}

func roughly(ms int64) time.Duration {
	return (time.Duration(ms) * time.Millisecond).Round(100 * time.Millisecond)
}

func speakerOf(m *event.Message) string {
	if m.Role == llm.Caller {
		return "Caller"
	}
	return m.Agent
}

func wordsOf(m *event.Message) string {
	words := cmp.Or(m.Text, "[no text]")
	if m.Interrupted {
		words += " [interrupted]"
	}
	if m.Backchannel {
		words += " [not a turn]"
	}
	if m.TalkedOver {
		words += " [went on after being talked over]"
	}
	if m.WaitMS != nil {
		words += fmt.Sprintf(" [after %d ms]", *m.WaitMS)
	}
	return words
}

func describeHandoff(h *event.AgentHandoff) string {
	facts := []string{"context " + h.Context}
	if h.RecentTurns != nil && *h.RecentTurns > 0 {
		facts[0] += " with " + plural.Count(*h.RecentTurns, "recent turn")
	}
	facts = append(facts, plural.Count(h.HistoryItems, "message")+" crossed")
	if h.SummaryFallback {
		facts = append(facts, "the summary was blank")
	}
	if h.TailIncomplete {
		facts = append(facts, "the tail is incomplete")
	}
	if h.SilenceMS != nil {
		facts = append(facts, fmt.Sprintf("%d ms of silence", *h.SilenceMS))
	}
	return fmt.Sprintf("%s → %s (%s)", h.FromAgentName, h.ToName, strings.Join(facts, ", "))
}
