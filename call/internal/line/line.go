// Package line is the caller's end of a call: the clock, what they said, what
// they are to hear, and their keys.
package line

import (
	"math"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
)

// catchUpLimit is the most frames that a late call moves at once. After a longer
// stall it gives the time up, since a burst would only add delay.
const catchUpLimit = 25

// LastWordsDelay lets the end of a goodbye leave the far end's jitter buffer.
const LastWordsDelay = 300 * time.Millisecond

// Frames is how many whole frames a time holds.
func Frames(d time.Duration) int { return int(d / audio.FrameDuration) }

// Length is the time that so many frames take.
func Length(frames int) time.Duration { return time.Duration(frames) * audio.FrameDuration }

// Leg is a call.Leg without its signals, which the call's loop reads.
type Leg interface {
	Format() audio.Format
	Read(frame []byte)
	Write(frame []byte)
	Close()
}

type ringingLeg interface{ Answer() }

type measuredLeg interface {
	Quality() (packetsLost int, jitter time.Duration)
}

// TextOnly reports whether a leg is that of a text call.
func TextOnly(leg Leg) bool {
	_, is := leg.(interface{ TextOnly() })
	return is
}

// Line is the caller's leg with its clock. Frames are numbered from when it
// connected, the same way in both directions.
type Line struct {
	Leg    Leg // nil once closed
	Format audio.Format
	Tape   Tape
	Frame  []byte // scratch for the frame to play

	// TextOnly says that the caller types and reads. The frames are then only a clock.
	TextOnly bool

	Connected, Held bool
	// Screened says that the far end was rung, and is played nothing until it is known who answered.
	Screened   bool
	Dialpad    Dialpad
	AttachedAt time.Time // or answered at, if it rang
	// These stay nil on a leg that does not measure them.
	PacketsLost *int
	JitterMS    *float64

	wire     Wire
	ringing  ringingLeg // until it is answered
	nextDue  time.Time
	played   int // frames written, silent ones too
	soundEnd int // the frame after the last sound played
	wordEnd  int // the frame after the caller's last word
	queued   farQueue
}

// New makes a line that has not connected yet.
func New(leg Leg, now time.Time) *Line {
	format := leg.Format()
	l := &Line{Format: format, TextOnly: TextOnly(leg), Tape: Tape{format: format}, Frame: make([]byte, format.FrameSize())}
	l.Attach(leg, now)
	return l
}

// Attach puts a leg in place of any other. The clock stops until it connects.
func (l *Line) Attach(leg Leg, now time.Time) {
	l.queued.release(len(l.queued.frames))
	l.Close()
	queueing, _ := leg.(queueingLeg)
	l.ringing, _ = leg.(ringingLeg)
	l.Leg, l.queued = leg, farQueue{leg: queueing}
	l.AttachedAt, l.Connected, l.Held = now, false, false
}

// Ringing reports whether the caller is still waiting for the line to be answered.
func (l *Line) Ringing() bool { return l.ringing != nil }

// Answer ends the ringing.
func (l *Line) Answer(now time.Time) {
	l.ringing.Answer()
	l.ringing, l.AttachedAt = nil, now
}

// Connect starts the clock, unless it is running.
func (l *Line) Connect(start time.Time) {
	if !l.Connected {
		l.Connected, l.nextDue = true, start.Add(audio.FrameDuration)
		l.wire = NewWire(l.Leg, l.Format)
	}
}

func (l *Line) running() bool { return l.Connected && l.Leg != nil }

// UntilDue is the time to the next frame. With no frames the call still has
// deadlines to check.
func (l *Line) UntilDue() time.Duration {
	if !l.running() {
		return audio.FrameDuration
	}
	return time.Until(l.nextDue)
}

// FramesDue says how many frames to move now, and how many are late.
func (l *Line) FramesDue(now time.Time) (due, late int) {
	if !l.running() || now.Before(l.nextDue) {
		return 0, 0
	}
	late = Frames(now.Sub(l.nextDue))
	l.nextDue = l.nextDue.Add(Length(late + 1))
	return min(late+1, catchUpLimit), late
}

// Listen puts the caller's next frame on the tape, which keeps those from keepFrom on.
func (l *Line) Listen(keepFrom int) (frame []byte) {
	l.Tape.trim(keepFrom)
	frame = l.Tape.extend()
	l.wire.Read(frame)
	return frame
}

// Speak plays the next frame of a playout, and returns it with the speech that it
// is of. With nothing to play it plays nothing, and returns nil.
func (l *Line) Speak(p *Playout) (frame []byte, from *Speech) {
	if l.Dialpad.due() {
		return nil, nil
	}
	frame, from, size := p.next(l.Frame)
	if frame != nil {
		l.queued.add(from, size, l.played)
		l.Play(frame)
		p.dropPlayed()
	}
	return frame, from
}

// Play plays a frame that is nobody's speech, or silence for nil.
func (l *Line) Play(frame []byte) {
	if l.Fill(frame); frame != nil {
		l.soundEnd = l.played
	}
}

// Fill plays a frame that counts as silence.
func (l *Line) Fill(frame []byte) {
	if l.Dialpad.due() {
		frame, l.soundEnd = l.Dialpad.next(l.Leg, l.Format), l.played+1
	}
	l.wire.Write(frame)
	l.queued.confirm(l.played)
	l.played++
}

// HeldFromTheStart reports whether the line is screened, or is on hold and has been played nothing.
func (l *Line) HeldFromTheStart() bool { return l.Screened || l.Held && l.soundEnd == 0 }

// SinceWord is how long ago the caller's latest word ended.
func (l *Line) SinceWord() time.Duration { return Length(max(l.played-l.wordEnd, 0)) }

// Recall takes back the speech that waits at the far end, if it yields to a force,
// and reports whether there was any.
func (l *Line) Recall(force floor.Force) bool {
	return !slices.ContainsFunc(l.queued.frames, func(f sentFrame) bool { return f.speech.Yields > force }) && l.queued.recall()
}

// Drained reports whether the far end has played all that it was sent, and no key waits.
func (l *Line) Drained() bool { return l.queued.empty() && len(l.Dialpad.waiting) == 0 }

// WordsEnded notes the position after the caller's latest word.
func (l *Line) WordsEnded(position int) { l.wordEnd = max(l.wordEnd, position) }

// Keyed notes that the caller has typed or keyed something now.
func (l *Line) Keyed() { l.wordEnd = l.played }

// Quiet is how long nothing has been played. Text needs no pause after it.
func (l *Line) Quiet() time.Duration {
	if l.TextOnly {
		return math.MaxInt64
	}
	return Length(l.played - l.soundEnd)
}

// Silence is how long the caller has neither heard nor said anything.
func (l *Line) Silence() time.Duration { return Length(max(l.played-max(l.soundEnd, l.wordEnd), 0)) }

// Close hangs up, if that has not been done.
func (l *Line) Close() {
	if leg := l.Leg; leg != nil {
		l.queued.recall()
		l.Leg, l.ringing, l.queued = nil, nil, farQueue{}
		if measured, ok := leg.(measuredLeg); ok {
			lost, jitter := measured.Quality()
			if l.PacketsLost != nil { // on the leg before
				lost += *l.PacketsLost
			}
			l.PacketsLost, l.JitterMS = &lost, new(float64(jitter.Microseconds()/100)/10)
		}
		leg.Close()
	}
}
