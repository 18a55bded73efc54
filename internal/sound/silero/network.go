package silero

import "math"

// Sizes of the 8 kHz network. The first five are in samples.
const (
	chunk   = 256 // heard at a time: 32 ms
	overlap = 32  // of the chunk before, heard again
	mirror  = 32  // of the chunk's end, reflected after it
	span    = 128 // of one spectrum
	hop     = 64  // from one spectrum to the next
	bins    = span/2 + 1
	spectra = (overlap+chunk+mirror-span)/hop + 1
	width   = 128 // of the LSTM
)

// window is a chunk of sound from -1 to 1, after its overlap.
type window [overlap + chunk]float32

// gates is what moves the LSTM: its input, forget, cell and output gates, before they are squashed.
type gates [4 * width]float32

// state is what the LSTM remembers.
type state struct{ output, cell [width]float32 }

// encode works out all that depends on one window alone.
func (m *Model) encode(heard *gates, w *window) {
	var padded [len(w) + mirror]float32
	copy(padded[:], w[:])
	for i := range mirror {
		padded[len(w)+i] = w[len(w)-2-i]
	}

	var a, b [spectra * width]float32
	for t := range spectra {
		m.spectrum.apply(b[:span], padded[t*hop:][:span], 0)
		for bin := range bins {
			power := b[bin] * b[bin]
			if bin > 0 && bin < bins-1 {
				power += b[bins-1+bin] * b[bins-1+bin]
			}
			a[t*bins+bin] = float32(math.Sqrt(float64(power)))
		}
	}

	features := m.encoder[0].run(b[:], a[:spectra*bins])
	features = m.encoder[1].run(a[:], features)
	features = m.encoder[2].run(b[:], features)
	features = m.encoder[3].run(a[:], features)
	m.input.apply(heard[:], features, 0)
}

// step moves the LSTM on by one window, and returns the probability of speech.
func (m *Model) step(s *state, heard *gates) float32 {
	var recalled gates
	m.memory.apply(recalled[:], s.output[:], 0)
	for i := range recalled {
		recalled[i] += heard[i]
	}
	verdict := m.leaning
	for i := range width {
		s.cell[i] = sigmoid(recalled[width+i])*s.cell[i] + sigmoid(recalled[i])*tanh(recalled[2*width+i])
		s.output[i] = sigmoid(recalled[3*width+i]) * tanh(s.cell[i])
		verdict += m.verdict[i] * rectify(s.output[i])
	}
	return sigmoid(verdict)
}
