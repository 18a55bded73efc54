package replay

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/callengine/callengine/internal/text/plural"
)

//go:embed report.html
var pageSource string

var pages = template.Must(template.New("").Funcs(template.FuncMap{"count": plural.Count}).Parse(pageSource))

// WriteHTML writes a page that needs no other file.
func (r *Report) WriteHTML(w io.Writer) error { return pages.ExecuteTemplate(w, "calls", r) }

// WriteHTML writes a page that needs no other file.
func (r *PolicyReport) WriteHTML(w io.Writer) error { return pages.ExecuteTemplate(w, "policies", r) }

// Differing lists the calls that go another way, the rerouted ones first.
func (r *Report) Differing() []Call {
	var rerouted, others []Call
	for _, c := range r.Calls {
		if c.Outcome == Differs && c.Difference.Rerouted {
			rerouted = append(rerouted, c)
		} else if c.Difference != nil {
			others = append(others, c)
		}
	}
	return slices.Concat(rerouted, others)
}

// Cost is a sentence.
func (s Spending) Cost() string {
	text := fmt.Sprintf("%d tokens used, of at most %d", s.Tokens, s.Limit)
	if s.Estimated {
		text += "; where a model gave no count, it is estimated"
	}
	if s.Stopped {
		text += ". The limit stopped the replay"
	}
	return text + "."
}

// Verdict is the outcome in words.
func (c Call) Verdict() string {
	switch c.Outcome {
	case Same:
		return "the same, in " + plural.Count(c.Turns, "turn")
	case Partly:
		return fmt.Sprintf("the same for %d of %s, and then not replayed: %s", c.Replayed, plural.Count(c.Turns, "turn"), c.Reason)
	case NotReplayed:
		return "not replayed: " + c.Reason
	}
	d := c.Difference
	place := "at the start"
	if d.Turn > 0 {
		place = fmt.Sprintf("in turn %d of %d", d.Turn, c.Turns)
	}
	text := map[string]string{kindRoute: "the route", kindTool: "a tool", kindField: "a field"}[d.Kind] + " differs " + place
	if d.Rerouted && d.Kind != kindRoute {
		text += ", and then the route"
	}
	if c.Outcome == Unsure {
		text += ", perhaps only for what the record lacks"
	}
	return text
}

// Lines are the report for a terminal. They may hold any character.
func (r *Report) Lines() (lines []string) {
	for _, c := range r.Calls {
		lines = append(lines, c.SessionID+"  "+c.Verdict())
		if d := c.Difference; d != nil {
			if d.Caller != "" {
				lines = append(lines, "    caller: "+d.Caller)
			}
			lines = append(lines, "    was:    "+d.Was, "    now:    "+d.Now)
		}
		for _, gap := range c.Gaps {
			lines = append(lines, "    note:   "+gap)
		}
	}
	t := r.Totals
	return append(lines, "", fmt.Sprintf("%s: %d the same, %d different (%d rerouted), %d unsure, %d partly replayed, %d not replayed.",
		plural.Count(t.Calls, "call"), t.Same, t.Differs, t.Rerouted, t.Unsure, t.Partly, t.NotReplayed), r.Cost())
}

// Advice is a sentence.
func (e *Edge) Advice() string {
	if e.Cheapest == "" {
		return "Under every policy, someone was asked twice. Pass the values as fields, or change the target's instructions."
	}
	return fmt.Sprintf("The policy %q is the cheapest under which nobody was asked twice.", e.Cheapest)
}

// Lines are the report for a terminal. They may hold any character.
func (r *PolicyReport) Lines() (lines []string) {
	const columns = "  %-16s %26v %13v %12v"
	for _, e := range r.Edges {
		lines = append(lines, fmt.Sprintf("%s → %s: %s, now under %s", e.From, e.To, plural.Count(e.Handoffs, "handoff"), e.Current),
			fmt.Sprintf(columns, "policy", "asked again (model-judged)", "start tokens", "first sound"))
		for _, row := range e.Rows {
			lines = append(lines, fmt.Sprintf(columns, row.Policy, fmt.Sprint(len(row.AskedAgain), " of ", e.Handoffs), row.Tokens, fmt.Sprint(row.FirstSoundMS, " ms")))
		}
		for _, row := range e.Rows {
			if len(row.AskedAgain) > 0 {
				lines = append(lines, fmt.Sprintf("  Under %s, in %s: %s", row.Policy, row.AskedAgain[0].SessionID, row.AskedAgain[0].Said))
			}
		}
		lines = append(lines, "  "+e.Advice(), "")
	}
	for _, s := range r.Skipped {
		lines = append(lines, s.SessionID+"  not replayed: "+s.Reason)
	}
	return append(lines, fmt.Sprintf("%s compared, from %s. %s", plural.Count(len(r.Edges), "edge"), plural.Count(r.Calls, "call"), r.Cost()))
}

// Compared reports whether any call was.
func (r *Report) Compared() bool { return r.Totals.NotReplayed < r.Totals.Calls }

// Compared reports whether any handoff was.
func (r *PolicyReport) Compared() bool { return len(r.Edges) > 0 }
