package supervisor

import (
	"math"

	"github.com/callengine/callengine/audio"
)

// Hear is all that supervisors hear: both sides, or the caller alone for one who has the
// call. It comes from the reporter, which has silenced what a recording may not have.
func (d *Desk) Hear(fromCaller, toCaller []byte) {
	if len(d.lines) == 0 {
		d.keys = keyFilter{}
		return
	}
	fromCaller = d.keys.pass(d.arbiter.Line.Format, fromCaller)
	both := d.mixer.mix(d.arbiter.Line.Format, fromCaller, toCaller)
	for _, l := range d.lines {
		if l == d.taker && d.HasCall() {
			l.wire.Write(fromCaller)
		} else {
			d.play(l, both)
		}
	}
}

// KeepAlive stands in for a frame while the caller's line is not connected.
func (d *Desk) KeepAlive() {
	for _, l := range d.lines {
		d.play(l, nil)
	}
}

func (d *Desk) play(l *Line, frame []byte) {
	if l.wire == nil {
		return
	}
	l.wire.Write(frame)
	if l == d.taker { // what they say meanwhile must not queue up for the caller
		if d.unheard == nil {
			d.unheard = make([]byte, d.arbiter.Line.Format.FrameSize())
		}
		l.wire.Read(d.unheard)
	}
}

// mixer has the scratch space for adding two frames.
type mixer struct {
	first, second []int16
	sum           []byte
}

// mix takes nil for silence. What it returns is valid until the next call.
func (m *mixer) mix(format audio.Format, first, second []byte) []byte {
	if first == nil {
		return second
	} else if second == nil {
		return first
	}
	m.first, m.second = format.Decode(m.first[:0], first), format.Decode(m.second[:0], second)
	for i, sample := range m.second {
		m.first[i] = int16(min(max(int(m.first[i])+int(sample), math.MinInt16), math.MaxInt16))
	}
	m.sum = format.Encode(m.sum[:0], m.first)
	return m.sum
}
