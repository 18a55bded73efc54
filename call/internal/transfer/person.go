package transfer

import (
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/line"
)

// person is the line of one who has answered a transfer. It runs on the caller's clock.
type person struct {
	leg              line.Leg
	toThem, fromThem *audio.Converter
	theirs, ours     []byte // a frame in each line's format
	telling          []byte // the rest of a clip, in their format
}

func newPerson(leg line.Leg, callers audio.Format) *person {
	format := leg.Format()
	return &person{
		leg: leg, toThem: audio.NewConverter(callers, format), fromThem: audio.NewConverter(format, callers),
		theirs: make([]byte, format.FrameSize()),
	}
}

// tell plays a clip in place of any other.
func (p *person) tell(sound []byte, format audio.Format) {
	p.telling = audio.Convert(format, p.leg.Format(), sound)
}

func (p *person) told() bool { return len(p.telling) == 0 }

// exchange plays the person a frame of the caller's, or else of the clip, and
// returns their own.
func (p *person) exchange(frame []byte) []byte {
	p.leg.Read(p.theirs)
	p.ours = p.fromThem.Convert(p.ours[:0], p.theirs)
	switch {
	case frame != nil:
		p.theirs = p.toThem.Convert(p.theirs[:0], frame)
		p.leg.Write(p.theirs)
	case !p.told():
		n := copy(p.theirs, p.telling)
		p.leg.Format().Silence(p.theirs[n:])
		p.telling = p.telling[n:]
		p.leg.Write(p.theirs)
	default:
		p.leg.Write(nil)
	}
	return p.ours
}
