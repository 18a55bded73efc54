// Package transfer hands a caller to a person.
package transfer

import (
	"errors"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/machine"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/line/destination"
	"github.com/callengine/callengine/internal/template"
)

// The outcomes of call.transfer.
const (
	Connected = "connected"
	Busy      = "busy"
	Declined  = "declined"
	NoAnswer  = "no_answer"
	Voicemail = "voicemail"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Failures says in words why a transfer did not happen, by its outcome.
var Failures = map[string]string{
	Busy:      "the person is busy",
	Declined:  "the person declined the call",
	NoAnswer:  "the person did not answer",
	Voicemail: "the person did not answer, and their voicemail did",
	Failed:    "the person could not be reached",
}

const (
	// acceptWait is how long after the briefing a person has to find the key.
	acceptWait = 8 * time.Second
	// referGrace is added to the ring timeout of a REFER, which cannot be called off.
	referGrace = 32 * time.Second
)

var errNoTrunk = errors.New("the engine has no SIP trunk")

type phase int

const (
	finishing phase = iota // the agent's last words are playing
	referring
	ringing
	answered // the briefing is not ready yet
	briefed  // it is playing, or the person has yet to show that they are one
	bridged
	dismissing // the caller has gone, and the person is being told
	over
)

// Parts are the pieces of a call that a transfer works on.
type Parts struct {
	Loop   *loop.Loop
	Line   *line.Line
	Report *report.Reporter
	Seats  *session.Seats
	Voice  *clips.Voice
	// Hearing is the caller's. If it is nil, whoever answers is taken for a person.
	Hearing *floor.Hearing
	// Dial rings an address. It is nil if the engine cannot.
	Dial func(carrier.Order) line.Leg
	// Allowed covers the addresses that are filled in during the call.
	Allowed destination.List
	// BriefingWait is how long a person who has answered may wait for the briefing.
	BriefingWait time.Duration
}

// Transfer is one under way. The methods that only ask it something accept nil.
type Transfer struct {
	// Outcome is set once it is known: that of the last address tried.
	Outcome string
	// PersonsLeg is nil unless it rings or has been answered.
	PersonsLeg line.Leg
	// Joined says that it began with [Join], so no agent asked for it.
	Joined bool

	Parts
	wanted   *agents.Transfer
	call     *session.ToolCall // nil if no model asked
	targets  []target          // the one being tried, and those after it
	referred string            // the latest that the caller's side was sent to, as shown
	noRefer  bool              // the caller's side has refused one
	phase    phase
	deadline time.Time // of the phase
	hold     line.Music
	briefing briefing
	person   *person // once they have answered
}

// Begin starts a transfer. A warm one tells the person the summary, in the agent's
// voice if a model answers, and otherwise gives them a stored briefing.
func Begin(parts Parts, wanted *agents.Transfer, call *session.ToolCall, scope *template.Scope, modelAnswers bool) *Transfer {
	t := &Transfer{Parts: parts, wanted: wanted, call: call, hold: line.HoldMusic(wanted.HoldAudio, parts.Line.Format)}
	if t.targets = t.targetsOf(wanted, scope); wanted.Warm {
		t.briefing.prepare(&t.Parts, wanted, scope, modelAnswers)
	}
	return t
}

// Join bridges the caller at once to a person whose line has connected. It writes no
// event, and whoever gave it the line follows that line's signals.
func Join(parts Parts, leg line.Leg) *Transfer {
	t := &Transfer{Parts: parts, Outcome: Connected, PersonsLeg: leg, Joined: true, person: newPerson(leg, parts.Line.Format)}
	t.bridge()
	return t
}

// HasLine reports whether the caller hears the transfer and not the agent.
func (t *Transfer) HasLine() bool { return t != nil && t.phase != finishing }

// Bridged reports whether the caller is with the person.
func (t *Transfer) Bridged() bool { return t != nil && t.phase == bridged }

// Over reports whether there is nothing left of it but its Outcome.
func (t *Transfer) Over() bool { return t != nil && t.phase == over }

// Step moves the transfer on.
func (t *Transfer) Step() {
	overdue := !t.Loop.Now.Before(t.deadline)
	switch {
	case t.phase == finishing && t.Line.Connected && !t.Line.Screened && t.Seats.Active.Playout.Empty() && t.Line.Drained():
		t.try()
	case t.phase == referring && overdue: // its phone may still be ringing, so no other is rung
		t.end(NoAnswer)
	case t.phase == ringing && overdue:
		t.tryNext(RungOut(t.PersonsLeg))
	case t.phase == answered && (!t.briefing.rendering || overdue):
		t.phase = briefed
		t.person.tell(t.briefing.sound)
		t.screen()
	case t.phase == briefed:
		t.screen()
	}
}

// try refers the caller to the first of the targets, or rings it.
func (t *Transfer) try() {
	target := t.targets[0]
	t.deadline = t.Loop.Now.Add(t.wanted.RingTimeout)
	switch {
	case target.refusal != nil:
		t.Report.Warn(target.refusal, "an address of a transfer was not rung")
		t.tryNext(Failed)
	case !t.wanted.Warm && t.wanted.Then == nil && !t.noRefer && refer(t.Line.Leg, target.order): // `then` needs the engine on the line
		t.phase, t.deadline, t.referred = referring, t.deadline.Add(referGrace), target.shown
	case t.Dial != nil:
		t.phase, t.PersonsLeg = ringing, t.Dial(target.order)
	default:
		t.Report.Warn(errNoTrunk, "a transfer must ring someone")
		t.tryNext(Failed)
	}
}

func refer(leg line.Leg, order carrier.Order) (sent bool) {
	switch leg := leg.(type) {
	case interface{ ReferOrder(carrier.Order) }:
		leg.ReferOrder(order)
	case interface{ Refer(to string) }:
		leg.Refer(order.To)
	default:
		return false
	}
	return true
}

// tryNext gives up the address at hand.
func (t *Transfer) tryNext(outcome string) {
	if len(t.targets) == 1 {
		t.end(outcome)
		return
	}
	reportOutcome(t.Report, t.wanted, t.targets[0].shown, outcome)
	t.hangUp()
	t.targets = t.targets[1:]
	t.try()
}

// screen bridges the caller once the briefing is over and a person is there to take them.
func (t *Transfer) screen() {
	p, now := t.person, t.Loop.Now
	switch {
	case p.isMachine():
		t.tryNext(Voicemail)
	case !p.told():
		t.deadline = now.Add(acceptWait)
	case p.mayBeMachine():
	case t.wanted.Accept == 0 || p.accepted:
		t.bridge()
	case !now.Before(t.deadline):
		t.tryNext(NoAnswer)
	}
}

// Referred takes the outcome of a REFER that has not taken the caller away.
func (t *Transfer) Referred(outcome string) {
	if t != nil && t.phase == referring {
		t.tryNext(outcome)
	}
}

// ReferRefused has the engine ring the person itself.
func (t *Transfer) ReferRefused() {
	if t != nil && t.phase == referring {
		t.noRefer, t.referred = true, ""
		t.try()
	}
}

// Completed says that the caller has gone where a REFER sent them, even if the wait
// for that had been given up. It accepts nil.
func (t *Transfer) Completed() {
	if t != nil && t.referred != "" {
		t.Outcome = Connected
		reportOutcome(t.Report, t.wanted, t.referred, Connected)
		t.Close()
	}
}

// Answered says that the person has picked up.
func (t *Transfer) Answered() {
	if t.phase != ringing {
		return
	}
	t.phase, t.deadline = answered, t.Loop.Now.Add(t.BriefingWait)
	// After a cold transfer, a mailbox is the caller's to talk to.
	if t.person = newPerson(t.PersonsLeg, t.Line.Format); t.wanted.Warm && t.Hearing != nil {
		t.person.detector = machine.New(t.Hearing.Another())
	}
}

// Pressed takes a key of the person's. One that is pressed during the briefing counts.
func (t *Transfer) Pressed(key byte) {
	if p := t.person; p != nil {
		p.keyed, p.accepted = true, p.accepted || key == t.wanted.Accept
	}
}

// PersonLeft says that the person's line has ended, with the outcome that this is before the bridge.
func (t *Transfer) PersonLeft(outcome string) {
	if t.Outcome != "" {
		t.Close()
	} else {
		t.tryNext(outcome)
	}
}

// bridge joins the caller and the person. No model hears either of them.
func (t *Transfer) bridge() {
	t.phase, t.person.detector = bridged, nil
	t.conclude(Connected)
	t.Seats.Vacate()
	if t.call != nil {
		t.Seats.Inform(t.call.Account("The caller was put through to a person. What they said to each other is not known."), nil)
	}
}

// ReturnCaller follows a bridge after which an agent goes on. That one is given nothing that was said on it.
func (t *Transfer) ReturnCaller() {
	t.Seats.CallerSpoke()
	t.Seats.Active.Ear.CutAt(t.Line.Tape.End())
}

// CallerLeft stops the ringing, or has a person who has answered told.
func (t *Transfer) CallerLeft() {
	if t.phase != answered && t.phase != briefed || t.briefing.apology == nil {
		t.end(Cancelled)
		return
	}
	t.conclude(Cancelled)
	t.phase, t.deadline = dismissing, time.Time{}
	t.person.tell(nil)
	if apology := t.Voice.Cache.Get(*t.briefing.apology); apology != nil {
		t.person.tell(apology.Sound)
	}
}

// ServeLonePerson keeps the person's line going after the caller's has closed.
func (t *Transfer) ServeLonePerson() {
	if t == nil || t.phase != dismissing {
		return
	}
	t.person.exchange(nil)
	if now := t.Loop.Now; !t.person.told() {
		t.deadline = now.Add(line.LastWordsDelay)
	} else if !now.Before(t.deadline) {
		t.Close()
	}
}

// Frame moves one frame of the person's line, and returns the caller's.
func (t *Transfer) Frame() []byte {
	if t.phase == bridged {
		return t.person.exchange(t.Line.Tape.Last())
	}
	if t.person != nil {
		t.person.exchange(nil)
	}
	return t.hold.Next(t.Line.Frame)
}

func (t *Transfer) end(outcome string) {
	t.conclude(outcome)
	t.Close()
}

func (t *Transfer) conclude(outcome string) {
	if t.Outcome == "" {
		t.Outcome = outcome
		reportOutcome(t.Report, t.wanted, t.targets[0].shown, outcome)
	}
}

// Close hangs up on the person. It accepts nil.
func (t *Transfer) Close() {
	if t == nil {
		return
	}
	if t.phase = over; t.briefing.stop != nil {
		t.briefing.stop()
	}
	t.hangUp()
}

func (t *Transfer) hangUp() {
	if leg := t.PersonsLeg; leg != nil {
		t.PersonsLeg, t.person = nil, nil
		leg.Close()
	}
}
