package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file finds the faults of stages 2 to 5.

// waitsFor reports whether the target must ask for a field.
func (h *hop) waitsFor(name string) bool {
	return slices.Contains(h.seeding.RemainingWaitingFields, name)
}

// accepts reports whether a source may fill a field of the target.
func (h *hop) accepts(name, source string) bool {
	sources, limited := h.seeding.SatisfiedBy[name]
	return !limited || slices.Contains(sources, source)
}

func (h *hop) at(line int, edit string) Remedy {
	return Remedy{File: h.departure.Edge.File, Line: line, Edit: edit}
}

func (d *diagnosis) findUnsent() {
	edge := d.edge()
	for _, name := range sortedKeys(d.departure.Skipped) {
		severity := problemIf(d.waitsFor(name))
		switch why := d.departure.Skipped[name]; why {
		case "not_found":
			d.findUnknownName(name)
		case "empty":
			d.findEmpty(name)
		case "not_inferred":
			if slices.Contains(d.departure.SourceFields, name) && !slices.Contains(edge.Pass, name) && d.waitsFor(name) {
				continue // findUnpassed has the better edit
			}
			d.add(severity, stageSent, why, name, edge.remedy("Give the target's field a `description`, or have "+d.from+" gather it and `pass` it.", "infer"),
				"%s's model left out %s, which the edge asks it to infer.", d.from, name)
		case "private":
			d.add(severity, stageSent, why, name, edge.remedy("Remove it from `pass`, and pass a field that holds only what may be shared.", "pass"),
				"%s stands for the caller's latest words, which were said to a private agent and do not cross.", name)
		case "untranscribed":
			d.add(severity, stageSent, why, name, edge.remedy("Raise `limits.transcript_wait`, or use `infer`.", "pass"),
				"%s stands for the caller's latest words, whose text had not come.", name)
		case "grant_without_value":
			d.add(Problem, stageSent, why, name, edge.remedy("Set it before the handoff, or give it a `default` under `memory`.", "grants"),
				"The edge grants %s, but it had no value, so %s was given nothing.", name, d.to)
		case "no_access":
			d.add(Problem, stageSent, why, name, edge.remedy("Grant it to "+d.from+" first, with enough access and with a value.", "grants", "set"),
				"%s did not have the access to %s that this edge needs.", d.from, name)
		case "set_empty":
			d.add(Problem, stageAssignments, why, name, edge.remedy("Check the names that it reads, and that they have values by then; `{expr: a ?? b}` gives a default.", "set"),
				"The `set` of %s came to no value, so it was left out.", name)
		case "set_failed":
			d.add(Problem, stageAssignments, why, name, edge.remedy("Mend the expression. Text is not a number: use int() or float().", "set"),
				"The `set` of %s could not be worked out, so it was left out.", name)
		}
	}
}

func (d *diagnosis) findUnknownName(name string) {
	from := d.departure
	known := slices.Concat(from.SourceFields, sortedKeys(from.SourceGathers), from.UserdataKeys)
	known = slices.DeleteFunc(known, func(other string) bool { return slices.Contains(from.Edge.Pass, other) })
	text := fmt.Sprintf("The edge passes %s, but %s has no such field and the call no such userdata key.", name, d.from)
	meant := likeliest(name, known)
	if meant == "" {
		// A key that only some calls have looks just like this.
		edit := fmt.Sprintf("Add %s to %s's `gather`, or start the call with it in userdata.", name, d.from)
		d.add(problemIf(d.waitsFor(name)), stageSent, "unknown_name", name, d.edge().remedy(edit, "pass"), "%s", text)
		return
	}
	if d.waitsFor(meant) {
		text += fmt.Sprintf(" So %s asks for %s again.", d.to, meant)
	}
	d.add(Problem, stageSent, "unknown_name", meant, d.edge().remedy(fmt.Sprintf("In `pass`, change %s to %s.", name, meant), "pass"), "%s", text)
}

func (d *diagnosis) findEmpty(name string) {
	if has(d.source.dropped, name) {
		return // findFiltered names the earlier cause
	}
	text, edit := fmt.Sprintf("The edge passes %s, but it was empty.", name), "Give it a value before the handoff."
	if has(d.departure.SourceGathers, name) {
		text = fmt.Sprintf("The edge passes %s, but it was empty: %s handed off before saving it.", name, d.from)
		edit = fmt.Sprintf("Add `when: fields.%s` to the edge, so that it cannot be taken too early.", name)
	}
	d.add(problemIf(d.waitsFor(name)), stageSent, "empty", name, d.edge().remedy(edit, "when", "pass"), "%s", text)
}

// findUnpassed looks for what the target must ask for although the call has it.
func (d *diagnosis) findUnpassed() {
	from := d.departure
	for _, name := range d.seeding.RemainingWaitingFields {
		// The way back to a waiting agent is `map`, and a cleared field is meant to be asked again.
		if d.explained[name] || has(from.ContextSources, name) || !d.accepts(name, "pass") || from.ReasonCode == "return" {
			continue
		}
		remedy := d.edge().remedy(fmt.Sprintf("Add `pass: [%s]` to the edge.", name), "pass")
		if from.ReasonCode == "api" {
			remedy.Edit = "A handoff from the API passes no values. Take an edge that has `pass`."
		} else if len(from.Edge.Pass) > 0 {
			remedy.Edit = fmt.Sprintf("Add %s to `pass`.", name)
		}
		earlier := slices.IndexFunc(d.holders[name], func(w write) bool {
			return w.seq < d.seq && w.visit.agent != d.to && w.visit.agent != d.from
		})
		switch {
		case slices.Contains(from.SourceFields, name):
			d.add(Problem, stageSent, "not_passed", name, remedy, "%s had %s, but the edge does not pass it, so %s asks for it again.", d.from, name, d.to)
		case slices.Contains(from.UserdataKeys, name):
			d.add(Problem, stageSent, "not_passed", name, remedy, "Userdata has %s, but the edge does not pass it, so %s asks for it.", name, d.to)
		case earlier >= 0:
			remedy.Edit = fmt.Sprintf("Have %s gather %s too and pass it on each edge, or keep it in userdata and pass it here.", d.from, name)
			d.add(Problem, stageSent, "not_passed", name, remedy, "%s had %s, but it was not passed on through %s, so %s asks for it again.",
				d.holders[name][earlier].visit.agent, name, d.from, d.to)
		}
	}
}

var originNames = map[string]string{"model": "model", "set": "set"}

func (d *diagnosis) findUnseeded() {
	for _, name := range sortedKeys(d.seeding.Unseeded) {
		origin := d.departure.ContextSources[name]
		switch d.seeding.Unseeded[name] {
		case "not_gathered":
			d.findUngathered(name, origin)
		case "satisfied_by":
			source := cmp.Or(originNames[origin], "pass")
			d.add(Problem, stageAccepted, "satisfied_by", name,
				d.at(d.seeding.TargetGathers[name], fmt.Sprintf("Add %s to the field's `satisfied_by`, or stop sending it if it must be asked again.", source)),
				"%s reached %s by %s, which that field's `satisfied_by` does not allow, so the field stayed empty.", name, d.to, source)
		case "kept_gathered_value":
			own, sent := visible(d.kept[name]), visible(d.departure.Context[name])
			if own != "" && own == sent {
				continue
			}
			edit := fmt.Sprintf("To replace it, leave %s by an edge with `return: true` and `on_return: {map: {%s: %s}}`.", d.to, name, name)
			remedy := d.edge().remedy(edit, "pass", "infer", "set")
			if back := d.homecoming; back != nil {
				remedy = d.outward().remedy(fmt.Sprintf("To replace it, add `%s: %s` to the edge's `on_return.map`.", name, name), "on_return.map", "on_return", "return")
			}
			d.add(problemIf(own != "" && sent != ""), stageHistory, "kept_gathered_value", name, remedy,
				"%s was resumed, and kept the %s that it had gathered from the caller in place of the one that was passed.", d.to, name)
		}
	}
}

func (d *diagnosis) findUngathered(name, origin string) {
	text := fmt.Sprintf("%s reached %s, which does not gather it: it filled no field, and is only context.", name, d.to)
	if meant := likeliest(name, d.seeding.RemainingWaitingFields); meant != "" {
		edit := fmt.Sprintf("Use one name on both sides, or add `set: {%s: \"{{fields.%s}}\"}` to the edge.", meant, name)
		d.add(Problem, stageAccepted, "not_gathered", meant, d.at(d.seeding.TargetGathers[meant], edit), "%s %s asks for %s.", text, d.to, meant)
		return
	}
	if origin == "caller_words" {
		return
	}
	// Userdata and inferred values are often sent only to be read.
	wanted := origin == "field" || d.arrival != nil && has(d.arrival.Inserted, "fields."+name)
	d.add(problemIf(wanted), stageAccepted, "not_gathered", name, d.at(d.seeding.TargetLine, fmt.Sprintf("Add %s to %s's `gather`.", name, d.to)), "%s", text)
}

func (d *diagnosis) findFiltered() {
	edge := d.edge()
	for _, name := range d.readOnly {
		outcome, edit := "", "Remove it from `infer`, and `pass` the real value."
		if has(d.departure.ContextSources, name) {
			outcome, edit = " The real value was sent.", "Remove it from `infer`."
		}
		remedy := edge.remedy(edit, "infer")
		if !slices.Contains(edge.Infer, name) {
			remedy = edge.remedy("Do not `set` it from `args`.", "set")
		}
		d.add(Problem, stageFiltering, "readonly", name, remedy, "%s's model supplied %s, which is read-only, so that value was dropped.%s", d.from, name, outcome)
	}
	for _, name := range sortedKeys(d.invalid) {
		edit := "Put the same check on the value where it comes from, or loosen this one."
		if d.departure.Skipped[name] == "invalid" {
			edit = "Say in the field's `description` what form it takes, or loosen its check."
		}
		d.add(Problem, stageFiltering, "invalid", name, d.at(d.seeding.TargetGathers[name], edit),
			"The value of %s failed %s's check and was dropped: %s.", name, d.to, strings.TrimSuffix(d.invalid[name], "."))
	}
	for _, name := range sortedKeys(d.source.dropped) {
		cause, text, edit := d.source.dropped[name].describe(d.from, name)
		remedy := Remedy{Edit: edit}
		if line := d.departure.SourceGathers[name]; line > 0 {
			remedy = d.at(line, edit)
		}
		d.add(problemIf(d.waitsFor(name) && !slices.Contains(d.departure.SourceFields, name)), stageFiltering, cause, name, remedy, "%s", text)
	}
}

func (d drop) describe(agent, name string) (cause, text, edit string) {
	if d.readOnly {
		return "readonly", fmt.Sprintf("%s's model supplied %s, which is read-only, so that value was dropped.", agent, name),
			"Give it its value with the call's userdata or from a webhook's `result`."
	}
	return "invalid", fmt.Sprintf("%s's model tried to save %s, but the value was dropped: %s.", agent, name, strings.TrimSuffix(d.why, ".")),
		"Say in the field's `description` what form it takes, or loosen its check."
}
