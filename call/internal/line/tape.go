package line

import (
	"time"

	"github.com/callengine/callengine/audio"
)

const (
	// TapeLength covers the time in which a dead socket goes unnoticed.
	TapeLength = 6 * time.Second
	// tapeLimit is how far it stretches for a long turn. Past it the start is lost.
	tapeLimit = 60 * time.Second
)

// Tape is the caller's recent audio. Every session is fed from it, each from
// its own position, which is how speech during a switch reaches the target.
type Tape struct {
	format audio.Format
	frames [][]byte
	first  int    // the position of frames[0]
	spare  []byte // the last frame dropped, for reuse
}

// End is the position of the next frame.
func (t *Tape) End() int { return t.first + len(t.frames) }

// Clamp is the nearest position that the tape holds.
func (t *Tape) Clamp(position int) int { return min(max(position, t.first), t.End()) }

// At is the frame at a position.
func (t *Tape) At(position int) []byte { return t.frames[position-t.first] }

// extend adds a frame, and returns it to be filled.
func (t *Tape) extend() []byte {
	frame := t.spare
	if frame == nil {
		frame = make([]byte, t.format.FrameSize())
	}
	t.frames, t.spare = append(t.frames, frame), nil
	return frame
}

// Last is the latest frame.
func (t *Tape) Last() []byte { return t.frames[len(t.frames)-1] }

// trim drops the old frames, but for those from keepFrom on.
func (t *Tape) trim(keepFrom int) {
	first := max(min(keepFrom, t.End()-Frames(TapeLength)), t.End()-Frames(tapeLimit))
	if drop := first - t.first; drop > 0 {
		t.spare = t.frames[0]
		clear(t.frames[:drop])
		t.frames, t.first = t.frames[drop:], first
	}
}

// Copy is the sound of a stretch.
func (t *Tape) Copy(from, to int) []byte {
	from, to = t.Clamp(from), t.Clamp(to)
	sound := make([]byte, 0, max(to-from, 0)*t.format.FrameSize())
	for ; from < to; from++ {
		sound = append(sound, t.At(from)...)
	}
	return sound
}

// SoundStart is the first loud frame from a position on, or the end.
func (t *Tape) SoundStart(from int) int {
	from = t.Clamp(from)
	for from < t.End() && !t.format.Loud(t.At(from)) {
		from++
	}
	return from
}

// SoundEnd is the position after the last loud frame in a stretch.
func (t *Tape) SoundEnd(from, to int) int {
	from, to = t.Clamp(from), t.Clamp(to)
	for to > from && !t.format.Loud(t.At(to-1)) {
		to--
	}
	return to
}
