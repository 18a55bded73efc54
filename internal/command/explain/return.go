package explain

import (
	"fmt"
	"slices"
)

// findReturnFaults looks at stage 7.
func (d *diagnosis) findReturnFaults() {
	back := d.homecoming
	if e := d.writeError; e != nil {
		remedy := d.edge().remedy("Write less to userdata.", "set")
		if back != nil {
			remedy = d.outward().remedy(fmt.Sprintf("Stop writing %s in `on_return`, or allow that write.", e.Target), "on_return")
		}
		d.add(Problem, stageReturn, "write_failed", "", remedy, "%s could not be written: %s. So none of the values were.", e.Target, e.Reason)
		return
	}
	if back == nil {
		return
	}
	for _, from := range sortedKeys(back.Map) {
		if to := back.Map[from]; slices.Contains(back.PreservedMappedFields, to) {
			d.findEmptyMapping(from, to)
		}
	}
	if back.Edge.Lines["on_return.set"] > 0 && len(back.SetFields) == 0 {
		d.add(Problem, stageReturn, "set_empty", "", d.outward().remedy("Check the names that it reads, and that they have values by then.", "on_return.set"),
			"The `set` of `on_return` came to no value, so it was left out.")
	}
	d.findUnmapped()
}

func (d *diagnosis) findEmptyMapping(from, to string) {
	edge := d.outward()
	remedy := edge.remedy(fmt.Sprintf("Have %s save %s first: an edge of its own back to %s with `when: fields.%s` makes sure.", d.from, from, d.to, from), "on_return.map")
	if meant := likeliest(from, d.departure.SourceFields); meant != "" && !has(d.departure.SourceGathers, from) {
		remedy.Edit = fmt.Sprintf("In `map`, change %s to %s.", from, meant)
	}
	filled, outcome := d.holdsAfterReturn(to), "stayed empty"
	if filled {
		outcome = "kept its value"
	}
	d.add(problemIf(!filled), stageReturn, "empty_at_return", to, remedy, "%s was empty when %s went back, so %s's %s %s.", from, d.from, d.to, to, outcome)
}

func (h *hop) holdsAfterReturn(name string) bool {
	back := h.homecoming
	return h.resumption != nil && slices.Contains(h.resumption.PreservedDataKeys, name) ||
		slices.Contains(slices.Concat(back.MappedFields, back.SetFields, h.seeding.SeededFields), name)
}

// findUnmapped looks for results that stayed with the agent that gathered them.
func (d *diagnosis) findUnmapped() {
	back := d.homecoming
	blanks := slices.DeleteFunc(sortedKeys(d.seeding.TargetGathers), func(name string) bool {
		return d.holdsAfterReturn(name) || slices.Contains(back.ClearedFields, name) || d.explained[name] || !d.accepts(name, "pass")
	})
	for _, name := range d.departure.SourceFields {
		if has(back.Map, name) || has(d.departure.ContextSources, name) || !d.everHad(d.from, name) {
			continue
		}
		blank := name
		if !slices.Contains(blanks, name) {
			blank = likeliest(name, blanks)
		}
		switch {
		case blank != "":
			remedy := d.outward().remedy(fmt.Sprintf("Add `%s: %s` to the edge's `on_return.map`.", name, blank), "on_return.map", "on_return", "return")
			d.add(Problem, stageReturn, "not_mapped", blank, remedy, "%s had %s, but no `map` brings it back, so %s's %s stayed empty.", d.from, name, d.to, blank)
		case len(back.Map) == 0 && len(back.SetFields) == 0:
			remedy := d.outward().remedy(fmt.Sprintf("If %s needs it, add `on_return: {map: {%s: %s}}` to the edge.", d.to, name, name), "on_return", "return")
			d.add(Note, stageReturn, "not_mapped", name, remedy, "%s had %s, but the edge has no `map`, so it did not come back.", d.from, name)
		}
	}
}
