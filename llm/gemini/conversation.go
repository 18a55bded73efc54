package gemini

import (
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/ownturns"
	"github.com/callengine/callengine/llm"
)

const (
	// emptyPatience is how long an end with no output before it is doubted. It may
	// be that of the turn before, since nothing says which turn a message is of.
	emptyPatience = time.Second
	// callPatience takes its place after a tool call, whose own turn Vertex AI ends
	// with no output before it replies to the result.
	callPatience = 4 * time.Second
	// ghostPatience is how long a reply that was cancelled unstarted is waited for.
	ghostPatience = 3 * time.Second
)

// generation is where the server stands, which a cancel does not change: Gemini
// has none, so what is no longer wanted is dropped as it comes.
type generation struct {
	flowing  bool // output is coming
	unwanted bool // and is dropped
	closing  bool // the output has ended, and its turnComplete is still to come
	next     awaitedReply
}

// awaitedReply is a reply that has been asked for, and of which nothing has come.
type awaitedReply struct {
	asked    bool
	ghost    bool // it was cancelled, so a new one could not be told from it
	giveUpAt time.Time
	cutShort string // Gemini's reason for an end with no output
}

// conversation is a session once its history has been sent.
type conversation struct {
	format audio.Format
	send   func(object)
	emit   func(llm.Event)

	finder  *ownturns.Finder // nil if the engine finds the turns
	backlog []turnStep       // of the engine's turns
	gate    gate
	padding time.Duration // of silence after each turn
	turn    callerTurn

	thinksAside bool // so only turnComplete ends a reply
	called      bool // a tool, since the last turnComplete
	server      generation
	request     *llm.Prompt // waits for a ghost to show itself
	untold      untold
	told        bool // anything, since the history
	replies     replies
	transcripts transcripts
}

func newConversation(setup llm.Setup, send func(object), emit func(llm.Event)) *conversation {
	c := &conversation{format: setup.Format, send: send, emit: emit, gate: gate{emit: emit}}
	if c.replies = (replies{format: c.format, emit: c.gate.pass}); !setup.EngineTurns {
		c.replies.emit = emit
		c.findOwnTurns()
	}
	return c
}

// tell sends what has been held back, and reports whether there was any.
func (c *conversation) tell() bool {
	message := c.untold.take(!c.told && c.turn.upstream == nil && c.replies.count == 0)
	if message != nil {
		c.told = true
		c.send(message)
	}
	return message != nil
}

// due reports whether a reply that is wanted has yet to start.
func (c *conversation) due() bool {
	return c.request != nil || c.server.next.asked && !c.server.next.ghost
}

func (c *conversation) respond(prompt llm.Prompt) {
	if c.finder == nil {
		c.respondAsFollower(prompt)
	} else if c.replies.current == nil && !c.due() && !c.turn.open {
		c.request = &prompt
		c.ask()
	}
}

func (c *conversation) ask() {
	prompt := c.request
	if prompt == nil || c.server.next.ghost || c.turn.open {
		return
	}
	c.untold.shape(*prompt)
	if !c.tell() {
		c.untold.note("It is your turn to speak.")
		c.tell()
	}
	c.request, c.server.next = nil, awaitedReply{asked: true}
}

func (c *conversation) cancel() {
	if c.gate.waiting {
		c.replies.cut()
		c.dropUnasked()
		c.gate.open()
	}
	if c.finder != nil || c.gate.asked {
		c.abandon()
	}
}

// abandon ends the reply that is being made or is due, and drops what more comes of it.
func (c *conversation) abandon() {
	if c.due() {
		c.replies.open()
	}
	c.replies.cut()
	if next := &c.server.next; next.asked && !next.ghost {
		next.ghost, next.giveUpAt = true, time.Now().Add(ghostPatience)
	}
	c.request, c.server.unwanted = nil, c.server.flowing
}

func (c *conversation) receive(m *serverMessage) error {
	content, now := &m.ServerContent, time.Now()
	m.UsageMetadata.addTo(&c.replies.usage)
	c.transcripts.add(content.InputTranscription, now)
	c.untold.withdraw(m.ToolCallCancellation.IDs)

	for _, part := range content.ModelTurn.Parts {
		if part.InlineData.isSound() && c.output() {
			if err := c.replies.sound(part.InlineData); err != nil {
				return err
			}
		}
	}
	// Words that trail their reply must not start another.
	if text, g := content.OutputTranscription.Text, &c.server; text != "" {
		if c.replies.current != nil || (g.flowing || g.next.asked && !g.closing) && c.output() {
			c.replies.words(text)
		} else if c.serverEndedTurn() && !g.flowing && !g.closing && len(c.turn.earlyWords) < maxTranscript {
			c.turn.earlyWords += text
		}
	}
	for _, origin := range m.ToolCall.FunctionCalls {
		if call := c.untold.expect(origin); c.output() {
			c.replies.call(call)
		} else {
			c.untold.refuse(call.id)
		}
	}
	if len(m.ToolCall.FunctionCalls) > 0 {
		c.called = true
		c.outputEnded(now) // Gemini now waits, and says so in no way
	}
	c.receiveEnds(content, now)
	if c.replies.current == nil && (content.TurnComplete || c.replies.usage != llm.Usage{}) {
		c.replies.reportUsage()
	}
	return nil
}

// output notes that the server is generating, and reports whether that is wanted.
func (c *conversation) output() bool {
	g := &c.server
	if !g.flowing && !c.replies.finishing() {
		answers := c.serverEndedTurn()
		if answers && c.finder != nil {
			c.endTurn(c.finder.EndEarly(), false)
		}
		*g = generation{flowing: true, unwanted: g.next.ghost || c.turn.open && !answers}
		if !g.unwanted {
			if c.replies.current == nil {
				c.dropUnasked()
			}
			c.transcripts.replyBegan()
			if c.turn.earlyWords != "" {
				c.replies.words(c.turn.earlyWords)
			}
		}
		c.turn.earlyWords = ""
	}
	return !g.unwanted
}

func (c *conversation) outputEnded(now time.Time) {
	c.server.flowing, c.server.unwanted = false, false
	c.replies.finish(now)
}

func (c *conversation) receiveEnds(content *serverContent, now time.Time) {
	g, reason := &c.server, content.cutShort()
	if content.Interrupted {
		c.replies.cut()
	}
	if reason != "" && c.replies.current != nil {
		c.replies.end(llm.ReplyDone{CutShort: reason})
	} else if reason != "" && g.closing && !g.next.asked { // the reply has been reported as whole
		c.emit(llm.Problem{Err: fmt.Errorf("the model's reply was cut short (%s)", reason)})
	}
	switch {
	case !content.Interrupted && !content.GenerationComplete && !content.TurnComplete && !content.WaitingForInput:
		return
	case !content.Interrupted && (content.goesOn() || c.thinksAside && !content.TurnComplete):
		g.flowing, g.unwanted, g.closing = false, false, false
		return
	case g.flowing || c.replies.current != nil && !c.replies.finishing():
		c.outputEnded(now)
		g.closing = true
	case content.Interrupted:
		g.closing = true
	case g.next.asked && !g.closing:
		if g.next.giveUpAt, g.next.cutShort = now.Add(emptyPatience), reason; c.called && reason == "" {
			g.next.giveUpAt = now.Add(callPatience)
		}
	}
	if content.TurnComplete {
		g.closing, c.called, c.turn.staleUntil, c.turn.earlyWords = false, false, time.Time{}, ""
		c.replies.end(llm.ReplyDone{})
	}
}

// fail ends the reply that is being made or is due.
func (c *conversation) fail(err error) {
	if c.due() {
		c.replies.open()
	}
	c.replies.end(llm.ReplyDone{Err: err})
}

// tick does what is due, and returns when to call it next, if at any time.
func (c *conversation) tick(now time.Time) time.Time {
	next := &c.server.next
	if c.replies.finishing() && !now.Before(c.replies.current.endAt) {
		c.replies.end(llm.ReplyDone{})
	}
	if !next.giveUpAt.IsZero() && !now.Before(next.giveUpAt) {
		if !next.ghost {
			c.replies.open()
			c.replies.end(llm.ReplyDone{CutShort: next.cutShort, Silent: next.cutShort == ""})
		}
		*next = awaitedReply{}
	}
	if len(c.gate.held) > maxHeld {
		c.abandon()
		c.dropUnasked()
	}
	c.catchUp()
	c.ask()

	deadlines := []time.Time{c.transcripts.flush(now, c.emit), next.giveUpAt}
	if c.replies.finishing() {
		deadlines = append(deadlines, c.replies.current.endAt)
	}
	if deadlines = slices.DeleteFunc(deadlines, time.Time.IsZero); len(deadlines) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(deadlines, time.Time.Compare)
}
