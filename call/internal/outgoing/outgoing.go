// Package outgoing opens a call that the engine places: it rings once the first agent
// is ready, finds out who has answered, and leaves a message on a machine. The agent's
// session waits meanwhile as the target of a switch does, so it hears all that is
// said, but is not heard and can run no tool.
package outgoing

import (
	"time"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/machine"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/event"
)

// longestGreeting is how long a machine may take to come to its beep.
const longestGreeting = 90 * time.Second

// Who has answered, as call.answered has it.
const byPerson, byMachine, byUnknown = "person", "machine", "unknown"

type phase int

const (
	preparing phase = iota // nobody is rung until an agent can speak to them
	ringing
	screening
	awaitingBeep
	leavingMessage
)

// News is what a step has come to.
type News int

// All but Underway and Machine end the opening.
const (
	Underway  News = iota
	Unwanted       // the agent hung up on entering, so nobody was rung
	RungOut        // the ringing went on too long
	Open           // the call goes on as any other
	Machine        // no agent will have the call, and a message is to be left
	Voicemail      // all that is to be said to a machine is on its way
)

// Opening is that of one call. The methods that a frame or a signal calls accept nil.
type Opening struct {
	switcher    *switcher.Switcher
	ring        func()
	ringTimeout time.Duration

	phase    phase
	since    time.Time // it began to ring, and later was answered
	detector *machine.Detector
	by       string // as last reported
	keyed    bool
	message  *ops.List
}

// New takes what gives the call's line a leg that rings.
func New(s *switcher.Switcher, ring func(), ringTimeout time.Duration) *Opening {
	s.Line.Screened = true
	return &Opening{switcher: s, ring: ring, ringTimeout: ringTimeout, detector: machine.New(s.Turns.Hearing.Another())}
}

// Unanswered reports whether nobody has picked up yet.
func (o *Opening) Unanswered() bool { return o != nil && !o.switcher.Line.Connected }

// AtMachine reports whether a machine seems to have answered.
func (o *Opening) AtMachine() bool { return o != nil && o.by == byMachine }

// Hear takes each frame of the far end's.
func (o *Opening) Hear(frame []byte) {
	if o != nil && o.phase != leavingMessage {
		o.detector.Hear(frame)
	}
}

// Keyed says that the far end has pressed a key, as only a person does.
func (o *Opening) Keyed() {
	if o != nil {
		o.keyed = true
	}
}

// Step moves the opening on. It is told if the agent has asked to hang up or to transfer.
func (o *Opening) Step(hangingUp, transferring bool) News {
	s := o.switcher
	now, agent := s.Loop.Now, s.Seats.Active.Visit
	switch o.phase {
	case preparing:
		if hangingUp {
			return Unwanted
		} else if s.TargetReady() || transferring {
			o.phase, o.since = ringing, now
			o.ring()
		}
	case ringing:
		if s.Line.Connected {
			o.phase, o.since = screening, now
		} else if now.Sub(o.since) >= o.ringTimeout {
			return RungOut
		}
	case screening:
		return o.screen()
	case awaitingBeep:
		if o.detector.Recording() || now.Sub(o.since) >= longestGreeting {
			s.Line.Screened = false
			o.phase, o.message = leavingMessage, s.Runner.Voicemail(agent)
		}
	case leavingMessage:
		if o.message.Done {
			return Voicemail
		}
	}
	return Underway
}

func (o *Opening) screen() News {
	s := o.switcher
	switch verdict := o.detector.Verdict; {
	case verdict == machine.Person || o.keyed:
		o.report(byPerson)
	case verdict == machine.Silent && !o.detector.Undecided():
		o.report(byUnknown)
	case verdict == machine.LikelyMachine:
		o.report(byMachine)
		return Underway
	case verdict == machine.Machine:
		o.report(byMachine)
		o.phase = awaitingBeep
		s.ArriveForVoicemail()
		s.Runner.RehearseVoicemail(s.Seats.Active.Visit)
		s.Seats.BargeIn(floor.Hangup) // what on_enter said was for a person
		return Machine
	default:
		return Underway
	}
	s.Line.Screened = false
	return Open
}

func (o *Opening) report(by string) {
	if s := o.switcher; by != o.by {
		o.by = by
		s.Report.Emit(event.CallAnswered{By: by, AfterMS: s.Loop.Now.Sub(o.since).Milliseconds()})
	}
}
