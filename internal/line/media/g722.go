package media

import (
	"math"
	"slices"

	"github.com/callengine/callengine/audio"
)

// This is ITU-T G.722 at 64 kbit/s. Each byte holds two samples at 16 kHz, which are
// split into two bands: 6 bits for the lower, and 2 for the upper. The tables and
// the rounding are the standard's, since both ends must adapt in step to the bit.
var (
	// g722Taps are the even taps of the filter that splits the bands. Backwards they are the odd ones.
	g722Taps = [12]int32{3, -11, 12, 32, -210, 951, 3876, -805, 362, -156, 53, -11}

	// lowBounds part the 30 sizes of a difference, in 4096ths of the step. lowLevels stand for them, in 32768ths.
	lowBounds = [29]int32{
		35, 72, 110, 150, 190, 233, 276, 323, 370, 422, 473, 530, 587, 650, 714,
		786, 858, 940, 1023, 1121, 1219, 1339, 1458, 1612, 1765, 1980, 2195, 2557, 2919,
	}
	lowLevels = [30]int32{
		136, 432, 728, 1040, 1360, 1688, 2032, 2400, 2776, 3168, 3576, 4008, 4464, 4944, 5456,
		6000, 6576, 7192, 7856, 8576, 9360, 10232, 11192, 12280, 13512, 14984, 16704, 19008, 21904, 24808,
	}

	// The lower band adapts to the first 4 bits of its code, and the upper band to both of its own.
	lowBand = bandRules{
		levels:  []int32{0, -20456, -12896, -8968, -6288, -4240, -2584, -1200, 20456, 12896, 8968, 6288, 4240, 2584, 1200, 0},
		growth:  []int32{-60, 3042, 1198, 538, 334, 172, 58, -30, 3042, 1198, 538, 334, 172, 58, -30, -60},
		ceiling: 18432, shift: 8,
	}
	highBand = bandRules{levels: []int32{-7408, -1616, 7408, 1616}, growth: []int32{798, -214, 798, -214}, ceiling: 22528, shift: 10}

	// octave has the powers of two between 2048 and 4096.
	octave = func() (powers [32]int32) {
		for i := range powers {
			powers[i] = int32(math.Round(2048 * math.Exp2(float64(i)/32)))
		}
		return powers
	}()
)

const highBound = 564 // as lowBounds

type bandRules struct {
	levels, growth []int32 // by code: the difference, and what it adds to the scale
	ceiling, shift int32   // of the scale
}

// band predicts one band's next sample, and how far off that may be.
type band struct {
	*bandRules
	scale    int32 // the logarithm of the step
	estimate int32
	byZeros  int32 // the part of the estimate that comes from past differences

	// The histories have the latest first.
	poles, samples, partials [2]int32
	zeros, differences       [6]int32
}

func (b *band) step() int32 { return octave[b.scale>>6&31] << (b.scale >> 11) >> b.shift << 2 }

func (b *band) difference(level int32) int32 { return b.step() * level >> 15 }

// adapt takes a code in, and returns the sample that it stands for.
func (b *band) adapt(code byte) (sample int32) {
	difference := b.difference(b.levels[code])
	sample, partial := saturate(b.estimate+difference), saturate(b.byZeros+difference)
	b.scale = min(max(b.scale*127>>7+b.growth[code], 0), b.ceiling)

	last, beforeLast := agreement(partial, b.partials[0]), agreement(partial, b.partials[1])
	pull := min(-last*saturate(4*b.poles[0]), math.MaxInt16)
	b.poles[1] = within(pull>>7+128*beforeLast+b.poles[1]*127>>7, 12288)
	b.poles[0] = within(192*last+b.poles[0]*255>>8, 15360-b.poles[1])
	for i, old := range b.differences {
		if b.zeros[i] = b.zeros[i] * 255 >> 8; difference != 0 {
			b.zeros[i] = saturate(b.zeros[i] + 128*agreement(difference, old))
		}
	}

	copy(b.differences[1:], b.differences[:])
	b.differences[0], b.samples, b.partials = difference, [2]int32{sample, b.samples[0]}, [2]int32{partial, b.partials[0]}
	b.byZeros = predict(b.zeros[:], b.differences[:])
	b.estimate = saturate(b.byZeros + predict(b.poles[:], b.samples[:]))
	return sample
}

func predict(weights, history []int32) (sum int32) {
	for i, weight := range weights {
		sum += weight * saturate(2*history[i]) >> 15
	}
	return saturate(sum)
}

// agreement is 1 if two values have the same sign, and otherwise -1.
func agreement(a, b int32) int32 { return (a^b)>>31 | 1 }

func within(value, limit int32) int32 { return min(max(value, -limit), limit) }
func saturate(value int32) int32      { return min(max(value, math.MinInt16), math.MaxInt16) }

// g722State is what the encoder and the decoder have alike.
type g722State struct {
	low, high band
	delayed   [24]int32
	samples   []int16
}

func newG722State() g722State {
	return g722State{low: band{bandRules: &lowBand}, high: band{bandRules: &highBand}}
}

// filter takes two values, and gives the sums of the two halves of the filter.
func (s *g722State) filter(first, second int32) (ofFirsts, ofSeconds int32) {
	copy(s.delayed[:], s.delayed[2:])
	s.delayed[22], s.delayed[23] = first, second
	for i, tap := range g722Taps {
		ofFirsts += tap * s.delayed[2*i]
		ofSeconds += tap * s.delayed[23-2*i]
	}
	return ofFirsts, ofSeconds
}

type g722Encoder struct {
	g722State
	payload []byte
}

func (e *g722Encoder) encode(frame []byte) []byte {
	if frame == nil {
		frame = silentPCM24[:audio.PCM16.FrameSize()]
	}
	e.samples, e.payload = audio.PCM16.Decode(e.samples[:0], frame), e.payload[:0]
	for i := 1; i < len(e.samples); i += 2 {
		a, b := e.filter(int32(e.samples[i-1]), int32(e.samples[i]))
		low, high := e.lowCode((b+a)>>14), e.highCode((b-a)>>14)
		e.low.adapt(low >> 2)
		e.high.adapt(high)
		e.payload = append(e.payload, high<<6|low)
	}
	return e.payload
}

func (e *g722Encoder) lowCode(sample int32) byte {
	miss, step, size := saturate(sample-e.low.estimate), e.low.step(), byte(0)
	for int(size) < len(lowBounds) && max(miss, ^miss) >= lowBounds[size]*step>>12 {
		size++
	}
	switch {
	case miss >= 0:
		return 61 - size
	case size < 2:
		return 63 - size
	}
	return 33 - size
}

func (e *g722Encoder) highCode(sample int32) (code byte) {
	miss := saturate(sample - e.high.estimate)
	if miss >= 0 {
		code = 2
	}
	if max(miss, ^miss) < highBound*e.high.step()>>12 {
		code++
	}
	return code
}

// lowLevel undoes lowCode.
func lowLevel(code byte) int32 {
	switch {
	case code >= 62:
		return -lowLevels[63-code]
	case code >= 32:
		return lowLevels[61-code]
	case code >= 4:
		return -lowLevels[33-code]
	}
	return -lowLevels[0] // never sent
}

// g722Decoder conceals a loss as G.711's does.
type g722Decoder struct {
	g722State
	*pitchConcealer
	sound []byte
}

func (d *g722Decoder) Decode(dst, payload []byte) []byte {
	const limit = 1 << 14
	d.samples = slices.Grow(d.samples[:0], 2*len(payload))
	for _, codes := range payload {
		low := min(max(d.low.estimate+d.low.difference(lowLevel(codes&63)), -limit), limit-1)
		high := min(max(d.high.adapt(codes>>6), -limit), limit-1)
		d.low.adapt(codes & 63 >> 2)
		a, b := d.filter(low+high, low-high)
		d.samples = append(d.samples, int16(saturate(b>>11)), int16(saturate(a>>11)))
	}
	d.sound = audio.PCM16.Encode(d.sound[:0], d.samples)
	return d.pitchConcealer.Decode(dst, d.sound)
}
