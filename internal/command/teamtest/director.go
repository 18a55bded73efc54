package teamtest

import (
	"sync"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/text/quote"
)

// filler is what a model says when it must reply and the file gives it nothing.
const filler = "(unscripted)"

// director plays every model's part, from the replies of the current turn.
type director struct {
	team     *Team
	pulse    *pulse
	failures *failures

	mu      sync.Mutex
	turn    *turn
	next    int    // of the turn's replies
	words   string // of the caller's latest speech
	lastAsk string // the agent that was last asked for a reply
}

func (d *director) cue(t *turn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.turn, d.next, d.lastAsk = t, 0, ""
}

func (d *director) hear(words string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.words = words
}

func (d *director) transcribe(c scripted.Context, _ []byte) string {
	if c.Continues {
		return ""
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.words
}

// agentOf is nil for a session that serves no agent, such as one that renders an edge's message.
func (d *director) agentOf(c scripted.Config) *agents.Agent {
	if _, recites := quote.Recited(c.Instructions); recites {
		return nil
	}
	agent, _ := d.team.whose("", c.Voice)
	return agent
}

func (d *director) reply(c scripted.Context) scripted.Reply {
	agent := d.agentOf(c.Config)
	if agent == nil {
		return scripted.Do(scripted.Say(lastQuoted(c.Instructions), speechLength))
	}
	d.pulse.beat(lull + d.team.Limits.HandoffPause)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastAsk = agent.Name
	if outcome, down := d.turn.down[agent]; down {
		if outcome == scripted.Stall {
			d.pulse.beat(stallPatience(d.team.Limits))
		}
		return scripted.Reply{Outcome: outcome, Delay: thinking}
	}
	parts := []scripted.Part{scripted.Say(filler, speechLength)}
	var undo func()
	if d.next < len(d.turn.replies) && d.turn.replies[d.next].agent == agent {
		undo = d.rewinder()
		parts = d.turn.replies[d.next].parts
		d.next++
	} else if c.Cued {
		parts[0].Text = lastQuoted(c.Instructions) // the greeting
	}
	return scripted.Reply{Parts: parts, Delay: thinking, Undo: undo}
}

// rewinder returns a function that makes the reply that is now next so again.
func (d *director) rewinder() func() {
	turn, next := d.turn, d.next
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.turn == turn {
			d.next = next
		}
	}
}

// lastQuoted is the text of the quoted block that ends a prompt.
func lastQuoted(prompt string) string {
	if text, ok := quote.LastBlock(prompt); ok {
		return text
	}
	return filler
}

func (d *director) reportUnused(events []call.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.next == len(d.turn.replies) {
		return
	}
	unused, why := d.turn.replies[d.next], "no model was asked for one"
	switch {
	case d.lastAsk == unused.agent.Name:
		why = "a model that only speaks has ended its turn, so put `say` and `call` in one step"
	case d.lastAsk != "":
		why = "the last to be asked was " + d.lastAsk
	}
	d.failures.add(unused.line, eventList(events), "%s was not asked for this reply: %s", unused.agent.Name, why)
}

// stallPatience outlasts the engine's wait for a model that has gone quiet.
func stallPatience(limits agents.Limits) time.Duration {
	return 2*limits.HandoffTimeout + 15*time.Second
}
