package call

import (
	"context"
	"strconv"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const (
	recallWait = 300 * time.Millisecond
	// earlierPrefix starts the IDs of the items that come from earlier calls.
	earlierPrefix = "earlier_"
)

// open writes the start of a new call.
func (c *Call) open(entry *agents.Agent) {
	origin := &c.origin
	c.seat = vacantSeat(newVisit(c.team, entry))
	c.values.start(origin.Userdata)
	started := payload{"channel": origin.Channel, "agent": entry.Name, "from": origin.From, "to": origin.To, "userdata": c.showBounded(origin.Userdata)}
	if origin.Contact != "" {
		started["contact"] = origin.Contact
	}
	c.emit("call.started", started)
	c.unsaved = true
	c.saveState()
}

// begin enters the first agent. Its session opens meanwhile, as for any agent
// that has the line and no session.
func (c *Call) begin() {
	if ringing, ok := c.line.leg.(RingingLeg); ok {
		ringing.Answer()
	}
	v := c.seat.visit
	c.log.Info().Str("channel", c.origin.Channel).Str("agent", v.Agent.Name).Msg("call started")
	v.brief(c.scope(v), c.values.sensitive)

	recall, contact, from := c.engine.options.Recall, c.origin.Contact, c.origin.From
	if recall == nil || contact+from == "" || v.Agent.Conversation == "" {
		c.enterFirst(v)
		return
	}
	find := func(ctx context.Context) ([]llm.Item, error) { return recall(ctx, v.Agent, contact, from), nil }
	inBackground(c, recallWait, find, func(earlier []llm.Item, err error) {
		if err != nil {
			c.log.Warn().Err(err).Msg("the caller's earlier calls were not read")
		}
		for i, item := range earlier {
			item.ID = earlierPrefix + strconv.Itoa(i)
			v.view = append(v.view, handoff.Entry{Note: &handoff.Note{Item: item}})
		}
		if !c.life.ended() {
			c.enterFirst(v)
		}
	})
}

func (c *Call) enterFirst(v *visit) {
	c.enter(v, func(exit *request) {
		v.owed, c.values.written = v.greeting != "", true
		if exit != nil {
			c.submit(exit)
		}
	})
}
