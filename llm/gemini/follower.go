package gemini

import (
	"slices"

	"github.com/callengine/callengine/llm"
)

// turnStep is a Listen or a Commit.
type turnStep struct {
	sound     []byte
	itemID    string
	continues bool
}

func (c *conversation) follow(next turnStep) {
	c.backlog = append(c.backlog, next)
	c.catchUp()
}

// catchUp sends the engine's turns, but not while a reply that it wants is being
// made: the start of an activity would end that reply.
func (c *conversation) catchUp() {
	for ; len(c.backlog) > 0 && (c.turn.open || !c.gate.asked); c.backlog = c.backlog[1:] {
		switch next := c.backlog[0]; {
		case next.itemID == "":
			if !c.turn.open {
				c.startTurn()
			}
			c.sendSound(next.sound)
		case c.turn.open:
			c.commit(next.itemID, next.continues)
		default:
			c.emit(llm.Transcript{ItemID: next.itemID})
		}
	}
}

func (c *conversation) commit(itemID string, continues bool) {
	if c.request != nil { // it was made during the turn, whose reply serves
		c.untold.shape(*c.request)
		c.request = nil
	}
	c.pad()
	told := c.tell()
	if c.endTurn(itemID, continues); !told && c.gate.holdsReply() {
		c.server.next = awaitedReply{} // the server found the turn's end first
	}
	if c.gate.waiting {
		c.gate.open()
	}
}

// clear drops sound that has not gone yet. An activity cannot be taken back, so
// one that is open is ended, and its reply and transcript are dropped.
func (c *conversation) clear() {
	for len(c.backlog) > 0 && c.backlog[len(c.backlog)-1].itemID == "" {
		c.backlog = c.backlog[:len(c.backlog)-1]
	}
	if !c.turn.open {
		return
	}
	request, waiting := c.request, c.gate.waiting
	c.endTurn("", false)
	c.abandon()
	c.dropUnasked()
	if c.request = request; waiting {
		c.gate.open()
	}
}

// respondAsFollower hands over the reply that a turn's end started, unless the
// model has been told more since.
func (c *conversation) respondAsFollower(prompt llm.Prompt) {
	c.catchUp()
	switch {
	case c.gate.asked || c.gate.waiting:
	case c.turn.open:
		c.request, c.gate.waiting = &prompt, true
	case (c.due() || c.gate.holdsReply()) && prompt == (llm.Prompt{}) && !c.untold.hasNews():
		c.gate.open()
	default:
		c.abandon()
		c.dropUnasked()
		c.gate.open()
		c.request = &prompt
		c.ask()
	}
}

// dropUnasked also tells Gemini, which believes that the reply was given.
func (c *conversation) dropUnasked() {
	spoke := false
	for _, event := range c.gate.held {
		switch event := event.(type) {
		case llm.Audio:
			spoke = true
		case llm.ToolCalled:
			c.untold.refuse(event.CallID)
		}
	}
	if c.gate.held = nil; spoke {
		c.untold.note("The caller heard nothing of your last reply.")
	}
}

// maxHeld is several minutes of a reply. One that goes past it is dropped.
const maxHeld = 8192

// gate keeps a reply from an engine that has not asked for it. Gemini replies to
// every turn, and the engine may want that at once, later or never.
type gate struct {
	emit    func(llm.Event)
	asked   bool // the next reply to end goes to the engine
	waiting bool // it was asked for during a turn, and asked is set at the turn's end
	held    []llm.Event
}

func (g *gate) pass(event llm.Event) {
	done, isDone := event.(llm.ReplyDone)
	usage, isUsage := event.(llm.Usage)
	switch {
	case g.asked || isUsage && g.held == nil:
		g.asked = g.asked && !isDone
		g.emit(event)
		return
	case isDone:
		usage, done.Usage = done.Usage, llm.Usage{}
		event = done
	case isUsage:
		event = llm.Usage{}
	}
	if usage != (llm.Usage{}) {
		g.emit(usage) // the tokens are spent, whatever becomes of the reply
	}
	g.held = append(g.held, event)
}

// holdsReply leaves out one that Gemini itself has interrupted.
func (g *gate) holdsReply() bool {
	return g.held != nil && !slices.ContainsFunc(g.held, func(event llm.Event) bool {
		done, _ := event.(llm.ReplyDone)
		return done.Cancelled
	})
}

func (g *gate) open() {
	held := g.held
	g.asked, g.waiting, g.held = true, false, nil
	for _, event := range held {
		g.pass(event)
	}
}
