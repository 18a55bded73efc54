package line

import (
	"math"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
)

// Music is a sound that plays round and round.
type Music struct {
	sound     []byte // audio.PCM24
	at        int
	converter *audio.Converter
}

// HoldMusic takes a team's file, or else makes a ringing tone.
func HoldMusic(sound []byte, format audio.Format) Music { return newMusic(sound, ringingTone, format) }

// WorkingSound takes a team's file, or else makes soft notes.
func WorkingSound(sound []byte, format audio.Format) Music { return newMusic(sound, softNotes, format) }

func newMusic(sound []byte, builtIn func() []byte, format audio.Format) Music {
	if len(sound) < audio.PCM24.FrameSize() {
		sound = builtIn()
	}
	return Music{sound: sound, converter: audio.NewConverter(audio.PCM24, format)}
}

// Next fills a frame.
func (m *Music) Next(frame []byte) []byte {
	size := audio.PCM24.FrameSize()
	if m.at+size > len(m.sound) {
		m.at = 0
	}
	m.at += size
	return m.converter.Convert(frame[:0], m.sound[m.at-size:m.at])
}

// ringingTone is a second of a soft 425 Hz, as much of the world's phones ring, and two of quiet.
var ringingTone = sync.OnceValue(func() []byte {
	const pitch, level = 425, 3000
	rate := audio.PCM24.Rate()
	samples := make([]int16, 3*rate)
	fade := float64(rate) * (10 * time.Millisecond).Seconds()
	for i := range rate {
		envelope := min(float64(i)/fade, float64(rate-i)/fade, 1)
		samples[i] = int16(level * envelope * math.Sin(2*math.Pi*pitch*float64(i)/float64(rate)))
	}
	return audio.PCM24.Encode(nil, samples)
})

// softNotes are two, at about -28 dBFS, that come every second and a half.
var softNotes = sync.OnceValue(func() []byte {
	const level, length = 2400, 0.35 // seconds
	rate := float64(audio.PCM24.Rate())
	samples := make([]int16, int(1.5*rate))
	for note, pitch := range []float64{330, 392} {
		for i := range int(length * rate) {
			t := float64(i) / rate
			samples[int(float64(note)*length*rate)+i] = int16(level * math.Sqrt(math.Sin(math.Pi*t/length)) * math.Sin(2*math.Pi*pitch*t))
		}
	}
	return audio.PCM24.Encode(nil, samples)
})
