package silero

import "math"

const (
	// block is how many outputs are summed at once. They fill half of the vector registers.
	block = 64
	// taps is how many steps of time a convolution sees.
	taps = 3
)

// layer is a matrix and a bias. Its outputs are a multiple of block.
type layer struct {
	inputs  int
	weights [][block]float32 // for each block of outputs, a row for each input
	bias    []float32
}

func newLayer(inputs int, bias []float32, weight func(out, in int) float32) layer {
	l := layer{inputs: inputs, bias: bias, weights: make([][block]float32, len(bias)/block*inputs)}
	for out := range bias {
		for in := range inputs {
			l.weights[out/block*inputs+in][out%block] = weight(out, in)
		}
	}
	return l
}

// apply sets out from the inputs that begin at first. All others count as zero.
func (l *layer) apply(out, in []float32, first int) {
	copy(out, l.bias)
	for b := range len(l.bias) / block {
		accumulate((*[block]float32)(out[b*block:]), l.weights[b*l.inputs+first:][:len(in)], in)
	}
}

// accumulatePlain adds each row, times its input, to sums. Nearly all of the network's
// time goes here. A rectifier leaves most inputs zero, and their rows are never read.
func accumulatePlain(sums *[block]float32, rows [][block]float32, in []float32) {
	for i, x := range in {
		if x == 0 {
			continue
		}
		row := &rows[i]
		for j := 0; j < block; j += 4 {
			sums[j] += x * row[j]
			sums[j+1] += x * row[j+1]
			sums[j+2] += x * row[j+2]
			sums[j+3] += x * row[j+3]
		}
	}
}

// convolution runs a layer along time, padded with a step of zeros at each end, and rectifies it.
type convolution struct {
	layer
	channels, stride int
}

func newConvolution(channels, stride int, weights, bias []float32) convolution {
	return convolution{channels: channels, stride: stride, layer: newLayer(taps*channels, bias, func(out, in int) float32 {
		return weights[(out*channels+in%channels)*taps+in/channels]
	})}
}

// run returns the part of out that it filled. Both hold all channels of one step, then of the next.
func (c *convolution) run(out, in []float32) []float32 {
	filled := 0
	for centre := 0; centre < len(in); centre += c.stride * c.channels {
		from, to := max(centre-c.channels, 0), min(centre+2*c.channels, len(in))
		c.apply(out[filled:], in[from:to], from-(centre-c.channels))
		filled += len(c.bias)
	}
	out = out[:filled]
	for i, x := range out {
		out[i] = rectify(x)
	}
	return out
}

// rectify is max(x, 0), which would spend most of its time on the case of NaN.
func rectify(x float32) float32 {
	bits := math.Float32bits(x)
	return math.Float32frombits(bits &^ uint32(int32(bits)>>31))
}

// The table of tanh has tanhSteps entries to a unit, from -tanhReach to tanhReach.
// Between them a straight line is right to 2e-6, at a fifth of math.Tanh's cost.
const tanhSteps, tanhReach = 256, 9

var tanhTable = func() (table [2*tanhReach*tanhSteps + 2]float32) {
	for i := range table {
		table[i] = float32(math.Tanh(float64(i)/tanhSteps - tanhReach))
	}
	return table
}()

func tanh(x float32) float32 {
	if !(x > -tanhReach) {
		return -1
	}
	if x > tanhReach {
		return 1
	}
	place := float64(x)*tanhSteps + tanhReach*tanhSteps
	i := int(place)
	return tanhTable[i] + (tanhTable[i+1]-tanhTable[i])*float32(place-float64(i))
}

func sigmoid(x float32) float32 { return 0.5 + 0.5*tanh(0.5*x) }
