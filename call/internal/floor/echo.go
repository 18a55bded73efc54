package floor

import (
	"math"
	"math/bits"
	"math/cmplx"
	"sync"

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

type spectrum [bins]float32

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
	made         [2 * remembered]int      // the hop that each is of, plus one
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
		played := e.playedAt(d)
		e.both[d], e.theirs[d] = fade*e.both[d]+dot(heard, played), fade*e.theirs[d]+dot(played, played)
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
		for bin, size := range e.playedAt(d) {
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
func (e *echo) playedAt(delay int) *spectrum {
	end := 2*e.count - delay
	if end <= 0 {
		return &spectrum{}
	}
	slot := end % len(e.spectra)
	if e.made[slot] != end+1 {
		var sound [3 * frameSamples]float32
		last := (end - 1) / 2
		for i := range 3 {
			if frame := last - 2 + i; frame >= 0 {
				narrow(sound[i*frameSamples:][:frameSamples], e.format.Decode(nil, e.sent[frame%remembered]))
			}
		}
		e.spectra[slot], e.made[slot] = spectrumOf((*[window]float32)(sound[len(sound)-window-end%2*hop:])), end+1
	}
	return &e.spectra[slot]
}

// narrow brings a frame down to 8 kHz. Both sides are averaged alike, so that is filter enough.
func narrow(into []float32, samples []int16) {
	step := len(samples) / frameSamples
	share := 1 / float32(max(step, 1))
	for i := range into {
		sum := 0
		for _, s := range samples[i*step:][:step] {
			sum += int(s)
		}
		into[i] = float32(sum) * share
	}
}

func dot(a, b *spectrum) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

var unitRoots = sync.OnceValue(func() (roots *[window]complex64) {
	roots = new([window]complex64)
	for i := range roots {
		roots[i] = complex64(cmplx.Rect(1, -2*math.Pi*float64(i)/window))
	}
	return roots
})

// spectrumOf is the magnitudes of a Hann window's Fourier transform.
func spectrumOf(sound *[window]float32) (s spectrum) {
	roots := unitRoots()
	var x [window]complex64
	for i, sample := range sound {
		x[bits.Reverse8(uint8(i))] = complex(sample*(1-real(roots[i])), 0)
	}
	for half := 1; half < window; half *= 2 {
		for start := 0; start < window; start += 2 * half {
			for i := range half {
				a, b := x[start+i], x[start+half+i]*roots[i*window/(2*half)]
				x[start+i], x[start+half+i] = a+b, a-b
			}
		}
	}
	for bin := range s {
		c := x[firstBin+bin]
		s[bin] = float32(math.Sqrt(float64(real(c)*real(c) + imag(c)*imag(c))))
	}
	return s
}
