package machine

import (
	"math"

	"github.com/callengine/callengine/audio"
)

const (
	// A beep is one steady pitch, in hertz, for some frames, and then no speech.
	lowestBeep, highestBeep   = 380, 2600
	shortestBeep, longestBeep = 100 / ms, 3000 / ms
	afterBeep                 = 300 / ms
	// steadiness is how far its pitch may move, as a share. A voice's always moves further.
	steadiness = 0.01
	// purity is the share of a frame's power that must be at that pitch. A key has two.
	purity = 0.9
	// softestBeep is an RMS level: about -50 dBFS.
	softestBeep = 100
)

// beep listens for the tone that ends a greeting.
type beep struct {
	heard bool

	format  audio.Format
	samples []int16
	pitch   float64 // of the tone that is sounding, or 0
	length  int
	follows bool    // it began after speech
	ringing float64 // the pitch of a tone that came before any, as a switchboard's ringing does
	wait    int     // frames until a tone that has ended counts
}

// sounding reports whether what may be a beep is going on, or has just ended.
func (b *beep) sounding() bool { return b.wait > 0 || b.counts() }

func (b *beep) counts() bool {
	return b.follows && b.length >= shortestBeep && b.length <= longestBeep && !near(b.pitch, b.ringing)
}

func near(a, b float64) bool { return math.Abs(a-b) <= steadiness*b }

func (b *beep) hear(frame []byte, afterSpeech, speech bool) {
	b.samples = b.format.Decode(b.samples[:0], frame)
	pitch := pitchOf(b.samples, float64(b.format.Rate()))
	if b.pitch > 0 && near(pitch, b.pitch) {
		b.length++
		return
	}
	if b.counts() {
		b.wait = afterBeep
	} else if !b.follows && b.length >= shortestBeep {
		b.ringing = b.pitch
	}
	b.pitch, b.length, b.follows = pitch, 1, afterSpeech
	switch {
	case b.wait == 0:
	case speech && b.wait < afterBeep/2: // past the tone's own tail, so the greeting goes on
		b.wait = 0
	default:
		b.wait--
		b.heard = b.heard || b.wait == 0
	}
}

// pitchOf is that of a frame which holds a single tone, or else 0.
func pitchOf(samples []int16, rate float64) float64 {
	// In a tone of w radians a sample, each sample's neighbours add up to 2 cos(w) times itself.
	var power, neighbours float64
	for i := 1; i < len(samples)-1; i++ {
		s := float64(samples[i])
		power += s * s
		neighbours += s * (float64(samples[i-1]) + float64(samples[i+1]))
	}
	if power < softestBeep*softestBeep*float64(len(samples)) {
		return 0
	}
	rough := math.Acos(max(min(neighbours/power/2, 1), -1)) * rate / (2 * math.Pi)
	if rough < lowestBeep || rough > highestBeep {
		return 0
	}
	// Noise pulls that estimate, so the strongest pitch near it is looked for.
	const reach, step = 100, 4
	best, most := 0.0, purity*power*float64(len(samples))/2
	for pitch := rough - reach; pitch <= rough+reach; pitch += step {
		if strength := Goertzel(samples, 2*math.Pi*pitch/rate); strength > most {
			best, most = pitch, strength
		}
	}
	return best
}

// Goertzel is the squared size of the samples' spectrum at w radians a sample.
func Goertzel(samples []int16, w float64) float64 {
	twice := 2 * math.Cos(w)
	var a, b float64
	for _, s := range samples {
		a, b = float64(s)+twice*a-b, a
	}
	return a*a + b*b - twice*a*b
}
