package stored_test

import (
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sound/stored"
)

func TestEachPhraseIsAFewSecondsOfSpeechInEveryFormat(t *testing.T) {
	for _, phrase := range []*stored.Phrase{stored.Apology, stored.Briefing} {
		for _, f := range []audio.Format{audio.PCM24, audio.PCM16, audio.PCMU, audio.PCMA} {
			f.Silence(phrase.Audio(f)) // must not reach the next caller
			clip, loud := phrase.Audio(f), 0
			for frame := range slices.Chunk(clip, f.FrameSize()) {
				if f.Loud(frame) {
					loud += len(frame)
				}
			}
			if length := f.Duration(len(clip)); len(clip)%f.FrameSize() != 0 || length < 2*time.Second || length > 6*time.Second || loud < len(clip)/2 {
				t.Errorf("%v: %v long, %v of it loud", f, length, f.Duration(loud))
			}
		}
	}
}
