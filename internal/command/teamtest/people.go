package teamtest

import (
	"errors"
	"sync"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

// pickUps are the values of a `person` step, and of `dialled`.
var pickUps = map[string]pickUp{
	"answers": {signal: call.Connected}, "voicemail": {signal: call.Connected, machine: true},
	"busy": {signal: call.Busy}, "declines": {signal: call.Declined}, "fails": {signal: call.Unreachable}, "no_answer": {},
}

// pickUp is what the person does whom a transfer rings.
type pickUp struct {
	line    int
	signal  call.SignalKind // zero for none at all
	machine bool
}

// people is the [call.Dialer] of a test. It plays the current turn's `person` steps in order.
type people struct {
	pulse    *pulse
	failures *failures

	mu    sync.Mutex
	first call.Leg // the line of an outgoing call, until it is rung
	cued  []pickUp
	phone *phone // the latest to be rung
}

func (p *people) cue(t *turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cued = t.pickUps
}

func (p *people) Dial(string, string, audio.Format) call.Leg {
	p.mu.Lock()
	defer p.mu.Unlock()
	if leg := p.first; leg != nil {
		p.first = nil
		return leg
	}
	next := pickUp{signal: call.Unreachable}
	if len(p.cued) > 0 {
		next, p.cued = p.cued[0], p.cued[1:]
	}
	p.phone = &phone{people: p, signals: make(chan call.Signal, 2+len(keypadKeys)), answered: next.signal == call.Connected}
	if next.signal != 0 {
		p.phone.signals <- call.Signal{Kind: next.signal}
	}
	if next.machine {
		p.phone.greeting = machineGreeting(p.phone.Format())
	} else if p.phone.answered { // whichever key the transfer's `accept` names
		for _, key := range []byte(keypadKeys) {
			p.phone.signals <- call.Signal{Kind: call.Pressed, Digit: key}
		}
	}
	p.pulse.beat(lull)
	return p.phone
}

func (p *people) state() (ringing, answered bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.phone != nil && !p.phone.answered, p.phone != nil && p.phone.answered
}

func (p *people) hangUp() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.phone == nil || !p.phone.answered {
		return errors.New("no person is on the line")
	}
	p.phone.signals <- call.Signal{Kind: call.HungUp}
	p.phone = nil
	return nil
}

func (p *people) reportUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.cued) > 0 {
		p.failures.add(p.cued[0].line, nil, "no transfer rang this person")
	}
}

// phone is the line of a person who says nothing, or of a machine.
type phone struct {
	people   *people
	signals  chan call.Signal
	answered bool
	greeting []byte // the rest of it
}

func (p *phone) Format() audio.Format        { return audio.PCMU }
func (p *phone) Signals() <-chan call.Signal { return p.signals }

func (p *phone) Read(frame []byte) {
	if p.Format().Silence(frame); len(p.greeting) > 0 {
		p.greeting = p.greeting[copy(frame, p.greeting):]
		p.people.pulse.beat(lull)
	}
}

// Write keeps the turn going while the person is briefed.
func (p *phone) Write(frame []byte) {
	if frame != nil && p.Format().Loud(frame) {
		p.people.pulse.beat(lull)
	}
}

func (p *phone) Close() {
	p.people.mu.Lock()
	defer p.people.mu.Unlock()
	if p.people.phone == p {
		p.people.phone = nil
	}
	p.people.pulse.beat(lull)
}
