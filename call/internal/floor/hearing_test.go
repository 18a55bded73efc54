package floor

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/callengine/callengine/audio"
)

// A signal gives a sample for a time in seconds. Its RMS is about 1 while it sounds.
type signal func(at float64) float64

// syllables is a voice of a pitch that wanders, three to a second.
func syllables(pitch float64) signal {
	return func(at float64) (sum float64) {
		phase := 2 * math.Pi * pitch * (at + 0.02*math.Sin(pitch/20*at))
		for harmonic := 2.0; harmonic <= 7; harmonic++ {
			sum += math.Sin(harmonic * phase)
		}
		return sum * 0.7 * max(math.Sin(6*math.Pi*at), 0)
	}
}

func decibels(below float64) float64 { return 32768 * math.Pow(10, below/20) }

// speechIn counts the frames that are taken for speech in each second of three.
func speechIn(format audio.Format, heard, played signal) (counts [3]int) {
	h, size := NewHearing(format, nil), format.Rate()*ms/1000
	frame := func(s signal, number int) []byte {
		samples := make([]int16, size)
		for i := range samples {
			samples[i] = int16(s(float64(number*size+i) / float64(format.Rate())))
		}
		return format.Encode(nil, samples)
	}
	for number := range 3000 / ms {
		if h.Hear(frame(heard, number), played == nil) == Speech {
			counts[number*ms/1000]++
		}
		if played != nil {
			h.Played(frame(played, number))
		}
	}
	return counts
}

// inLastSecond is a caller who speaks only then.
func inLastSecond(level float64) signal {
	voice := syllables(210)
	return func(at float64) float64 { return decibels(level) * voice(at) * math.Floor(at/2) }
}

func TestLoudnessFindsACallerAboveTheLinesNoise(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for name, test := range map[string]struct{ caller, hiss, offset float64 }{
		"a clean line": {-20, -99, 0}, "a quiet caller": {-42, -99, 0}, "hiss": {-24, -46, 0}, "a microphone's offset": {-24, -99, 900},
	} {
		caller := inLastSecond(test.caller)
		line := func(at float64) float64 { return caller(at) + decibels(test.hiss)*dice.NormFloat64() + test.offset }
		if got := speechIn(audio.PCMU, line, nil); got[1] > 0 || got[2] < 15 {
			t.Errorf("%s: frames of speech in each second: %v", name, got)
		}
	}
}

func TestEchoIsNoSpeechAndTheCallerIsHeardOverIt(t *testing.T) {
	voice, caller := syllables(130), inLastSecond(-20)
	agent := func(at float64) float64 { return decibels(-18) * voice(max(at, 0)) }
	for _, test := range []struct {
		format     audio.Format
		down, late float64
	}{{audio.PCMU, 16, 0.16}, {audio.PCMU, 10, 0.5}, {audio.PCMA, 10, 0.043}, {audio.PCM24, 12, 0.307}} {
		line := func(at float64) float64 { return caller(at) + math.Pow(10, -test.down/20)*agent(at-test.late) }
		if got := speechIn(test.format, line, agent); got[0]+got[1] >= onset || got[2] < 15 {
			t.Errorf("%+v: frames of speech in each second: %v", test, got)
		}
	}
}
