package supervisor

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/line"
)

// filtered is what passes of 200 ms that have two tones for 45 ms, across the edges of frames.
func filtered(format audio.Format, low, high, highGain float64) (in, out []byte) {
	rate := format.Rate()
	samples := make([]int16, rate/5)
	for i := range rate * 45 / 1000 {
		at := 2 * math.Pi * float64(i) / float64(rate)
		samples[rate*53/1000+i] = int16(3000 * (math.Sin(low*at) + highGain*math.Sin(high*at)))
	}
	var filter keyFilter
	in = format.Encode(nil, samples)
	for frame := range slices.Chunk(in, format.FrameSize()) {
		out = append(out, filter.pass(format, frame)...)
	}
	return in, out
}

func TestNoPartOfAKeyPasses(t *testing.T) {
	for _, format := range []audio.Format{audio.PCMU, audio.PCM24} {
		for key := range 16 {
			// Phones may be 1.5% out of tune, and their high tone 8 dB softer or 4 dB louder.
			for _, tuning := range []float64{0.985, 1, 1.015} {
				for _, gain := range []float64{0.4, 1, 1.6} {
					_, out := filtered(format, tuning*line.KeyRows[key/4], tuning*line.KeyColumns[key%4], gain)
					if slices.ContainsFunc(format.Decode(nil, out), func(s int16) bool { return s != 0 }) {
						t.Errorf("%v: key %d passed, at %v of its pitch and a gain of %v", format, key, tuning, gain)
					}
				}
			}
		}
	}
}

func TestOtherSoundsPassWhole(t *testing.T) {
	for _, pair := range [][2]float64{{697, 0}, {1209, 0}, {440, 480}, {697, 1000}} {
		if in, out := filtered(audio.PCMU, pair[0], pair[1], 1); !bytes.Equal(out, in[:len(in)-audio.PCMU.FrameSize()]) {
			t.Errorf("%v Hz did not pass as it came", pair)
		}
	}
}
