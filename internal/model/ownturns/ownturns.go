// Package ownturns finds the caller's turns, by loudness, for a session whose
// server reports no speech and whose engine has not taken that on.
package ownturns

import (
	"slices"
	"strconv"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sound/vad"
	"github.com/callengine/callengine/llm"
)

// Steps are what a session does with a turn. Start and End each come after the
// event that reports them.
type Steps struct {
	Start func()
	Sound func(frames []byte) // must not keep the slice
	End   func(itemID string)
}

// Finder follows one session's audio. It is not safe for concurrent use.
type Finder struct {
	format   audio.Format
	emit     func(llm.Event)
	steps    Steps
	detector *vad.Detector
	turns    int
	open     bool
}

// New returns a finder that emits [llm.SpeechStarted] and [llm.SpeechStopped].
func New(format audio.Format, emit func(llm.Event), steps Steps) *Finder {
	return &Finder{format: format, emit: emit, steps: steps, detector: vad.New(format, vad.Config{})}
}

// Listen takes all the caller's audio, in whole frames.
func (f *Finder) Listen(frames []byte) {
	for frame := range slices.Chunk(frames, f.format.FrameSize()) {
		if !f.open && f.detector.Pausing() {
			f.detector.Stop() // the turn was ended early, so further sound is a new one
		}
		switch change := f.detector.Hear(frame); {
		case change == vad.Started:
			at, sound := f.detector.Turn()
			f.turns, f.open = f.turns+1, true
			f.emit(llm.SpeechStarted{ItemID: f.itemID(), At: at})
			f.steps.Start()
			f.steps.Sound(sound)
		case change == vad.Stopped && f.open:
			f.steps.Sound(frame)
			f.steps.End(f.EndEarly())
		case f.detector.Speaking():
			f.steps.Sound(frame)
		}
	}
}

// EndEarly reports that the open turn has ended, for a session that has learnt
// so by other means. The step End is left out.
func (f *Finder) EndEarly() (itemID string) {
	f.open = false
	f.emit(llm.SpeechStopped{ItemID: f.itemID(), At: f.detector.Heard()})
	return f.itemID()
}

func (f *Finder) itemID() string { return "turn_" + strconv.Itoa(f.turns) }
