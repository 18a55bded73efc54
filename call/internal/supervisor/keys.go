package supervisor

import (
	"math"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/machine"
)

const (
	// A key's two tones have pairShare of a frame's power between them, and the softer has softerShare.
	pairShare, softerShare = 0.85, 0.08
	// detuning is how far either side of a key's pitch its tone is also looked for, as a share.
	detuning = 0.012
)

// keyFilter takes the tones of keys out of the caller's sound. The keypad silences only
// what follows a key's signal, but a tone may come before that, outlast it, or have none.
type keyFilter struct {
	held, passed []byte // a frame waits for the next, since it may end in the start of a tone
	silenced     int    // how many more frames are not passed on
	samples      []int16
}

// pass takes a frame, and returns the one before it, which is valid until the next call. Nil is silence.
func (f *keyFilter) pass(format audio.Format, frame []byte) []byte {
	f.held, f.passed = append(f.passed[:0], frame...), f.held
	if f.samples = format.Decode(f.samples[:0], frame); isKey(f.samples, float64(format.Rate())) {
		f.silenced = 3 // this frame, and the one on either side
	}
	if f.silenced > 0 {
		f.silenced--
		return nil
	}
	if len(f.passed) == 0 {
		return nil
	}
	return f.passed
}

func isKey(samples []int16, rate float64) bool {
	var power float64
	for _, s := range samples {
		power += float64(s) * float64(s)
	}
	if power == 0 {
		return false
	}
	share := func(pitches [4]float64) (most float64) {
		for _, pitch := range pitches {
			for _, off := range [...]float64{1 - detuning, 1, 1 + detuning} {
				most = max(most, machine.Goertzel(samples, 2*math.Pi*pitch*off/rate))
			}
		}
		return most / (power * float64(len(samples)) / 2)
	}
	column := share(line.KeyColumns)
	if column < softerShare {
		return false
	}
	row := share(line.KeyRows)
	return row >= softerShare && row+column >= pairShare
}
