package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/text/plural"
)

// payload has the keys that the terminal shows, of every type of event.
type payload struct {
	Role        string `json:"role"`
	Agent       string `json:"agent"`
	Text        string `json:"text"`
	Interrupted bool   `json:"interrupted"`

	From            string `json:"from_agent_name"`
	To              string `json:"to_name"`
	Context         string `json:"context"`
	RecentTurns     int    `json:"recent_turns"`
	HistoryItems    int    `json:"history_items"`
	Summary         string `json:"summary"`
	SummaryFallback bool   `json:"summary_fallback"`
	TailIncomplete  bool   `json:"tail_incomplete"`
	SilenceMS       *int   `json:"silence_ms"`

	Reason     string `json:"reason"`
	Phase      string `json:"phase"`
	DurationMS int64  `json:"duration_ms"`
}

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
func describe(event call.Event) string {
	if keys, ok := traceKeys[event.Type]; ok {
		return outline(event.Payload, keys)
	}
	var p payload
	if json.Unmarshal(event.Payload, &p) != nil {
		return string(event.Payload)
	}
	switch event.Type {
	case "message":
		return p.speaker() + ": " + p.words()
	case "agent.handoff":
		return p.handoff()
	case "agent.handoff_failed":
		return fmt.Sprintf("%s → %s failed: %s (phase %s)", p.From, p.To, p.Reason, p.Phase)
	case "call.ended":
		return fmt.Sprintf("%s after %s", p.Reason, (time.Duration(p.DurationMS) * time.Millisecond).Round(100*time.Millisecond))
	}
	return string(event.Payload)
}

func (p payload) speaker() string {
	if p.Role == "user" {
		return "Caller"
	}
	return p.Agent
}

func (p payload) words() string {
	words := p.Text
	if words == "" {
		words = "[no text]"
	}
	if p.Interrupted {
		words += " [interrupted]"
	}
	return words
}

func (p payload) handoff() string {
	facts := []string{"context " + p.Context}
	if p.RecentTurns > 0 {
		facts[0] += " with " + plural.Count(p.RecentTurns, "recent turn")
	}
	facts = append(facts, plural.Count(p.HistoryItems, "message")+" crossed")
	if p.SummaryFallback {
		facts = append(facts, "the summary was blank")
	}
	if p.TailIncomplete {
		facts = append(facts, "the tail is incomplete")
	}
	if p.SilenceMS != nil {
		facts = append(facts, fmt.Sprintf("%d ms of silence", *p.SilenceMS))
	}
	return fmt.Sprintf("%s → %s (%s)", p.From, p.To, strings.Join(facts, ", "))
}
