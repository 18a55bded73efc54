package agents

import "slices"

// Ways are those by which a value travels within a call. A summary is not among them: it
// always comes with a tail, which would carry the same.
var Ways = []way{
	byTemplate, byPass, bySet, byGrant, byReturn, byReply, byTail, byTranscript, byInfer, bySaving, bySpeaking, byResuming, byOwning,
}

// Proves reports whether a team that has rules could keep a value from an agent,
// according to a prover that does not know of some ways. The value is one that a
// rule would name, or else an agent that it is said to.
func (t *Team) Proves(value Path, saidTo, from *Agent, unknown ...way) bool {
	x := &index{}
	for _, a := range t.Agents {
		for _, f := range t.prover.byAgent[a].back {
			if f.way == byGrant {
				x.of(a).memory[f.from.name] = readAccess
			}
		}
	}
	g := newGraph(t, x)
	forget := func(flows []flow) []flow {
		return slices.DeleteFunc(flows, func(f flow) bool { return slices.Contains(unknown, f.way) })
	}
	for _, s := range g.stops {
		s.within, s.back, s.again = forget(s.within), forget(s.back), forget(s.again)
		for i := range s.exits {
			s.exits[i].flows = forget(s.exits[i].flows)
		}
	}
	g.findCopies()
	_, breach := (&prover{graph: g}).prove(&rule{value: placeOf(value), saidTo: saidTo, barred: map[*Agent]bool{from: true}})
	return breach == nil
}
