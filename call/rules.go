package call

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/event"
)

// course is the way that a call has come, which decides what its team's rules allow
// an operator. It is read off the events, so that a node that resumes the call has it too.
type course struct {
	Journal
	team  *agents.Team
	first *agents.Agent
	hops  []agents.Hop
}

func (c *course) Append(e Event) {
	c.note(e)
	c.Journal.Append(e)
}

func (c *course) retrace(events []Event) {
	if c != nil {
		for _, e := range events {
			c.note(e)
		}
	}
}

// note passes over an agent that only another version of the team has.
func (c *course) note(e Event) {
	if e.Type != (event.CallStarted{}).EventType() && e.Type != (event.AgentHandoff{}).EventType() {
		return
	}
	switch payload, _ := e.Decode(); p := payload.(type) {
	case *event.CallStarted:
		c.first = c.team.Agent(p.Agent)
	case *event.AgentHandoff:
		hop := agents.Hop{To: c.team.Agent(p.ToName), Edge: p.Edge, History: p.HistoryItems > 0}
		if p.Via == switcher.ViaAPI {
			hop.Edge = ""
		}
		if hop.To != nil {
			c.hops = append(c.hops, hop)
		}
	}
}

// prove checks an operator's edge against the rules. That may take longer than a
// frame, so it is done beside the call, which asks stillHolds whether it has moved since.
func (c *Call) prove(edge *agents.Edge) (stillHolds func() bool, err error) {
	if c.course == nil {
		return func() bool { return true }, nil
	}
	var first *agents.Agent
	var hops []agents.Hop
	var stays bool
	err = c.do(func() error {
		first, hops, stays = cmp.Or(c.course.first, c.team.Entry), slices.Clone(c.course.hops), edge.To == c.seats.Active.Visit.Agent
		return nil
	})
	if err != nil {
		return nil, err
	}
	order := agents.Hop{To: edge.To, History: edge.Context == agents.Transcript || edge.RecentTurns > 0}
	if err := c.team.CheckRules(first, append(hops, order)...); err != nil && !stays {
		return nil, fmt.Errorf("%w: %w", ErrRule, err)
	}
	return func() bool { return len(c.course.hops) == len(hops) && !c.report.Arriving() }, nil
}
