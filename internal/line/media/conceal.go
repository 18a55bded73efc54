package media

import (
	"math"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
)

// The figures of G.711's Appendix I, in samples at 8 kHz. The only implementations found
// are in C, in spandsp and pjmedia: zaf/g711 has none, and gopus's is for Opus alone.
const (
	shortestPitch = 40  // 200 Hz
	longestPitch  = 120 // 66 Hz
	matchLength   = 160 // compared to find the pitch
	maxPeriods    = 3   // repeated; one more for each stage
	stage         = 80  // 10 ms
	silentAfter   = 6 * stage
	rejoinGrowth  = 32 // of the blend after a loss, for each stage past the first
	historyLength = maxPeriods*longestPitch + longestPitch/4
)

// pitchConcealer passes G.711 or PCM through, and conceals a loss by repeating the last
// periods of the voice as they fade. The appendix delays all sound by 3.75 ms to
// smooth the start of a loss. This does not, and eases out the step there instead.
type pitchConcealer struct {
	format  audio.Format
	scale   int    // samples for each at 8 kHz
	width   int    // bytes a sample
	history []byte // the last historyLength that were played

	// These describe the loss in progress.
	before []int16
	pitch  int
	madeUp int // samples so far; 0 if there is no loss
}

func newPitchConcealer(format audio.Format) *pitchConcealer {
	d := &pitchConcealer{format: format, scale: format.Rate() / 8000, width: format.Size(time.Second) / format.Rate()}
	d.history = make([]byte, historyLength*d.scale*d.width)
	format.Silence(d.history)
	return d
}

func (d *pitchConcealer) Decode(dst, payload []byte) []byte {
	start := len(dst)
	dst = append(dst, payload...)
	if d.madeUp > 0 {
		var buffer [2 * stage]int16
		stage := stage * d.scale
		length := min(d.pitch/4+(d.madeUp-1)/stage*rejoinGrowth*d.scale, stage, len(payload)/d.width)
		samples := d.format.Decode(buffer[:0], payload[:length*d.width])
		for i, sample := range samples {
			samples[i] = clip(blend(d.sample(d.madeUp+i), float32(sample), i, length))
		}
		d.format.Encode(dst[:start], samples) // over the payload's own
		d.madeUp = 0
	}
	d.remember(dst[start:])
	return dst
}

func (d *pitchConcealer) conceal(dst []byte, size int, _ []byte) []byte {
	if d.madeUp == 0 {
		d.before = d.format.Decode(d.before[:0], d.history)
		d.pitch = findPitch(d.before, d.scale)
	}
	start := len(dst)
	dst = appendSilence(dst, d.format, size)
	for i := range min(size/d.width, silentAfter*d.scale-d.madeUp) {
		d.format.Encode(dst[:start+i*d.width], []int16{clip(d.sample(d.madeUp + i))})
	}
	d.madeUp += size / d.width
	d.remember(dst[start:])
	return dst
}

func (d *pitchConcealer) remember(played []byte) {
	played = played[max(len(played)-len(d.history), 0):]
	copy(d.history[copy(d.history, d.history[len(played):]):], played)
}

// sample makes up the one at n samples into the loss.
func (d *pitchConcealer) sample(n int) float32 {
	stage, silentAfter := stage*d.scale, silentAfter*d.scale
	periods, overlap := min(n/stage+1, maxPeriods), d.pitch/4
	value := d.loop(periods, n)
	if into := n - (periods-1)*stage; into < overlap {
		last := len(d.before) - 1
		from := value + float32(d.before[last]) - float32(d.before[last-d.pitch])
		if periods > 1 {
			from = d.loop(periods-1, n)
		}
		value = blend(from, value, into, overlap)
	}
	return value * min(max(float32(silentAfter-n)/float32(silentAfter-stage), 0), 1)
}

// loop repeats the last periods. Their end is blended into what led up to their start.
func (d *pitchConcealer) loop(periods, n int) float32 {
	length, overlap := periods*d.pitch, d.pitch/4
	at := len(d.before) - length + n%length
	if into := at - (len(d.before) - overlap); into >= 0 {
		return blend(float32(d.before[at]), float32(d.before[at-length]), into, overlap)
	}
	return float32(d.before[at])
}

// findPitch is the lag at which the end of a sound is most like itself.
func findPitch(sound []int16, scale int) (pitch int) {
	matchLength := matchLength * scale
	end, best := sound[len(sound)-matchLength:], math.Inf(-1)
	for lag := shortestPitch * scale; lag <= longestPitch*scale; lag++ {
		var likeness, energy int64
		for i, sample := range sound[len(sound)-matchLength-lag:][:matchLength] {
			likeness += int64(sample) * int64(end[i])
			energy += int64(sample) * int64(sample)
		}
		if score := float64(likeness) / math.Sqrt(float64(energy+1)); score > best {
			best, pitch = score, lag
		}
	}
	return pitch
}

// blend is step i of a straight fade from one sound to another.
func blend(from, to float32, i, steps int) float32 {
	return from + (to-from)*float32(i+1)/float32(steps)
}

func clip(sample float32) int16 { return int16(min(max(sample, -math.MaxInt16), math.MaxInt16)) }

func appendSilence(dst []byte, format audio.Format, size int) []byte {
	dst = slices.Grow(dst, size)[:len(dst)+size]
	format.Silence(dst[len(dst)-size:])
	return dst
}
