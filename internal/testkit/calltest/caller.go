package calltest

import (
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

// Transcribe gives the words of the caller's sound. Those of an utterance with a
// frame missing or doubled come as "<garbled …>".
func (r *Rig) Transcribe(c scripted.Context, sound []byte) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var words []string
	for found := stamps(c.Input, sound); len(found) > 0; {
		id := found[0].utterance
		u, n, whole := r.utterances[id], 0, true
		for ; n < len(found) && found[n].utterance == id; n++ {
			whole = whole && int(found[n].frame) == n
		}
		if found = found[n:]; whole && n == u.frames {
			words = append(words, u.text)
		} else {
			words = append(words, "<garbled "+u.text+">")
		}
	}
	if words != nil {
		return strings.TrimSpace(strings.Join(words, " "))
	}
	// Resampling wipes the stamps, but not the tones. It may blur a frame at each end.
	lengths := map[int]time.Duration{}
	runs := tone.Runs(c.Input, sound)
	for _, run := range runs {
		lengths[run.ID] += run.Length
	}
	for _, run := range runs {
		for id, u := range slices.Backward(r.utterances) {
			if length, first := lengths[run.ID]; first && run.ID == callerTone(id) {
				if delete(lengths, run.ID); (length - time.Duration(u.frames)*audio.FrameDuration).Abs() > 2*audio.FrameDuration {
					u.text = "<garbled " + u.text + ">"
				}
				words = append(words, u.text)
			}
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func callerTone(utterance int) int { return tone.FirstFree + utterance%(tone.Max-tone.FirstFree) }

// Speak has the caller start to say something, and returns at once.
func (r *Rig) Speak(text string, length time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, format := len(r.utterances), r.config.Format
	sound := tone.Make(format, callerTone(id), length)
	u := utterance{text: text, frames: len(sound) / format.FrameSize()}
	for i := range u.frames {
		stamp{uint16(id), uint16(i)}.write(sound[i*format.FrameSize():])
	}
	r.utterances = append(r.utterances, u)
	r.Line.Play(sound)
}

// Pause has the caller leave a gap before what they say next.
func (r *Rig) Pause(length time.Duration) {
	quiet := make([]byte, r.config.Format.Size(length))
	r.config.Format.Silence(quiet)
	r.Line.Play(quiet)
}

// Said is when the line has carried the caller's latest utterance of that text, so far.
func (r *Rig) Said(text string) Sound {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Line.mu.Lock()
	defer r.Line.mu.Unlock()
	for id, u := range slices.Backward(r.utterances) {
		if u.text == text {
			return r.Line.said[id]
		}
	}
	return Sound{}
}
