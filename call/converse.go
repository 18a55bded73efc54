package call

import (
	"errors"
	"time"

	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

const (
	// stallTimeout is the least time for which a reply may show no sign of life.
	// A team with slow models gets twice its handoff_timeout.
	stallTimeout = 10 * time.Second

	// Replies asked for since the caller last spoke. Past the first limit the
	// model is offered no tools, and past the second its session has failed.
	toolLoopLimit  = 15
	replyLoopLimit = 25
)

var (
	errStalled = errors.New("the model stopped answering")
	errLooping = errors.New("the model calls tools without end")
)

func (c *Call) callerSpoke() {
	c.route.streak, c.ledger.rounds, c.life.activeAt = 0, 0, c.now
}

// bargeIn stops what the caller is hearing.
func (c *Call) bargeIn() {
	if c.line.queued.recall() || !c.seat.playout.empty() {
		c.change.farewellCut()
	}
	c.seat.hush()
}

// file gives a place in the record to what the seat with the line has heard and
// begun to say.
func (c *Call) file() {
	s := c.seat
	if !s.ear.muted {
		c.fileTurns()
	}
	for _, speech := range s.playout.queue {
		if speech.received > 0 && speech.message.Position == 0 {
			c.place(speech.message)
		}
	}
}

func (c *Call) fileTurns() {
	for _, m := range c.seat.ear.finished {
		c.place(m)
	}
	c.seat.ear.finished = nil
}

func (c *Call) place(m *handoff.Message) {
	c.transcript.place(m, c.now, c.line.format)
	c.seat.visit.view = append(c.seat.visit.view, handoff.Entry{Message: m})
	c.change.recordChanged()
}

// fileTyped records the typed turns that are waiting, and returns them.
func (c *Call) fileTyped() []*handoff.Message {
	var filed []*handoff.Message
	for _, text := range c.typed {
		m := c.seat.newMessage(llm.Caller)
		m.Text = text
		c.place(m)
		filed = append(filed, m)
	}
	c.typed = nil
	return filed
}

func (c *Call) deliverTyped() {
	s := c.seat
	// A reply that is due is let start first, so that it is the one cancelled.
	if len(c.typed) == 0 || s.ear.muted || s.turns.awaited {
		return
	}
	c.announceArrival(nil)
	c.bargeIn()
	if s.turns.current() != nil {
		s.session.Cancel()
	}
	for _, m := range c.fileTyped() {
		s.session.Add(llm.Item{ID: m.ItemID(), Role: llm.Caller, Text: m.Text})
	}
	s.visit.owed, s.visit.mustSpeak = true, false
	c.line.wordEnd = c.line.played
}

// respond asks for the reply that the agent owes, once nothing stands in its way.
func (c *Call) respond(s *seat) {
	v := s.visit
	if !v.owed || !s.working() || s.ear.muted || s.ear.speaking() || s.turns.busy() || len(s.turns.calls) > 0 ||
		c.ledger.runsFor(s.turns.latest) || c.now.Before(s.turns.holdUntil) {
		return
	}
	if c.ledger.rounds++; c.ledger.rounds > replyLoopLimit {
		c.lose(s, errLooping)
		return
	}
	prompt := llm.Prompt{NoTools: v.mustSpeak || c.ledger.rounds > toolLoopLimit}
	if v.greeting != "" && len(c.transcript.record) == 0 {
		prompt.Cue = "Open the call by saying this, and then wait for the caller:\n" + quote.Block(v.greeting)
	}
	v.owed, v.mustSpeak = false, false
	s.turns.await(c.now)
	s.session.Respond(prompt)
}

// watch keeps a session that has gone quiet from leaving the caller in silence.
func (c *Call) watch(s *seat) {
	if !s.working() || !s.turns.busy() {
		return
	}
	if c.now.Sub(s.turns.progressAt) > max(stallTimeout, 2*c.team.Limits.HandoffTimeout) {
		c.lose(s, errStalled)
	} else if t := &s.turns; t.awaited && t.current() == nil && !s.ear.muted && !t.nudgeAt.IsZero() && c.now.After(t.nudgeAt) {
		t.nudgeAt = time.Time{}
		s.session.Respond(llm.Prompt{})
	}
}

// inform adds a note to what the active agent knows, and to the session that is
// serving it or about to, unless that session knows already.
func (c *Call) inform(text string, knows *seat) {
	note := c.seat.visit.remember(text)
	c.unsaved = true
	listeners := []*seat{c.seat}
	if c.change.reseats() && c.change.machine.Primed() {
		listeners = append(listeners, c.change.target)
	}
	for _, s := range listeners {
		if s != knows && s.working() {
			s.session.Add(note)
		}
	}
}
