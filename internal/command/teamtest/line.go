package teamtest

import (
	"sync/atomic"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

// line is the caller's leg. The caller's speech is a tone, unless it is a recording.
type line struct {
	format    audio.Format
	recording atomic.Pointer[[]byte] // what is left of it
	pulse     *pulse
	people    *people
	signals   chan call.Signal
	toSay     atomic.Int64 // frames
}

func newLine(format audio.Format, p *pulse, others *people) *line {
	return &line{format: format, pulse: p, people: others, signals: make(chan call.Signal)}
}

// textLine is that of a test whose `channel` is text.
type textLine struct{ *line }

func (textLine) TextOnly() {}

func (l *line) Format() audio.Format        { return l.format }
func (l *line) Signals() <-chan call.Signal { return l.signals }
func (l *line) Close()                      {}

func (l *line) Read(frame []byte) {
	id := tone.Silence
	if l.toSay.Add(-1) >= 0 {
		id = tone.FirstFree
		l.pulse.beat(lull)
	}
	copy(frame, tone.Frame(l.Format(), id))
	if sound := l.recording.Load(); sound != nil && len(*sound) > 0 {
		l.recording.CompareAndSwap(sound, new((*sound)[copy(frame, *sound):]))
		l.pulse.beat(lull)
	}
}

func (l *line) Write(frame []byte) {
	// A bridge plays frames for as long as it lasts, though nobody speaks.
	if ringing, answered := l.people.state(); ringing || frame != nil && !answered {
		l.pulse.beat(lull)
	}
}
