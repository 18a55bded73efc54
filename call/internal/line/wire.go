package line

import "github.com/callengine/callengine/audio"

// Wire moves frames of the call's format on a leg.
type Wire interface {
	Read(frame []byte)
	Write(frame []byte)
}

// NewWire takes a leg that has connected. One that was rung may have chosen another format.
func NewWire(leg Leg, ours audio.Format) Wire {
	theirs := leg.Format()
	if theirs == ours {
		return leg
	}
	return &converted{leg: leg, in: audio.NewConverter(theirs, ours), out: audio.NewConverter(ours, theirs), frame: make([]byte, theirs.FrameSize())}
}

type converted struct {
	leg     Leg
	in, out *audio.Converter
	frame   []byte // in the leg's format
}

func (c *converted) Read(frame []byte) {
	c.leg.Read(c.frame)
	c.in.Convert(frame[:0], c.frame)
}

func (c *converted) Write(frame []byte) {
	if frame != nil {
		frame = c.out.Convert(c.frame[:0], frame)
	}
	c.leg.Write(frame)
}
