package agents

import (
	"slices"
	"strings"
)

// findOrigins follows copies back from the kept place: a model that supplies a
// value knows it, and so does the record if the caller said it.
func (c *claim) findOrigins() {
	c.origins = make([][]place, len(c.stops))
	var queue []slot
	known := map[slot]bool{}
	add := func(at *stop, in place) {
		if in.kind == inLoan {
			in = in.as(inMemory)
		}
		if in.isShared() {
			at = nil
		}
		if o := (slot{at, in}); !known[o] {
			known[o], queue = true, append(queue, o)
		}
	}
	switch {
	case c.saidTo != nil:
		add(c.byAgent[c.saidTo], mind)
	case c.value.kind == inField:
		c.eachFlow(func(_, to *stop, f *flow) {
			if f.to.overlaps(c.value) && !f.copies {
				add(to, c.value)
			}
		})
		for _, s := range c.stops {
			if len(c.copies[slotOf(s, c.value)]) > 0 {
				add(s, c.value)
			}
		}
	case c.through == nil:
		add(nil, c.value)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		o := queue[0]
		for _, s := range c.stops {
			if o.at == nil || o.at == s {
				c.origins[s.number] = append(c.origins[s.number], o.in)
			}
		}
		if o.in == mind && !o.at.Private {
			add(o.at, words)
		}
		for _, copied := range c.copies[slotOf(o.at, o.in)] {
			if copied.to.overlaps(o.in) {
				add(copied.at, copied.from.part(copied.to, o.in))
			}
		}
	}
	c.findReaders()
}

func (c *claim) findReaders() {
	reads := make([]bool, len(c.stops))
	c.eachFlow(func(from, _ *stop, f *flow) {
		reads[from.number] = reads[from.number] || slices.ContainsFunc(c.origins[from.number], f.from.overlaps)
	})
	for _, s := range c.stops {
		if reads[s.number] || slices.ContainsFunc(c.origins[s.number], func(p place) bool { return !p.isShared() }) {
			c.readers = append(append(c.readers, s), s.waiters...)
		}
	}
}

// slot is a place of an agent's, or of the call's if at is nil.
type slot struct {
	at *stop
	in place
}

// slotOf is that of the top-level key.
func slotOf(at *stop, p place) slot {
	if p.name, _, _ = strings.Cut(p.name, "."); p.lasts() {
		at = nil
	}
	return slot{at, p}
}

// copied is a flow that copies, and the agent that it reads from.
type copied struct {
	*flow
	at *stop
}

func (g *graph) findCopies() {
	g.copies = map[slot][]copied{}
	g.eachFlow(func(from, to *stop, f *flow) {
		if f.copies {
			g.copies[slotOf(to, f.to)] = append(g.copies[slotOf(to, f.to)], copied{f, from})
		}
	})
}

// part is what a copy from p to whole puts in a part of that. The depth is
// bounded, since a value may be copied into itself.
func (p place) part(whole, part place) place {
	const deepest = 8
	if p != mind && p != words && len(part.name) > len(whole.name) && strings.Count(p.name, ".") < deepest {
		p.name = strings.TrimPrefix(p.name+part.name[len(whole.name):], ".")
	}
	return p
}
