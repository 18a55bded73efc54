// Package transfer hands a caller to a person.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/sound/stored"
)

// The outcomes of call.transfer.
const (
	Connected = "connected"
	Busy      = "busy"
	Declined  = "declined"
	NoAnswer  = "no_answer"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Failures says in words why a transfer did not happen, by its outcome.
var Failures = map[string]string{
	Busy:     "the person is busy",
	Declined: "the person declined the call",
	NoAnswer: "the person did not answer",
	Failed:   "the person could not be reached",
}

const callerLeft = "Sorry, the caller has hung up."

var errNoTrunk = errors.New("the engine has no SIP trunk")

type phase int

const (
	finishing phase = iota // the agent's last words are playing
	referring
	ringing
	briefing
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
	// Dial rings an address. It is nil if the engine cannot.
	Dial func(to string) line.Leg
	// BriefingWait is how long a person who has answered may wait for the briefing.
	BriefingWait time.Duration
}

// Transfer is one under way. The methods that only ask it something accept nil.
type Transfer struct {
	// Outcome is set once it is known.
	Outcome string
	// PersonsLeg is nil unless it rings or has been answered.
	PersonsLeg line.Leg

	Parts
	wanted   *agents.Transfer
	call     *session.ToolCall // nil if no model asked
	phase    phase
	deadline time.Time // of the phase
	hold     line.Music
	person   *person // once they have answered

	// A warm transfer's briefing is rendered while the phone rings.
	rendering     bool
	stopRendering func()
	briefing      []byte
	apology       *clips.Order
}

// Begin starts a transfer. A warm one tells the person the summary, in the agent's
// voice if a model answers, and otherwise gives them a stored briefing.
func Begin(parts Parts, wanted *agents.Transfer, call *session.ToolCall, summary string, modelAnswers bool) *Transfer {
	t := &Transfer{Parts: parts, wanted: wanted, call: call, hold: line.HoldMusic(wanted.HoldAudio, parts.Line.Format), stopRendering: func() {}}
	if !wanted.Warm {
		return t
	}
	if t.briefing = stored.Briefing.Audio(t.Line.Format); !modelAnswers {
		return t
	}
	order := t.Voice.Order(cmp.Or(strings.TrimSpace(summary), stored.Briefing.Text))
	t.rendering, t.apology = true, new(t.Voice.Order(callerLeft))
	t.Voice.Cache.Get(*t.apology)
	render := func(ctx context.Context) (*clips.Clip, error) { return t.Voice.Cache.Render(ctx, order) }
	t.stopRendering = loop.Beside(t.Loop, 0, render, func(clip *clips.Clip, err error) {
		switch {
		case !t.rendering:
		case err == nil:
			t.briefing = clip.Sound
		case !errors.Is(err, context.Canceled):
			t.Report.Warn(err, "the briefing could not be rendered, so a stored one will be played")
		}
		t.rendering = false
	})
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
	case t.phase == finishing && t.Line.Connected && t.Seats.Active.Playout.Empty() && t.Line.Drained():
		t.ring()
	case (t.phase == referring || t.phase == ringing) && overdue:
		t.end(NoAnswer)
	case t.phase != briefing || t.rendering && !overdue:
	case t.briefing != nil:
		t.person.tell(t.briefing, t.Line.Format)
		t.briefing, t.rendering = nil, false
	case t.person.told():
		t.bridge()
	}
}

func (t *Transfer) ring() {
	t.deadline = t.Loop.Now.Add(t.wanted.RingTimeout)
	switch referrer, canRefer := t.Line.Leg.(interface{ Refer(to string) }); {
	case canRefer && !t.wanted.Warm && t.wanted.Then == nil: // `then` needs the engine on the line
		t.phase = referring
		referrer.Refer(t.wanted.To)
	case t.Dial != nil:
		t.phase, t.PersonsLeg = ringing, t.Dial(t.wanted.To)
	default:
		t.Report.Warn(errNoTrunk, "a transfer must ring someone")
		t.end(Failed)
	}
}

// Referred takes the outcome of a REFER. The caller has gone if it is Connected,
// even if the wait for it had been given up.
func (t *Transfer) Referred(outcome string) {
	if t != nil && (outcome == Connected || t.phase == referring) {
		t.end(outcome)
	}
}

// Answered says that the person has picked up.
func (t *Transfer) Answered() {
	if t.phase == ringing {
		t.phase, t.deadline = briefing, t.Loop.Now.Add(t.BriefingWait)
		t.person = newPerson(t.PersonsLeg, t.Line.Format)
	}
}

// PersonLeft says that the person's line has ended, with the outcome that this is before the bridge.
func (t *Transfer) PersonLeft(outcome string) { t.end(outcome) }

// bridge joins the caller and the person. No model hears either of them.
func (t *Transfer) bridge() {
	t.phase = bridged
	t.conclude(Connected)
	t.Seats.FileAll()
	v := t.Seats.Active.Visit
	if t.call != nil {
		v.Remember(t.call.Account("The caller was put through to a person. What they said to each other is not known."))
	}
	t.Seats.Give(session.Vacant(v))
}

// CallerLeft stops the ringing, or has a person who has answered told.
func (t *Transfer) CallerLeft() {
	if t.phase != briefing || t.apology == nil {
		t.end(Cancelled)
		return
	}
	t.conclude(Cancelled)
	t.phase, t.deadline = dismissing, time.Time{}
	t.person.tell(nil, t.Line.Format)
	if apology := t.Voice.Cache.Get(*t.apology); apology != nil {
		t.person.tell(apology.Sound, t.Line.Format)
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
		Report(t.Report, t.wanted, outcome)
	}
}

// Close hangs up on the person. It accepts nil.
func (t *Transfer) Close() {
	if t == nil {
		return
	}
	t.phase = over
	t.stopRendering()
	if leg := t.PersonsLeg; leg != nil {
		t.PersonsLeg = nil
		leg.Close()
	}
}

// Report writes call.transfer.
func Report(r *report.Reporter, t *agents.Transfer, outcome string) {
	mode := "cold"
	if t.Warm {
		mode = "warm"
	}
	r.Announce(nil)
	r.Emit(event.CallTransfer{To: t.To, Mode: mode, Outcome: outcome, Agent: r.Agent.Name})
}
