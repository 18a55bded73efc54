// Package vad finds a caller's turns by their loudness, for models that do not
// find them by themselves.
package vad

import (
	"cmp"
	"math"
	"time"

	"github.com/callengine/callengine/audio"
)

// Levels are RMS, of 16-bit samples.
const (
	lowestFloor  = 100  // so that speech starts at -41 dBFS on a clean line
	highestFloor = 1000 // so that a raised voice is never taken for noise

	// Speech starts well above the floor, and may then sink a little.
	startRatio = 3
	holdRatio  = 2

	// The floor follows the quietest frames: speech has gaps, and noise has none.
	floorRise = 1.007 // a frame, which is 3 dB a second
	floorFall = 0.1   // of the difference, a frame; one lost packet hardly moves it
)

// Config tunes a [Detector]. A field left at zero has its default.
type Config struct {
	Onset    time.Duration // of sound that starts a turn: 100 ms, more than a click
	Hangover time.Duration // of quiet that ends it: 500 ms
	Prefix   time.Duration // kept from before its first sound: 300 ms
	MaxTurn  time.Duration // after which it is ended anyway: 2 minutes
}

// Change is what a frame did to the turn.
type Change int

// The changes that [Detector.Hear] reports.
const (
	None Change = iota
	Started
	Stopped
)

// Detector follows one stream. It is not safe for concurrent use.
type Detector struct {
	format audio.Format
	config Config

	floor    float64
	heard    time.Duration
	speaking bool
	stopped  bool          // by the latest frame
	evidence time.Duration // for a change: of sound between turns, of quiet within one
	sound    []byte        // ends with the latest frame
	samples  []int16
}

// New returns a detector for a new stream.
func New(format audio.Format, config Config) *Detector {
	return &Detector{format: format, floor: lowestFloor, config: Config{
		Onset:    cmp.Or(config.Onset, 100*time.Millisecond),
		Hangover: cmp.Or(config.Hangover, 500*time.Millisecond),
		Prefix:   cmp.Or(config.Prefix, 300*time.Millisecond),
		MaxTurn:  cmp.Or(config.MaxTurn, 2*time.Minute),
	}}
}

// Hear takes the next frame, and does not keep the slice.
func (d *Detector) Hear(frame []byte) Change {
	if d.stopped {
		d.sound, d.stopped = nil, false // the finished turn is the caller's to keep
	}
	d.heard += audio.FrameDuration
	d.sound = append(d.sound, frame...)
	level := d.level(frame)
	defer d.adapt(level)
	if d.speaking {
		return d.awaitEnd(level)
	}
	return d.awaitStart(level)
}

// Speaking reports whether a turn has started and not stopped.
func (d *Detector) Speaking() bool { return d.speaking }

// Pausing reports whether a turn has started and its latest frame was quiet.
func (d *Detector) Pausing() bool { return d.speaking && d.evidence > 0 }

// Stop ends the turn without waiting for the rest of its quiet.
func (d *Detector) Stop() { d.speaking, d.stopped, d.evidence = false, true, 0 }

// Heard is the length of the stream so far. On [Stopped] it is the turn's end.
func (d *Detector) Heard() time.Duration { return d.heard }

// Turn returns where the turn starts in the stream, prefix included, and its
// sound from there to the latest frame. It serves from [Started] to [Stopped].
// The sound is never written to again.
func (d *Detector) Turn() (start time.Duration, sound []byte) {
	return d.heard - d.format.Duration(len(d.sound)), d.sound[:len(d.sound):len(d.sound)]
}

func (d *Detector) awaitStart(level float64) Change {
	// A dip between syllables sets the count back, but not to nothing.
	if level > startRatio*d.floor {
		d.evidence += audio.FrameDuration
	} else {
		d.evidence = max(0, d.evidence-audio.FrameDuration)
	}
	if excess := len(d.sound) - d.format.Size(d.config.Prefix+d.config.Onset); excess > 0 {
		d.sound = d.sound[:copy(d.sound, d.sound[excess:])]
	}
	if d.evidence < d.config.Onset {
		return None
	}
	d.speaking, d.evidence = true, 0
	return Started
}

func (d *Detector) awaitEnd(level float64) Change {
	if d.evidence += audio.FrameDuration; level > holdRatio*d.floor {
		d.evidence = 0
	}
	if d.evidence < d.config.Hangover && d.format.Duration(len(d.sound)) < d.config.MaxTurn {
		return None
	}
	d.Stop()
	return Stopped
}

func (d *Detector) adapt(level float64) {
	if level < d.floor {
		d.floor = max(lowestFloor, d.floor-floorFall*(d.floor-level))
	} else {
		d.floor = min(highestFloor, d.floor*floorRise)
	}
}

// level leaves out the constant offset that some microphones add.
func (d *Detector) level(frame []byte) float64 {
	d.samples = d.format.Decode(d.samples[:0], frame)
	var sum, squares int64
	for _, s := range d.samples {
		sum += int64(s)
		squares += int64(s) * int64(s)
	}
	n := int64(max(1, len(d.samples)))
	return math.Sqrt(float64(squares*n-sum*sum)) / float64(n)
}
