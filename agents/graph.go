package agents

import (
	"maps"
	"slices"
)

// graph is every move that a call can make, whatever the conditions say.
type graph struct {
	stops   []*stop
	byAgent map[*Agent]*stop
	starts  []*stop           // the entry, and those that answer a number
	copies  map[slot][]copied // by where they write
	recalls bool              // some agent is told of earlier calls
}

// stop is an agent in the graph.
type stop struct {
	*Agent
	number  int
	within  []flow
	exits   []move
	targets []*stop // of its exits, in their order
	back    []flow  // when the call comes back to it; nil if it never waits
	again   []flow  // when it is resumed with fields unfilled; nil if it requires none
	waiters []*stop // who may be waiting while it has the call
	returns []*stop // those of them that it can go straight back to
}

// move is an edge, with what it carries.
type move struct {
	to    *Agent
	edge  *Edge
	flows []flow
}

func newGraph(team *Team, x *index) *graph {
	g := &graph{byAgent: map[*Agent]*stop{}}
	for i, a := range team.Agents {
		s := &stop{Agent: a, number: i}
		s.within, s.exits = flowsOf(team, a)
		if edges := s.returnEdges(); len(edges) > 0 {
			s.back = flowsBack(edges, x.of(a).memory)
		}
		if slices.ContainsFunc(a.Gather, func(f *Field) bool { return f.Required }) {
			var f flows
			f.history(byResuming, a.Line)
			s.again = f.all
		}
		g.stops, g.byAgent[a], g.recalls = append(g.stops, s), s, g.recalls || a.Conversation != ""
	}
	for _, s := range g.stops {
		for _, m := range s.exits {
			s.targets = append(s.targets, g.byAgent[m.to])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(team.Memory)) {
		owner := g.byAgent[team.Memory[key].Owner]
		owner.within = append(owner.within, flow{from: place{inMemory, key}, to: place{inLoan, key}, way: byOwning})
	}
	g.starts = []*stop{g.byAgent[team.Entry]}
	for _, number := range slices.Sorted(maps.Keys(team.numbers)) {
		g.starts = append(g.starts, g.byAgent[team.numbers[number]])
	}
	g.findReturns()
	g.findCopies()
	return g
}

func (s *stop) returnEdges() (edges []*Edge) {
	for _, m := range s.exits {
		if m.edge.Return {
			edges = append(edges, m.edge)
		}
	}
	return edges
}

// eachFlow visits every flow, with the agents that it reads from and writes to.
func (g *graph) eachFlow(visit func(from, to *stop, f *flow)) {
	each := func(from, to *stop, flows []flow) {
		for i := range flows {
			visit(from, to, &flows[i])
		}
	}
	for _, s := range g.stops {
		each(s, s, s.within)
		for _, m := range s.exits {
			if each(s, g.byAgent[m.to], m.flows); m.edge.Return {
				each(g.byAgent[m.to], s, s.back)
			}
		}
	}
}

// spread marks, by number, the stops that next leads to from some, without entering avoid.
func (g *graph) spread(from []*stop, avoid *stop, next func(*stop) []*stop) []bool {
	reached := make([]bool, len(g.stops))
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; s != avoid && !reached[s.number] {
			reached[s.number] = true
			queue = append(queue, next(s)...)
		}
	}
	return reached
}

func targets(s *stop) []*stop { return s.targets }

// findReturns works out the return stack. The latest waiter can be gone back to by
// a generated tool, and any other by an edge to it.
func (g *graph) findReturns() {
	sentTo := map[*stop][]*stop{}
	for _, w := range g.stops {
		for _, e := range w.returnEdges() {
			sentTo[w] = append(sentTo[w], g.byAgent[e.To])
		}
		for i, waits := range g.spread(sentTo[w], w, targets) {
			if waits {
				g.stops[i].waiters = append(g.stops[i].waiters, w)
			}
		}
	}
	sameStack := map[*stop][]*stop{}
	for _, s := range g.stops {
		for _, m := range s.exits {
			if to := g.byAgent[m.to]; !m.edge.Return {
				sameStack[s] = append(sameStack[s], to)
			} else if slices.Contains(s.waiters, to) { // it unwinds to its target, and waits in its stead
				sameStack[to] = append(sameStack[to], s)
			}
		}
	}
	for _, w := range g.stops {
		latest := g.spread(sentTo[w], w, func(s *stop) []*stop { return sameStack[s] })
		for i, waits := range g.spread(sentTo[w], w, targets) {
			if s := g.stops[i]; waits && (latest[i] || slices.ContainsFunc(s.exits, func(m move) bool { return m.to == w.Agent })) {
				s.returns = append(s.returns, w)
			}
		}
	}
}
