package floor

import (
	"math"

	"github.com/callengine/callengine/audio"
)

// The Go echo cancellers that we found wrap C libraries, and cancelling is more than
// is needed: only whether a frame is echo. So spectra are compared, which survives
// a codec and a loudspeaker as waveforms do not.

const (
	// Sound is compared at 8 kHz, in windows of 32 ms. What was played has one every 10 ms.
	frameSamples = 160
	window       = 256
	hop          = frameSamples / 2
	firstBin     = 6 // 190 Hz
	bins         = 108
	// delays covers 500 ms of echo, and the buffers on both ways.
	delays = 72
	// remembered is that in frames, with a window to spare.
	remembered = delays/2 + 4

	// loudestEcho is 10 dB down, with room for error.
	loudestEcho = 0.5
	// alike is the correlation at which sound is taken for echo. Less does at a known delay.
	alike, alikeAtKnownDelay = 0.85, 0.7
	// likenessFade makes the comparison one of about the last 100 ms.
	likenessFade = 0.8
	// proof is how many frames must agree on a delay for it to be known.
	proof = 8
	// Sound at a known delay is the caller's if this share of it is above twice the echo.
	callersShare = 0.25
)

// echo knows the agent's own voice when it comes back. On a line where nobody
// speaks over the agent it only keeps what was played.
type echo struct {
	format audio.Format
	sent   [remembered][]byte // a ring; empty for silence
	count  int                // frames played
	silent int                // of them, since the last sound
	heard  [window]float32
	*likeness

	delay, agreed int     // of the latest frames that were alike, in hops
	gain          float32 // at that delay, once it is known
}

// likeness compares what was heard lately with what was played, at each delay.
type likeness struct {
	spectra      [2 * remembered]spectrum // a ring, by hop
	powers       [2 * remembered]float32
	made         [2 * remembered]int // the hop that each is of, plus one
	decoded      []int16
	both, theirs [delays]float32
	own          float32
	at           int // the frame of the last comparison
}

func (e *echo) played(frame []byte) {
	slot := &e.sent[e.count%remembered]
	*slot = append((*slot)[:0], frame...)
	if e.count, e.silent = e.count+1, e.silent+1; frame != nil {
		e.silent = 0
	}
}

// explains takes each frame of the caller's line. For one that seems to be speech,
// it reports whether that is only echo.
func (e *echo) explains(samples []int16, speech bool) bool {
	if e.silent >= remembered || e.silent == e.count {
		e.likeness = nil
		return false
	}
	copy(e.heard[:], e.heard[frameSamples:])
	narrow(e.heard[window-frameSamples:], samples)
	if !speech {
		return false
	}
	if e.likeness == nil {
		e.likeness = &likeness{}
	}
	heard := spectrumOf(&e.heard)
	delay, correlation, gain := e.compare(&heard)
	known := e.agreed >= proof
	near := max(delay-e.delay, e.delay-delay) <= 2
	if gain <= loudestEcho && (correlation >= alike || known && near && correlation >= alikeAtKnownDelay) {
		switch {
		case near && correlation >= alike:
			e.delay, e.agreed, e.gain = delay, min(e.agreed+1, 3*proof), gain
		case !near && known:
			e.agreed--
		case !near:
			e.delay, e.agreed = delay, 1
		}
		if !known || !near {
			return true
		}
	}
	return known && e.shareAboveEcho(&heard) < callersShare
}

// compare finds the delay at which the latest sound is most like what was played.
func (e *echo) compare(heard *spectrum) (delay int, correlation, gain float32) {
	fade := float32(math.Pow(likenessFade, float64(e.count-e.at)))
	e.at, e.own = e.count, fade*e.own+dot(heard, heard)
	for d := range delays {
		e.both[d], e.theirs[d] = fade*e.both[d], fade*e.theirs[d]
		if played, power := e.playedAt(d); power > 0 {
			e.both[d], e.theirs[d] = e.both[d]+dot(heard, played), e.theirs[d]+power
		}
		if power := e.theirs[d]; power > 0 {
			if c := e.both[d] / float32(math.Sqrt(float64(e.own)*float64(power))); c > correlation {
				delay, correlation, gain = d, c, e.both[d]/power
			}
		}
	}
	return delay, correlation, gain
}

// shareAboveEcho is how much of a sound's power the known echo cannot account for.
// A room draws sound out, so earlier windows count too.
func (e *echo) shareAboveEcho(heard *spectrum) float32 {
	var most spectrum
	for d := max(e.delay-2, 0); d < min(e.delay+6, delays); d++ {
		played, _ := e.playedAt(d)
		for bin, size := range played {
			most[bin] = max(most[bin], size)
		}
	}
	var above spectrum
	for bin, size := range heard {
		above[bin] = max(size-2*e.gain*most[bin], 0)
	}
	return dot(&above, &above) / max(dot(heard, heard), 1)
}

// playedAt is the spectrum of the window that ended so many hops before the end of the last frame played.
func (e *echo) playedAt(delay int) (_ *spectrum, power float32) {
	end := 2*e.count - delay
	if end <= 0 {
		return &silentSpectrum, 0
	}
	slot := end % len(e.spectra)
	played := &e.spectra[slot]
	if e.made[slot] != end+1 {
		var sound [3 * frameSamples]float32
		last, audible := (end-1)/2, false
		for i := range 3 {
			if frame := last - 2 + i; frame >= 0 && len(e.sent[frame%remembered]) > 0 {
				e.decoded, audible = e.format.Decode(e.decoded[:0], e.sent[frame%remembered]), true
				narrow(sound[i*frameSamples:][:frameSamples], e.decoded)
			}
		}
		if *played = silentSpectrum; audible {
			*played = spectrumOf((*[window]float32)(sound[len(sound)-window-end%2*hop:]))
		}
		e.powers[slot], e.made[slot] = dot(played, played), end+1
	}
	return played, e.powers[slot]
}
