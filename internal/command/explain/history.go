package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

const maxRecentTurns = 10

// findHistoryFaults looks at stage 6. Leaving messages out is what a policy is
// for, so it is a problem only if the caller then had to say something again.
func (d *diagnosis) findHistoryFaults() {
	a, edge := d.arrival, d.edge()
	d.findHidden()
	if a.TailIncomplete {
		d.add(Problem, stageHistory, "tail_incomplete", "", Remedy{Edit: "Check the model's `transcription`, or raise `limits.transcript_wait`."},
			"Words of the caller's reached %s neither as text nor as sound.", d.to)
	}
	if a.SummaryFallback {
		d.add(Note, stageHistory, "summary_blank", "", edge.remedy("Say in `summary_prompt` what to write; `on_empty_summary: tail` shows less when this happens.", "summary_prompt", "context"),
			"%s's model wrote no summary, so messages crossed in its place.", d.from)
	}
	if a.HistoryTruncated {
		d.add(Note, stageHistory, "history_truncated", "", edge.remedy("Use `context: summary`, and `pass` what must not be lost.", "context"),
			"The history was too long for %s's model, so its oldest turns did not cross.", d.to)
	}
}

// lastHidden is the caller's latest message that holds a text, if the target was
// given none that does.
func (d *diagnosis) lastHidden(text string) (hidden *message) {
	for _, m := range slices.Backward(d.words.holding(text).before(d.arrival.Position)) {
		switch {
		case d.knew(m):
			return nil
		case hidden == nil && m.byCaller():
			hidden = m
		case hidden != nil && m.Position < d.horizon():
			return hidden
		}
	}
	return hidden
}

func (d *diagnosis) findHidden() {
	told := strings.Join([]string{d.summary(), template.Format(d.departure.Context), template.Format(d.arrival.Inserted)}, "\n")
	reported := map[*message]bool{}
	report := func(severity, field, text, sequel string) {
		if m := d.lastHidden(text); m != nil && (!reported[m] || field != "") && !holds(told, text) {
			d.add(severity, stageHistory, "hidden_by_policy", field, d.widen(m, field), "The caller had said %s, but %s. %s", excerpt(m.Text), d.hider(), sequel)
			reported[m] = true
		}
	}
	for _, w := range d.target.writes {
		// A short value, such as "yes", turns up by chance.
		if value := visible(w.value); w.which == "caller" && len(value) > 3 && d.accepts(w.name, "pass") && !d.explained[w.name] {
			report(Problem, w.name, value, fmt.Sprintf("%s had to ask for %s.", d.to, w.name))
		}
	}
	for _, name := range d.seeding.RemainingWaitingFields {
		if !d.explained[name] && d.accepts(name, "pass") && !has(d.target.fields, name) && len(wordsOf(name)) > 1 {
			report(Note, name, name, fmt.Sprintf("It may hold the %s that %s asks for.", name, d.to))
		}
	}
	saved, seen := template.Format(d.target.fields), map[string]bool{}
	after := d.messages.from(d.arrival.Position)
	if d.target.end > 0 {
		after = after.before(d.target.end)
	}
	for _, m := range after {
		if !m.byCaller() {
			continue
		}
		for _, word := range wordsOf(m.Text) {
			if isIdentifier(word) && !seen[word] && !holds(saved, word) {
				report(Problem, "", word, fmt.Sprintf("They had to say it again to %s: %s.", d.to, excerpt(m.Text)))
			}
			seen[word] = true
		}
	}
}

// hider says what kept a message from the target.
func (h *hop) hider() string {
	switch a := h.arrival; {
	case a.HistoryTruncated:
		return "that turn was too old to fit in the model's history"
	case a.Resumed:
		return h.to + " was resumed, and given only the end of what was said while it waited"
	case h.summary() != "":
		return fmt.Sprintf("`context: %s` left that message out, and the summary does not hold it", a.Context)
	default:
		return fmt.Sprintf("`context: %s` left that message out", a.Context)
	}
}

// widen is the edit that would have let a message cross.
func (d *diagnosis) widen(hidden *message, field string) Remedy {
	turns := 0
	for _, m := range d.messages.from(hidden.Position).before(d.arrival.Position) {
		if m.byCaller() {
			turns++
		}
		if turns > maxRecentTurns {
			break
		}
	}
	edit := "Use `context: transcript`"
	switch {
	case d.arrival.HistoryTruncated:
		edit = "Use `context: summary`"
	case d.arrival.Resumed:
		edit = fmt.Sprintf("Give %s an edge of its own back to %s, with `context: transcript`", d.from, d.to)
	case turns <= maxRecentTurns:
		edit = fmt.Sprintf("Set `recent_turns: %d`, or use `context: transcript`", turns)
	}
	if field != "" && !d.arrival.Resumed {
		edit += fmt.Sprintf("; or have %s gather %s and `pass` it", d.from, field)
	}
	return d.edge().remedy(edit+".", "recent_turns", "context")
}
