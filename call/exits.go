package call

import (
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/sound/stored"
)

// This file has the ways in which a caller leaves the agents: to a person, by an
// agent's hang-up, or because no model answers.

// partingWait is how long the text may take that tells "thanks, bye" from "one more thing".
const partingWait = 2 * time.Second

// leaving reports whether the agent has given the call up, but not to another.
func (c *Call) leaving() bool { return c.life.leaving != "" || c.transfer != nil }

// leave starts the transfer or the hang-up that has won.
func (c *Call) leave() {
	wanted := c.exit.Transfer
	if wanted == nil {
		c.life.leaving = endAgentHangup
		return
	}
	parts := transfer.Parts{
		Loop: c.loop, Line: c.line, Report: c.report, Seats: c.seats, Voice: c.switcher.Voice, Hearing: c.turns.Hearing,
		Allowed: c.engine.exchange.allowed, BriefingWait: c.team.Limits.HandoffTimeout,
	}
	if exchange := c.engine.exchange; exchange.dialer != nil {
		parts.Dial = func(order carrier.Order) line.Leg {
			order.From = c.from
			return exchange.dial(order, c.line.Format)
		}
	}
	c.transfer = transfer.Begin(parts, wanted, c.exit.Call, c.arbiter.Scope(c.exit), !c.life.failedBefore)
	c.referral = c.transfer
}

// stepTransfer moves the transfer on, and reports whether it has ended.
func (c *Call) stepTransfer() (ended bool) {
	t := c.transfer
	if t == nil {
		return false
	}
	if t.Step(); !t.Over() {
		return false
	}
	c.transfer = nil
	switch {
	case c.life.ended() || t.Outcome == transfer.Cancelled || t.Joined:
	case t.Outcome != transfer.Connected:
		c.arbiter.GiveBack(c.exit, transfer.Failures[t.Outcome])
	case c.exit.Transfer.Then == nil:
		c.end(endTransferred)
	default:
		t.ReturnCaller()
		c.arbiter.SubmitThen(c.exit)
	}
	return true
}

func (c *Call) personsSignals() <-chan Signal {
	if c.transfer == nil || c.transfer.PersonsLeg == nil || c.transfer.Joined {
		return nil
	}
	return c.transfer.PersonsLeg.(Leg).Signals()
}

func (c *Call) onPersonsSignal(signal Signal) {
	switch signal.Kind {
	case Connected:
		c.transfer.Answered()
	case Pressed:
		c.transfer.Pressed(signal.Digit)
	case Held, Unheld, Referred:
	default:
		c.transfer.PersonLeft(outcomeOf(signal.Kind))
	}
}

func outcomeOf(kind SignalKind) string {
	switch kind {
	case Busy:
		return transfer.Busy
	case Declined, HungUp:
		return transfer.Declined
	case Unanswered:
		return transfer.NoAnswer
	default:
		return transfer.Failed
	}
}

// runOnFailure runs the team's on_failure, once a call.
func (c *Call) runOnFailure() {
	if c.opening.Unanswered() {
		c.end(endModelError)
		return
	}
	var operations []agents.Operation
	if !c.life.failedBefore {
		operations = c.team.OnFailure
	}
	c.life.onFailure, c.life.failedBefore = c.runner.Start(c.seats.Active.Visit, "on_failure", operations), true
}

// watchOnFailure gives the caller an apology, unless on_failure has found them a person.
func (c *Call) watchOnFailure() {
	l := c.life.onFailure
	if l == nil || !l.Done {
		return
	}
	if c.life.onFailure = nil; l.Exit != nil && l.Exit.Transfer != nil {
		c.arbiter.SubmitExit(l)
		return
	}
	c.seats.Play(stored.Apology.Audio(c.line.Format), stored.Apology.Text, floor.Hangup).Private = false
	c.life.leaving = endModelError
}

// leaveWhenQuiet hangs up once the last words have been heard, unless they were an
// agent's goodbye and the caller has something to add.
func (c *Call) leaveWhenQuiet() {
	seat, mayStay := c.seats.Active, c.life.leaving == endAgentHangup && c.seats.Active.Working()
	switch {
	case c.life.leaving == "" || c.opening != nil || mayStay && (c.seats.CallerUnsettled() || seat.AwaitsWords() && c.line.SinceWord() < partingWait):
	case mayStay && seat.SpokeUp(&c.line.Tape):
		c.life.leaving = ""
		c.arbiter.GiveBack(c.exit, "the caller spoke during your goodbye, so answer them")
	case seat.Playout.Empty() && c.line.Drained() && c.line.Quiet() >= line.LastWordsDelay:
		c.end(c.life.leaving)
	}
}
