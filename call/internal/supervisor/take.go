package supervisor

import (
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/transfer"
)

const (
	takenNote = "A supervisor took the call from you here, and talked with the caller. What they said to each other is not known."
	backCue   = "The supervisor has left, and you have the caller again. Say in one short sentence that you are back, and ask what they still need."
	cutCue    = "The supervisor's line has dropped, so nobody heard the caller's last words. Say in one short sentence that you are sorry and are back, and ask them to repeat."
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
	}
}

// take also leaves the agent all that it needs if the supervisor is lost, so that a
// node which resumes the call without them has it too.
func (d *Desk) take() {
	a := d.arbiter
	a.Seats.BargeIn(floor.Hangup)
	d.bridge = transfer.Join(transfer.Parts{Loop: a.Loop, Line: a.Line, Report: a.Report, Seats: a.Seats}, voice{d.taker, a.Line.Format})
	a.Seats.Inform(takenNote, nil)
	v := a.Seats.Active.Visit
	v.Greeting, v.Debt = "", floor.Debt{}
	v.Debt.OweWords(cutCue)
	v.Debt.MustSpeak()
	d.report(d.taker, takes, "")
}

// voice is the side of a taker's line that the bridge gets. What they hear comes from [Desk.Hear].
type voice struct {
	*Line
	format audio.Format // the call's
}

func (v voice) Format() audio.Format { return v.format }
func (v voice) Read(frame []byte)    { v.wire.Read(frame) }
func (voice) Write([]byte)           {}

// handBack leaves the agent's seat vacant, so the switcher opens it a session as after any loss.
func (d *Desk) handBack(reason string) {
	d.bridge.Close()
	d.bridge.ReturnCaller()
	d.bridge = nil
	if reason == Closed {
		d.arbiter.Seats.Active.Visit.Debt.OweWords(backCue)
	}
	d.report(d.taker, handsBack, reason)
}
