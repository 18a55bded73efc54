package agents

import "slices"

// claim is a rule, ready to be tried on any call.
type claim struct {
	*rule
	*graph
	origins  [][]place // by stop: where the value is as soon as that agent has the call
	readers  []*stop   // at which it can first leave those places, and who may be waiting then
	recorded bool      // some call leaves it in the record, for the caller's next
}

// trail says that the value can be in a place while an agent has the call, and how.
type trail struct {
	at     *stop
	in     place
	before *trail
	by     *flow // nil if the value stayed where it was, or starts here
	moved  bool  // the call came from before's agent
}

func (s *trail) isOrigin() bool {
	return s.before != nil && s.before.in.kind == nowhere && s.in.kind != nowhere
}

// isEverywhere is true of the kept value in its own place, where every agent finds it afresh.
func (s *trail) isEverywhere() bool {
	return s.isOrigin() && s.in.isShared()
}

// breaks reports whether a trail ends in what the rule forbids.
func (c *claim) breaks(s *trail) bool {
	return c.barred[s.at.Agent] && (c.through != nil || s.in.kind == inModel || s.in.kind == inField || s.in.kind == inLoan || s.in.kind == inVoice)
}

// search looks for a breach, by the fewest handoffs. A value never needs two
// places at once to get somewhere, so each pair of agent and place is tried once.
// What a waiting agent holds needs no following: it was tried while that agent had the call.
type search struct {
	*claim
	firsts      []*stop // of the caller's next call
	waiting     []*stop // since before the search
	stacked     bool    // an operator has taken the return stack where no edge does
	canWait     []bool  // by stop: it may be waiting once the value has begun to move
	seen        map[place][]bool
	returnsLeft map[place][]bool
	recordSeen  bool
}

func (c *claim) fromStart(firsts []*stop) (breach *trail, recorded bool) {
	s := &search{claim: c, firsts: firsts}
	var seeds []*trail
	for _, first := range firsts {
		seeds = append(seeds, &trail{at: first})
	}
	breach = s.run(seeds)
	return breach, s.recordSeen
}

func (s *search) run(seeds []*trail) *trail {
	s.findWaiters(seeds)
	s.seen, s.returnsLeft = map[place][]bool{}, map[place][]bool{}
	var level []*trail
	for _, seed := range seeds {
		level = s.reach(level, s.seenIn(seed.in), *seed)
	}
	for len(level) > 0 {
		// The value's journey explains more than its turning up afresh, so that comes last.
		slices.SortStableFunc(level, func(a, b *trail) int { return min(int(b.in.kind), 1) - min(int(a.in.kind), 1) })
		for i := 0; i < len(level); i++ {
			if s.breaks(level[i]) {
				return level[i]
			}
			level = s.stay(level, level[i])
		}
		var next []*trail
		for _, from := range level {
			next = s.leave(next, from)
		}
		level = next
	}
	return nil
}

// findWaiters keeps an agent that two others share from seeming to return one's call to the other.
func (s *search) findWaiters(seeds []*trail) {
	from, holders := slices.Clone(s.waiting), slices.Concat(s.readers, s.waiting)
	for _, seed := range seeds {
		if from = append(from, seed.at); seed.in.kind != nowhere {
			holders = append(holders, seed.at)
		}
	}
	if s.recalls {
		from, holders = append(from, s.firsts...), append(holders, s.firsts...)
	}
	s.canWait = s.spread(holders, nil, targets)
	for i, reached := range s.spread(from, nil, targets) {
		s.canWait[i] = s.canWait[i] && reached
	}
}

func (s *search) seenIn(p place) []bool {
	if s.seen[p] == nil {
		s.seen[p] = make([]bool, len(s.stops))
	}
	return s.seen[p]
}

func (s *search) reach(steps []*trail, seen []bool, next trail) []*trail {
	if seen[next.at.number] || next.at.Agent == s.through {
		return steps
	}
	seen[next.at.number] = true
	return append(steps, new(next))
}

func (s *search) follow(steps []*trail, from *trail, to *stop, flows []flow, moved bool) []*trail {
	for i := range flows {
		if f := &flows[i]; f.from.overlaps(from.in) {
			steps = s.reach(steps, s.seenIn(f.to), trail{to, f.to, from, f, moved})
		}
	}
	return steps
}

// stay adds where the value can get while the agent keeps the call.
func (s *search) stay(steps []*trail, from *trail) []*trail {
	if from.in.kind != nowhere {
		return s.follow(steps, from, from.at, from.at.within, false)
	}
	for _, origin := range s.origins[from.at.number] {
		steps = s.reach(steps, s.seenIn(origin), trail{at: from.at, in: origin, before: from})
	}
	return steps
}

// leave adds where the value can get with one more handoff.
func (s *search) leave(steps []*trail, from *trail) []*trail {
	seen := s.seenIn(from.in)
	everywhere := from.isEverywhere()
	carry := func(to *stop) {
		if from.in.kind == nowhere || from.in.lasts() && !everywhere {
			steps = s.reach(steps, seen, trail{to, from.in, from, nil, true})
		}
	}
	for i, m := range from.at.exits {
		to := from.at.targets[i]
		steps = s.follow(steps, from, to, m.flows, true)
		if len(to.waiters) > 0 || s.stacked {
			steps = s.follow(steps, from, to, to.again, true)
		}
		carry(to)
	}
	// What a return brings does not depend on where it comes from, so each is tried once.
	if s.returnsLeft[from.in] == nil {
		s.returnsLeft[from.in] = slices.Clone(s.canWait)
	}
	left := s.returnsLeft[from.in]
	goBack := func(waiters []*stop) {
		for _, to := range waiters {
			if left[to.number] {
				left[to.number], steps = false, s.follow(steps, from, to, to.back, true)
				carry(to)
			}
		}
	}
	goBack(s.waiting)
	if from.in.kind != nowhere && !everywhere { // a return leads to no agent that the call has not been with
		goBack(from.at.returns)
	}
	if (from.in == speech || from.in == words) && s.recalls && !s.recordSeen {
		s.recordSeen = true
		for _, first := range s.firsts {
			steps = s.reach(steps, s.seenIn(earlierCalls), trail{first, earlierCalls, from, nil, true})
		}
	}
	return steps
}
