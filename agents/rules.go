package agents

import (
	"fmt"
	"slices"
	"sync"
)

// Hop is a handoff on a call, for [Team.CheckRules].
type Hop struct {
	To      *Agent
	Edge    string // the name of the team's edge; empty for an operator's handoff
	History bool   // some of the record crosses, whatever the edge says
}

// HasRules reports whether the team's file has `rules`.
func (t *Team) HasRules() bool { return t.prover != nil }

// CheckRules says how a rule could be broken from now on, on a call that began with
// first and has made the hops. Loading has proved the calls that keep to the file.
// This is for one that an operator steers, before its start or its last hop.
func (t *Team) CheckRules(first *Agent, hops ...Hop) error {
	p := t.prover
	if p == nil {
		return nil
	}
	start := p.byAgent[first]
	if len(hops) > 0 {
		return p.check(func(c *claim) *trail { return c.after(start, hops) })
	}
	if slices.Contains(p.starts, start) {
		return nil
	}
	verdict, _ := p.firsts.LoadOrStore(start, sync.OnceValue(func() error {
		return p.check(func(c *claim) *trail {
			breach, _ := c.fromStart(append([]*stop{start}, p.starts...))
			return breach
		})
	}))
	return verdict.(func() error)()
}

// prover holds a team's rules.
type prover struct {
	*graph
	claims []*claim
	firsts sync.Map // by stop: a function that gives the verdict on starting there
}

// prove adds a rule, and returns a breach of it if the file allows one.
func (p *prover) prove(r *rule) (c *claim, breach *trail) {
	c = &claim{rule: r, graph: p.graph}
	c.findOrigins()
	breach, c.recorded = c.fromStart(p.starts)
	p.claims = append(p.claims, c)
	return c, breach
}

func (p *prover) check(try func(*claim) *trail) error {
	for _, c := range p.claims {
		if breach := try(c); breach != nil {
			return fmt.Errorf("%s [%s, line %d]", c.describe(breach), codeRule, c.at.Line)
		}
	}
	return nil
}

// past retraces a call, to find where the value can be by now.
type past struct {
	*search
	here    []*trail           // the first is the call's own
	left    map[*stop][]*trail // what agents held when they left, if the call may need it again
	resumes map[*stop]bool     // those of them whose visit may go on
}

func (c *claim) after(first *stop, hops []Hop) *trail {
	if c.through != nil && (first.Agent == c.through || slices.ContainsFunc(hops, func(h Hop) bool { return h.To == c.through })) {
		return nil
	}
	p := &past{search: &search{claim: c, firsts: c.starts}, left: map[*stop][]*trail{}, resumes: map[*stop]bool{}}
	if p.here = []*trail{{at: first}}; c.recorded {
		p.here = append(p.here, &trail{at: first, in: earlierCalls})
	}
	for _, hop := range hops {
		p.take(hop)
	}
	seeds := p.here
	for _, s := range c.stops {
		if p.resumes[s] {
			seeds = append(seeds, p.left[s]...)
		}
	}
	for _, w := range p.waiting {
		p.seen = map[place][]bool{}
		seeds = p.results(seeds, w)
	}
	return p.run(seeds)
}

func (p *past) take(hop Hop) {
	from, to := p.here[0].at, p.byAgent[hop.To]
	p.seen = map[place][]bool{}
	held := p.here
	for _, s := range held {
		p.seenIn(s.in)[from.number] = true
	}
	for i := 0; i < len(held); i++ {
		held = p.stay(held, held[i])
	}

	flows, waits := from.crossing(hop)
	comesBack := slices.Contains(p.waiting, to)
	if comesBack {
		flows = append(flows, to.back...)
	} else if p.resumes[to] {
		flows = append(flows, to.again...)
	}
	p.seen, p.here = map[place][]bool{}, nil
	for _, s := range held {
		if s.in.kind == nowhere || s.in.lasts() && !s.isEverywhere() {
			p.here = p.reach(p.here, p.seenIn(s.in), trail{to, s.in, s, nil, true})
		}
		p.here = p.follow(p.here, s, to, flows, true)
	}
	if comesBack {
		p.here = p.results(p.here, to)
	}
	if p.resumes[to] {
		for _, s := range p.left[to] {
			p.here = p.reach(p.here, p.seenIn(s.in), *s)
		}
	}

	stacked := len(p.waiting) > 0
	p.stacked = p.stacked || stacked && hop.Edge == ""
	p.left[from] = slices.DeleteFunc(held, func(s *trail) bool { return s.in.kind == nowhere || s.in.lasts() })
	p.resumes[from] = waits || stacked && from.again != nil
	if p.waiting = slices.DeleteFunc(p.waiting, func(w *stop) bool { return w == to }); waits {
		p.waiting = append(p.waiting, from)
	}
}

// results adds what a waiting agent gets from those that it sent the call to, though the call has moved on.
func (p *past) results(steps []*trail, waiter *stop) []*trail {
	for _, e := range waiter.returnEdges() {
		for _, s := range p.left[p.byAgent[e.To]] {
			steps = p.follow(steps, s, waiter, waiter.back, true)
		}
	}
	return steps
}

// crossing gives the flows of a hop, and whether the agent waits. Edges may share a name.
func (s *stop) crossing(hop Hop) (all []flow, waits bool) {
	for _, m := range s.exits {
		if m.to == hop.To && m.edge.Name == hop.Edge {
			all, waits = append(all, m.flows...), waits || m.edge.Return
		}
	}
	if hop.History {
		var f flows
		f.history(byOrder, 0)
		all = append(all, f.all...)
	}
	return all, waits
}
