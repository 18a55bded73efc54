package bench

import (
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sim/tone"
)

// A voice detector takes no tone for speech, so its callers say a recorded
// phrase. Their request is in pips, each too short to break the phrase and higher
// than a vowel. The last words are left as they were recorded.
const (
	phraseLength = 1600 * time.Millisecond
	pipLength    = 3 * frame // at least two are whole, wherever the frames fall
	pipEvery     = 10 * frame
	firstPipTone = firstWantsTone - base
)

// phrases holds the phrase in each format that has been asked for.
var phrases sync.Map

// phrase ends with the last frame of a word. It is shared: do not write to it.
func phrase(f audio.Format) []byte {
	if known, ok := phrases.Load(f); ok {
		return known.([]byte)
	}
	said := example.Lines()[0].Audio(f)
	for !f.Loud(said[len(said)-f.FrameSize():]) {
		said = said[:len(said)-f.FrameSize()]
	}
	said = said[len(said)-f.Size(phraseLength):]
	phrases.Store(f, said)
	return said
}

func (r request) inSpeech(f audio.Format) []byte {
	pips := []int{firstWantsTone + r.wants}
	for i, rest := 0, r.caller; i < digits; i, rest = i+1, rest/base {
		pips = append(pips, firstPipTone+rest%base)
	}
	said := slices.Clone(phrase(f))
	for i, id := range pips {
		copy(said[f.Size(time.Duration(i+1)*pipEvery):], tone.Make(f, id, pipLength))
	}
	return said
}

// pipsIn leaves out the vowels that pass for a low tone.
func pipsIn(runs []tone.Run) (pips []int) {
	for _, run := range runs {
		if run.ID >= firstPipTone && run.Length > frame {
			pips = append(pips, run.ID)
		}
	}
	return pips
}
