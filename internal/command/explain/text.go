package explain

import (
	"fmt"
	"strings"

	"github.com/callengine/callengine/internal/text/plural"
)

var statusMarks = map[string]string{"ok": "ok", Problem: "!!", "unused": "-"}

// Lines is the explanation for a terminal. They hold the caller's and the
// models' words as they are, so each must be made safe.
func (e Explanation) Lines() []string {
	if e.Trail != nil {
		return e.trailLines()
	}
	var lines []string
	faulty := 0
	for i, h := range e.Handoffs {
		lines = append(lines, fmt.Sprintf("Handoff %d: %s → %s (%s)", i+1, h.From, h.To, h.Outcome))
		for _, s := range h.Stages {
			lines = append(lines, strings.TrimRight(fmt.Sprintf("  %-2s %d %-16s  %s", statusMarks[s.Status], s.Number, s.Name, s.Summary), " "))
		}
		if h.Problem() != nil {
			faulty++
		}
		lines = append(appendFindings(lines, h.Findings), "")
	}
	if len(e.Findings) > 0 {
		lines = append(appendFindings(append(lines, "Outside the handoffs:"), e.Findings), "")
	}
	if len(e.Turns) > 0 {
		lines = append(appendFindings(append(lines, plural.Count(len(e.Turns), "turn")+" talked over:"), e.Turns), "")
	}
	switch {
	case len(e.Handoffs) == 0:
		return append(lines, "The call has had no handoff.")
	case faulty == 0:
		return append(lines, plural.Count(len(e.Handoffs), "handoff")+", none with a problem.")
	default:
		return append(lines, fmt.Sprintf("%s, %d with a problem.", plural.Count(len(e.Handoffs), "handoff"), faulty))
	}
}

func appendFindings(lines []string, findings []Finding) []string {
	for _, f := range findings {
		label := map[string]string{Problem: "Problem", Note: "Note"}[f.Severity]
		if f.Stage > 0 {
			label += fmt.Sprintf(" at stage %d (%s)", f.Stage, stageNames[f.Stage-1])
		}
		lines = append(lines, "", fmt.Sprintf("  %s: %s", label, f.Text))
		lines = f.appendTo(lines, "    ")
	}
	return lines
}

func (r Remedy) appendTo(lines []string, prefix string) []string {
	switch {
	case r.Line > 0:
		return append(lines, strings.TrimRight(fmt.Sprintf("%s%s:%d: %s", prefix, r.File, r.Line, r.Edit), ": "))
	case r.Edit != "":
		return append(lines, prefix+r.Edit)
	}
	return lines
}

func (e Explanation) trailLines() []string {
	t := e.Trail
	subject := t.Field
	if subject == "" {
		subject = excerpt(t.Value)
	}
	lines := []string{"The trail of " + subject + ":"}
	if len(t.Steps) == 0 {
		lines = []string{"No event shows " + subject + ". Sensitive values and a private agent's words cannot be found by value."}
	}
	for _, step := range t.Steps {
		lines = append(lines, fmt.Sprintf("  %-12s  %s", step.Way, step.Text))
		lines = step.appendTo(lines, strings.Repeat(" ", 18)+"To close this way: ")
	}
	for _, f := range e.AllFindings() {
		if t.Field != "" && (bareName(f.Field) == t.Field || f.Cause == "unknown_name" && holds(f.Text, t.Field)) {
			lines = appendFindings(lines, []Finding{f})
		}
	}
	return lines
}
