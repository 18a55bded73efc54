// Package silero tells speech from other sound with the Silero VAD network, release 6.3.
//
// The network is small enough to be written out here, so it needs no runtime
// and no cgo. Its weights come from its makers' silero_vad.onnx, which is
// MIT-licensed: github.com/snakers4/silero-vad.
package silero

import (
	"fmt"
	"io"
	"os"
)

// MaxFileSize is several times the size of the makers' file, in bytes.
const MaxFileSize = 16 << 20

// Model is the network's weights. All calls share one.
type Model struct {
	spectrum layer
	encoder  [4]convolution
	input    layer // the LSTM's gates, from the encoder
	memory   layer // the LSTM's gates, from its last output
	verdict  []float32
	leaning  float32 // the verdict's bias
}

// Load reads the makers' silero_vad.onnx.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	model, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// Parse is [Load] for a file that is in memory.
func Parse(data []byte) (*Model, error) {
	model, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("not the silero_vad.onnx of Silero VAD 6.3: %w", err)
	}
	return model, nil
}

func parse(data []byte) (*Model, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)
	}
	file, err := readWeights(data)
	if err != nil {
		return nil, fmt.Errorf("it is cut short, or is not an ONNX file (%w)", err)
	}
	m := &Model{}

	basis := file.take("stft.forward_basis_buffer", 2*bins, 1, span)
	// The sines of the first and the last bin are zero. Without them the rest fill whole blocks.
	m.spectrum = newLayer(span, make([]float32, span), func(out, in int) float32 {
		if out >= bins {
			out++
		}
		return basis[out*span+in]
	})

	channels := bins
	for i, shape := range [...]struct{ outputs, stride int }{{128, 1}, {64, 2}, {64, 2}, {width, 1}} {
		name := fmt.Sprintf("encoder.%d.reparam_conv.", i)
		m.encoder[i] = newConvolution(channels, shape.stride, file.take(name+"weight", shape.outputs, channels, taps), file.take(name+"bias", shape.outputs))
		channels = shape.outputs
	}

	gates := func(kind string) layer {
		weights := file.take("decoder.rnn.weight_"+kind, 4*width, width)
		return newLayer(width, file.take("decoder.rnn.bias_"+kind, 4*width), func(out, in int) float32 { return weights[out*width+in] })
	}
	m.input, m.memory = gates("ih"), gates("hh")
	m.verdict = file.take("decoder.decoder.2.weight", 1, width, 1)
	m.leaning = file.take("decoder.decoder.2.bias", 1)[0]
	return m, file.fault
}
