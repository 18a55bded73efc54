package explain

import (
	"fmt"
	"slices"

	"github.com/callengine/callengine/event"
)

// diagnosis collects the findings of one handoff.
type diagnosis struct {
	*story
	*hop
	findings  []Finding
	explained map[string]bool // the fields for which a cause has been found
}

func (d *diagnosis) run() {
	if d.failure != nil {
		d.findFailure()
		return
	}
	if d.departure == nil || d.seeding == nil {
		return
	}
	d.findUnsent()
	d.findUnseeded()
	d.findFiltered()
	d.findReturnFaults()
	d.findUnpassed()
	if d.arrival != nil {
		d.findHistoryFaults()
	}
}

func (d *diagnosis) add(severity string, stage int, cause, field string, remedy Remedy, format string, args ...any) {
	d.explained[field] = true
	d.findings = append(d.findings, Finding{
		Severity: severity, Stage: stage, Cause: cause, Field: field, Text: fmt.Sprintf(format, args...), Remedy: remedy,
	})
}

var failureEdits = map[string]string{
	"timeout":     "Look for model.error events of that agent. If its model is only slow, raise `limits.handoff_timeout`.",
	"model_error": "The model.error events give the provider's reason. A `fallback` model would have taken the call.",
	"limit":       "Look for two agents whose `description`s send the caller back and forth, before you raise `limits.max_handoffs`.",
}

func (d *diagnosis) findFailure() {
	f, check := d.failure, d.condition
	if f.Reason != "condition" || check == nil {
		// A caller who interrupts or hangs up is no fault of the team's.
		edit, harmful := failureEdits[f.Reason]
		d.add(problemIf(harmful), stageRoute, f.Reason, "", Remedy{Edit: edit}, "The handoff did not happen: %s.", f.Detail)
		return
	}
	if check.Error != "" {
		d.findings = append(d.findings, brokenCondition(check))
		return
	}
	// A guard that sent the model back for what was missing has done its job.
	mended := slices.ContainsFunc(d.source.exits, func(h *hop) bool { return h.to == d.to })
	d.add(problemIf(!mended), stageRoute, "condition", "",
		Remedy{check.File, check.Line, fmt.Sprintf("Have %s's instructions get what the condition needs first, or loosen `when`.", d.from)},
		"The handoff was refused, because `%s` was false.", check.Condition)
}

func brokenCondition(check *event.ConditionCheck) Finding {
	return Finding{
		Severity: Problem, Stage: stageRoute, Cause: "condition_error",
		Text:   fmt.Sprintf("The condition `%s` on the way to %s could not be worked out: %s.", check.Condition, check.To, check.Error),
		Remedy: Remedy{check.File, check.Line, "Mend the expression. Text is not a number: compare it through int() or float()."},
	}
}

// strayFindings are of auto edges that never fired, and of values that the last agent could not save.
func (s *story) strayFindings() []Finding {
	findings := []Finding{}
	for _, check := range s.autos {
		if check.Error != "" {
			findings = append(findings, brokenCondition(check))
			continue
		}
		findings = append(findings, Finding{
			Severity: Note, Stage: stageRoute, Cause: "auto_not_taken", Remedy: Remedy{File: check.File, Line: check.Line},
			Text: fmt.Sprintf("The auto edge from %s to %s was not taken: `%s` was false.", check.From, check.To, check.Condition),
		})
	}
	last := s.visits[len(s.visits)-1]
	for _, name := range sortedKeys(last.dropped) {
		cause, text, edit := last.dropped[name].describe(last.agent, name)
		findings = append(findings, Finding{Severity: Note, Stage: stageFiltering, Cause: cause, Field: name, Text: text, Remedy: Remedy{Edit: edit}})
	}
	return findings
}
