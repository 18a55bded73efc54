// Package apology is what a caller hears when no model answers.
package apology

import (
	"bytes"
	_ "embed"
	"sync"

	"github.com/callengine/callengine/audio"
)

// Text is what [Audio] says.
const Text = "Sorry, we can't take your call right now. Please try again later."

// The recording is made by internal/sim/example/render.py, and credited beside it.
//
//go:embed apology.wav
var recording []byte

// converted holds a clip for each format, since an outage asks for the apology
// on every call at once.
var converted sync.Map

// Audio returns the apology, in whole frames. The caller owns the slice.
func Audio(f audio.Format) []byte {
	clip, _ := converted.LoadOrStore(f, sync.OnceValue(func() []byte {
		sound, err := audio.ReadWAV(bytes.NewReader(recording), f)
		if err != nil {
			panic("the built-in apology is damaged: " + err.Error())
		}
		return sound[:len(sound)-len(sound)%f.FrameSize()]
	}))
	return bytes.Clone(clip.(func() []byte)())
}
