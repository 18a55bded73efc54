package teamtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/explain"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/template"
)

// check is something that must hold once a turn is over.
type check interface{ verify(*evidence) }

// evidence is what a turn left behind.
type evidence struct {
	*run
	events  []call.Event
	matched map[string]int // by type: the seq of the last event that an `expect` took
}

// eventCheck wants an event with so much of a payload, or forbids one.
type eventCheck struct {
	line      int
	eventType string
	payload   map[string]any
	forbidden bool
}

func (c eventCheck) verify(e *evidence) {
	var others []any
	for _, event := range e.events {
		if event.Type != c.eventType || !c.forbidden && event.Seq <= e.matched[c.eventType] {
			continue
		}
		switch payload := decode[any](event.Payload); {
		case len(c.payload) > 0 && !matches(c.payload, payload):
			others = append(others, payload)
		case c.forbidden:
			e.failures.add(c.line, sideBySide(c.payload, payload), "%s came, and must not", c.eventType)
			return
		default:
			e.matched[c.eventType] = event.Seq
			return
		}
	}
	switch {
	case c.forbidden:
	case len(others) > 0:
		e.failures.add(c.line, sideBySide(c.payload, nearest(c.payload, others)), "%s has another payload", c.eventType)
	case e.matched[c.eventType] > 0:
		e.failures.add(c.line, eventList(e.events), "no further %s came in this turn", c.eventType)
	default:
		e.failures.add(c.line, eventList(e.events), "no %s came in this turn", c.eventType)
	}
}

func eventList(events []call.Event) []string {
	if len(events) == 0 {
		return []string{"the turn had no events"}
	}
	lines := []string{"the turn's events:"}
	for _, event := range events {
		lines = append(lines, fmt.Sprintf("  %-24s %s", event.Type, clip(string(event.Payload), 2*columnWidth)))
	}
	return lines
}

// knowledgeCheck looks for a text in all that an agent's latest session was given.
type knowledgeCheck struct {
	line   int
	agent  *agents.Agent
	text   string
	wanted bool
}

func (c knowledgeCheck) verify(e *evidence) {
	if e.live != nil {
		if view, found := e.watch.Latest(c.agent); found {
			c.verifyOn(recordOf(view), view.Earlier, e.failures)
		} else {
			c.failForNoSession(e)
		}
		return
	}
	for _, record := range slices.Backward(e.server.Records()) {
		if record.Configured && e.models.agentOf(record.Config) == c.agent {
			c.verifyOn(record, sentTo(record), e.failures)
			return
		}
	}
	c.failForNoSession(e)
}

func (c knowledgeCheck) failForNoSession(e *evidence) {
	e.failures.add(c.line, nil, "%s has had no session yet, so there is nothing to look in", c.agent.Name)
}

func (c knowledgeCheck) verifyOn(record scripted.Record, earlier []string, f *failures) {
	given := []string{"instructions: " + record.Instructions}
	for _, tool := range record.Tools {
		given = append(given, fmt.Sprintf("tool: %s: %s %s", tool.Name, tool.Description, template.Format(tool.Parameters)))
	}
	for _, item := range record.Items {
		if item.FromClient || item.Kind == scripted.User { // the rest is the model's own output
			given = append(given, fmt.Sprintf("%s: %s", item.Kind, item.Text))
		}
	}
	holds := func(text string) bool {
		_, text, _ = strings.Cut(text, ": ")
		return strings.Contains(strings.ToLower(text), strings.ToLower(c.text))
	}
	if c.wanted {
		if !slices.ContainsFunc(given, holds) {
			f.add(c.line, append([]string{"it was given:"}, clipAll(given)...), "%s does not know %q", c.agent.Name, c.text)
		}
		return
	}
	// What was sent and then taken back has crossed all the same.
	for _, text := range earlier {
		given = append(given, "sent earlier: "+text)
	}
	if at := slices.IndexFunc(given, holds); at >= 0 {
		f.add(c.line, clipAll(given[at:at+1]), "%s knows %q, and must not", c.agent.Name, c.text)
	}
}

func sentTo(record scripted.Record) (texts []string) {
	for _, event := range record.Events {
		if event.Type == "session.update" || event.Type == "conversation.item.create" || event.Type == "response.create" {
			texts = append(texts, proseOf(decode[any](event.JSON))...)
		}
	}
	return texts
}

// proseOf is the texts of a client event that a model reads.
func proseOf(value any) []string {
	var texts []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			texts = append(texts, proseOf(item)...)
		}
	case map[string]any:
		for key, member := range value {
			if text, ok := member.(string); ok && slices.Contains([]string{"instructions", "text", "output", "description"}, key) {
				texts = append(texts, text)
			}
			texts = append(texts, proseOf(member)...)
		}
	}
	return texts
}

func clipAll(texts []string) []string {
	lines := make([]string, len(texts))
	for i, text := range texts {
		lines[i] = "  " + clip(strings.Join(strings.Fields(text), " "), 8*columnWidth)
	}
	return lines
}

// findingCheck wants a finding in the explanation of the call so far or, if it has none, no problem.
type findingCheck struct {
	line    int
	finding map[string]any
}

func (c findingCheck) verify(e *evidence) {
	explanation := explain.Call(e.journal.since(0), explain.Question{})
	var others []any
	for _, finding := range explanation.AllFindings() {
		data, _ := json.Marshal(finding) // it has only texts and numbers
		switch actual := decode[any](data); {
		case c.finding == nil && finding.Severity == explain.Problem:
			e.failures.add(c.line, explanation.Lines(), "explain finds a problem")
			return
		case c.finding != nil && matches(c.finding, actual):
			return
		default:
			others = append(others, actual)
		}
	}
	switch {
	case c.finding == nil:
	case len(others) == 0:
		e.failures.add(c.line, explanation.Lines(), "explain finds nothing")
	default:
		e.failures.add(c.line, sideBySide(c.finding, nearest(c.finding, others)), "explain finds something else")
	}
}

// trailCheck wants a value to have come to an agent by just these ways.
type trailCheck struct {
	line     int
	question explain.Question
	agent    *agents.Agent
	ways     []string
}

func (c trailCheck) verify(e *evidence) {
	explanation := explain.Call(e.journal.since(0), c.question)
	var ways []string
	for _, step := range explanation.Trail.Steps {
		if step.Agent == c.agent.Name && step.HandoffID != "" && step.Way != "stopped" {
			ways = append(ways, step.Way)
		}
	}
	slices.Sort(ways)
	if ways = slices.Compact(ways); !slices.Equal(ways, slices.Sorted(slices.Values(c.ways))) {
		e.failures.add(c.line, explanation.Lines(), "it reached %s by %v, not by %v", c.agent.Name, ways, c.ways)
	}
}
