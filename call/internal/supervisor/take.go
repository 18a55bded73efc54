package supervisor

import (
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/transfer"
)

const (
	takenNote = "A supervisor took the call from you here, and talked with the caller. What they said to each other is not known."
	backCue   = "The supervisor has left, and you have the caller again. Say in one short sentence that you are back, and ask what they still need."
)

// Obstacle is what keeps a call from being taken, and is not soon over. Its Reason is empty if there is none.
type Obstacle struct{ Reason, Text string }

// The obstacles.
var (
	Ending      = Obstacle{"ending", "it is being hung up"}
	Unanswered  = Obstacle{"unanswered", "no person has picked up yet"}
	Transferred = Obstacle{"transfer", "the caller is with a person, or is being put through to one"}
	Private     = Obstacle{"private", "a private agent has it, and the caller may be saying a secret; hand it to another agent first"}
)

// HasCall reports whether the caller is with a supervisor.
func (d *Desk) HasCall() bool { return d.bridge != nil }

// tryToTake cuts the agent's speech short, but nothing that it does: a tool that ran on
// could start a `collect` or a handoff under the supervisor.
func (d *Desk) tryToTake(obstacle Obstacle) {
	a, l := d.arbiter, d.taker
	keying := !a.Keypad.Idle() || a.Keypad.Sounds(a.Loop.Now)
	switch {
	case obstacle.Reason != "":
		d.Drop(l, obstacle.Reason)
	case a.Line.Connected && !keying && a.MakeWay():
		d.take()
	case !l.waiting:
		l.waiting = true
		d.report(l, waits, "")
	}
}

// take also leaves the agent all that it needs for the hand-back, so that a node
// which resumes the call without the supervisor has it too.
func (d *Desk) take() {
	a := d.arbiter
	a.Seats.BargeIn(floor.Hangup)
	d.bridge = transfer.Join(transfer.Parts{Loop: a.Loop, Line: a.Line, Report: a.Report, Seats: a.Seats}, d.taker)
	a.Seats.Inform(takenNote, nil)
	v := a.Seats.Active.Visit
	v.Greeting, v.Debt = "", floor.Debt{}
	v.Debt.OweWords(backCue)
	v.Debt.MustSpeak()
	d.report(d.taker, takes, "")
}

// handBack leaves the agent's seat vacant, so the switcher opens it a session as after any loss.
func (d *Desk) handBack(reason string) {
	d.bridge.Close()
	d.bridge.ReturnCaller()
	d.bridge = nil
	d.report(d.taker, handsBack, reason)
}
