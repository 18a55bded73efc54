// Package stored is what the engine can say when no model answers.
package stored

import (
	"bytes"
	"embed"
	"sync"

	"github.com/callengine/callengine/audio"
)

// The recordings are made by internal/sim/example/render.py, and credited beside it.
//
//go:embed *.wav
var recordings embed.FS

// Phrase is some words and their sound.
type Phrase struct {
	Text string
	file string
	// A clip for each format, since an outage asks for it on every call at once.
	converted sync.Map
}

var (
	// Apology is for the caller.
	Apology = &Phrase{file: "apology.wav", Text: "Sorry, we can't take your call right now. Please try again later."}
	// Briefing is for the person of a warm transfer.
	Briefing = &Phrase{file: "briefing.wav", Text: "Hello. I have a caller for you, and am putting them through now."}
)

// Audio returns the sound, in whole frames. The caller owns the slice.
func (p *Phrase) Audio(f audio.Format) []byte {
	clip, _ := p.converted.LoadOrStore(f, sync.OnceValue(func() []byte {
		file, _ := recordings.ReadFile(p.file)
		sound, err := audio.ReadWAV(bytes.NewReader(file), f)
		if err != nil {
			panic("the built-in " + p.file + " is damaged: " + err.Error())
		}
		return sound[:len(sound)-len(sound)%f.FrameSize()]
	}))
	return bytes.Clone(clip.(func() []byte)())
}
