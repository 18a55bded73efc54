// Package tone gives each speaker in a test or benchmark a pitch of their own,
// so that any one frame shows who spoke.
package tone

import (
	"hash/crc32"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
)

// Tones have the ids 1 to Max.
const (
	Unknown   = -1 // sound that is no single tone
	Silence   = 0
	FirstFree = 15 // no voice has this id or a higher one
	Max       = 28
)

const amplitude = 8000 // about -15 dBFS

// hertz keeps every tone inside the telephone band, with whole cycles in a
// frame, so that copies of one frame join without a click.
func hertz(id int) float64 { return float64(300 + 100*id) }

var voices = []string{"alloy", "ash", "ballad", "coral", "echo", "sage", "shimmer", "verse", "marin", "cedar"}

// ForVoice is the id of a voice's tone. OpenAI's ten voices each have their
// own; all other names share four.
func ForVoice(name string) int {
	if i := slices.Index(voices, name); i >= 0 {
		return i + 1
	}
	return len(voices) + 1 + int(crc32.ChecksumIEEE([]byte(name))%uint32(FirstFree-1-len(voices)))
}

var frames = sync.OnceValue(func() map[audio.Format][][]byte {
	all := map[audio.Format][][]byte{}
	for _, f := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA} {
		samples := make([]int16, f.Rate()/int(time.Second/audio.FrameDuration))
		all[f] = [][]byte{Silence: f.Encode(nil, samples)}
		for id := 1; id <= Max; id++ {
			for i := range samples {
				samples[i] = int16(amplitude * math.Sin(2*math.Pi*hertz(id)*float64(i)/float64(f.Rate())))
			}
			all[f] = append(all[f], f.Encode(nil, samples))
		}
	}
	return all
})

// Frame is one frame of a tone or of Silence. It is shared: do not write to it.
func Frame(f audio.Format, id int) []byte { return slices.Clip(frames()[f][id]) }

// Make returns d of a tone or of Silence.
func Make(f audio.Format, id int, d time.Duration) []byte {
	size, frame := f.Size(d), Frame(f, id)
	return slices.Repeat(frame, (size+len(frame)-1)/len(frame))[:size]
}

// Identify names the tone that fills more than half of a frame. Otherwise it
// returns Silence or Unknown.
func Identify(f audio.Format, frame []byte) int {
	if !f.Loud(frame) {
		return Silence
	}
	var buffer [480]int16
	samples := f.Decode(buffer[:0], frame)
	energy, crossings := 0.0, 0
	for i, s := range samples {
		energy += float64(s) * float64(s)
		if i > 0 && (s < 0) != (samples[i-1] < 0) {
			crossings++
		}
	}
	fills := func(id int) bool { return energyAt(samples, hertz(id)/float64(f.Rate())) > 0.55*energy }

	// Zero crossings name a clean tone at once; noise needs the search.
	pitch := float64(crossings*f.Rate()) / float64(2*len(samples))
	if guess := int(math.Round((pitch - hertz(0)) / (hertz(1) - hertz(0)))); guess >= 1 && guess <= Max && fills(guess) {
		return guess
	}
	for id := 1; id <= Max; id++ {
		if fills(id) {
			return id
		}
	}
	return Unknown
}

// energyAt is Goertzel's measure of one frequency, given in cycles per sample.
func energyAt(samples []int16, frequency float64) float64 {
	k := 2 * math.Cos(2*math.Pi*frequency)
	var a, b float64
	for _, s := range samples {
		a, b = float64(s)+k*a-b, a
	}
	return 2 * (a*a + b*b - k*a*b) / float64(len(samples))
}

// Run is a stretch of frames that hold the same thing.
type Run struct {
	ID            int
	Start, Length time.Duration
}

// Runs identifies every whole frame of data, silent ones included.
func Runs(f audio.Format, data []byte) []Run {
	var runs []Run
	for at, size := 0, f.FrameSize(); at+size <= len(data); at += size {
		id := Identify(f, data[at:at+size])
		if len(runs) == 0 || runs[len(runs)-1].ID != id {
			runs = append(runs, Run{ID: id, Start: f.Duration(at)})
		}
		runs[len(runs)-1].Length += audio.FrameDuration
	}
	return runs
}
