package audio

import (
	"math"
	"slices"
)

const (
	// lobes is the filter's reach to each side, in samples of the lower rate.
	lobes = 16
	// passband is the share of the lower rate's bandwidth that is kept.
	passband = 0.95
	// kaiserBeta puts aliases about 70 dB down.
	kaiserBeta = 7
	// maxPhases bounds the table for rates with no small common ratio, which
	// take the phase just before the exact one.
	maxPhases = 1024
	// blockSize is how many samples are converted at a time, so that scratch
	// space does not grow with the chunk.
	blockSize = 480
)

// filter is a windowed-sinc polyphase filter that gives up samples for every
// down that it takes. It is immutable.
type filter struct {
	up, down     int
	phases, taps int
	weights      []float32 // taps for each phase, oldest sample first
}

func newFilter(from, to int) *filter {
	common := gcd(from, to)
	f := &filter{up: to / common, down: from / common}
	f.phases = min(f.up, maxPhases)
	scale := min(1, float64(to)/float64(from))
	reach := 2 * int(math.Ceil(lobes/scale/2)) // even, so that taps come in fours
	f.taps = 2 * reach
	f.weights = make([]float32, f.phases*f.taps)
	for phase := range f.phases {
		row := f.weights[phase*f.taps:][:f.taps]
		var gain float32
		for i := range row {
			t := float64(i-reach+1) - float64(phase)/float64(f.phases)
			row[i] = float32(sinc(t*scale*passband) * kaiser(t/float64(reach)))
			gain += row[i]
		}
		for i := range row {
			row[i] /= gain
		}
	}
	return f
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

// kaiser is the Kaiser window for x from -1 to 1, not normalised.
func kaiser(x float64) float64 {
	quarter := kaiserBeta * kaiserBeta * (1 - x*x) / 4
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-8; k++ {
		term *= quarter / (k * k)
		sum += term
	}
	return sum
}

// resampler runs a stream through a filter. With no filter it copies.
type resampler struct {
	filter   *filter
	window   []float32 // input that later output still depends on
	position int       // of the next output in window, in 1/up of a sample
}

// newStreamResampler answers all input at once, half a filter late.
func newStreamResampler(f *filter) resampler {
	return resampler{filter: f, window: make([]float32, f.taps-1, f.taps+blockSize)}
}

// newClipResampler adds no delay, and so holds back an end for flush.
func newClipResampler(from, to int) resampler {
	if from == to {
		return resampler{}
	}
	f := newFilter(from, to)
	return resampler{filter: f, window: make([]float32, f.taps/2-1)}
}

// resample appends to dst the output that samples complete.
func (r *resampler) resample(dst, samples []int16) []int16 {
	f := r.filter
	if f == nil {
		return append(dst, samples...)
	}
	window := r.window
	for _, s := range samples {
		window = append(window, float32(s))
	}
	r.window = window
	// Dividing the position anew for each sample would cost more than the filter.
	start, part := r.position/f.up, r.position%f.up
	stride, rest := f.down/f.up, f.down%f.up
	for ; start+f.taps <= len(r.window); r.position += f.down {
		phase := part
		if f.phases < f.up {
			phase = part * f.phases / f.up
		}
		sum := dot(f.weights[phase*f.taps:][:f.taps], r.window[start:][:f.taps])
		dst = append(dst, toSample(float64(sum)))
		if start, part = start+stride, part+rest; part >= f.up {
			start, part = start+1, part-f.up
		}
	}
	used := r.position / f.up
	r.window = slices.Delete(r.window, 0, used)
	r.position -= used * f.up
	return dst
}

// flush appends the end of a clip to dst.
func (r *resampler) flush(dst []int16) []int16 {
	if r.filter == nil {
		return dst
	}
	return r.resample(dst, make([]int16, r.filter.taps/2))
}

// toSample rounds, and clips to a range that can be negated.
func toSample(v float64) int16 {
	switch {
	case v > math.MaxInt16:
		return math.MaxInt16
	case v < -math.MaxInt16:
		return -math.MaxInt16
	case math.IsNaN(v):
		return 0
	}
	return int16(math.RoundToEven(v))
}
