package transfer

import (
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/machine"
)

// person is the line of one who has answered a transfer. It runs on the caller's
// clock, and in the caller's format.
type person struct {
	format   audio.Format
	wire     line.Wire
	detector *machine.Detector // nil unless a machine is being listened for
	keyed    bool              // they have pressed a key, as only a person does
	accepted bool              // it was the one that takes the call
	in, out  []byte            // a frame each
	telling  []byte            // the rest of a clip
}

func newPerson(leg line.Leg, format audio.Format) *person {
	size := format.FrameSize()
	return &person{format: format, wire: line.NewWire(leg, format), in: make([]byte, size), out: make([]byte, size)}
}

// tell plays a clip in place of any other.
func (p *person) tell(sound []byte) { p.telling = sound }

func (p *person) told() bool { return len(p.telling) == 0 }

// exchange plays the person a frame of the caller's, or else of the clip, and
// returns their own.
func (p *person) exchange(frame []byte) []byte {
	p.wire.Read(p.in)
	if frame == nil && !p.told() {
		n := copy(p.out, p.telling)
		p.format.Silence(p.out[n:])
		frame, p.telling = p.out, p.telling[n:]
	}
	if p.detector != nil {
		p.detector.Hear(p.in)
		p.detector.Played(frame)
	}
	p.wire.Write(frame)
	return p.in
}

func (p *person) isMachine() bool {
	return p.detector != nil && !p.accepted && p.detector.Verdict == machine.Machine
}

// mayBeMachine reports whether what could be a greeting is going on, or may be about to.
func (p *person) mayBeMachine() bool {
	return p.detector != nil && !p.keyed && p.detector.Undecided()
}
