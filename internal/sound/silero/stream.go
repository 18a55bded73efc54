package silero

import (
	"bytes"

	"github.com/callengine/callengine/audio"
)

// Stream listens to one caller. It is not safe for concurrent use.
type Stream struct {
	model *Model
	line  narrower
	scale float32 // from a sample to the network's input

	filling, last window
	filled        int
	heard         gates // from last
	state         state
	probability   float32
}

// Stream returns a listener for a new call.
func (m *Model) Stream(format audio.Format) *Stream {
	s := &Stream{model: m, line: newNarrower(format), filled: overlap}
	s.SetGain(1)
	m.encode(&s.heard, &s.last)
	return s
}

// Forget starts the network afresh, as at the start of a call.
func (s *Stream) Forget() { s.state, s.probability = state{}, 0 }

// SetGain sets the factor by which later frames are amplified. It starts at 1. Nothing clips.
func (s *Stream) SetGain(gain float32) { s.scale = gain / (1 << 15) }

// Hear takes the call's next frame, and returns the latest probability of
// speech. The network gives one every 32 ms, so three frames in eight repeat
// the one before. Hear allocates nothing.
func (s *Stream) Hear(frame []byte) float32 {
	for _, sample := range s.line.samples(frame) {
		s.filling[s.filled] = float32(sample) * s.scale
		if s.filled++; s.filled == len(s.filling) {
			s.judge()
			s.filled = copy(s.filling[:], s.filling[chunk:])
		}
	}
	return s.probability
}

func (s *Stream) judge() {
	// In digital silence each window is like the last, and only the LSTM moves.
	if s.filling != s.last {
		s.last = s.filling
		s.model.encode(&s.heard, &s.last)
	}
	s.probability = s.model.step(&s.state, &s.heard)
}

// narrower turns a line's frames into samples at 8 kHz. The file's 16 kHz network is
// nearly twice the work, and on wideband speech the two agree on 98.6% of chunks.
type narrower struct {
	format    audio.Format
	converter *audio.Converter // nil if the line is at 8 kHz
	silence   []byte
	silent    int // frames in a row
	narrow    []byte
	decoded   []int16
}

func newNarrower(format audio.Format) narrower {
	n := narrower{format: format, silence: make([]byte, format.FrameSize())}
	format.Silence(n.silence)
	if format.Rate() != audio.PCMU.Rate() {
		n.format, n.converter = audio.PCMU, audio.NewConverter(format, audio.PCMU)
	}
	n.samples(n.silence) // grows the buffers
	return n
}

// samples returns a slice that is good until the next call.
func (n *narrower) samples(frame []byte) []int16 {
	if !bytes.Equal(frame, n.silence) {
		n.silent = 0
	} else if n.silent++; n.silent > 2 { // the first still rang in the converter's filter
		return n.decoded
	}
	if n.converter != nil {
		n.narrow = n.converter.Convert(n.narrow[:0], frame)
		frame = n.narrow
	}
	n.decoded = n.format.Decode(n.decoded[:0], frame)
	return n.decoded
}
