package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/internal/sound/silero"
	"github.com/callengine/callengine/internal/sound/stored"
)

// hearing is what a detector made of a recording, as an outgoing call would use it. Times are in ms.
type hearing struct {
	first, last Verdict // the first that is reported, and the one that is acted on
	firstAt     int     // from the first word
	recordingAt int     // from picking up
}

func listen(sound []byte, model *silero.Model) (h hearing) {
	d := New(floor.NewHearing(audio.PCMU, model))
	for frame := range slices.Chunk(sound[:len(sound)/160*160], 160) {
		d.Hear(frame)
		d.Played(nil)
		if h.last = d.Verdict; h.first == Silent && d.Verdict > Speaking {
			h.first, h.firstAt = d.Verdict, (d.now-d.first)*ms
		}
		if d.Recording() {
			h.recordingAt = d.now * ms
		}
		if d.Recording() || d.Verdict == Person || d.Verdict == Silent && !d.Undecided() {
			break
		}
	}
	return h
}

// tones are over a little noise. With no pitch they are quiet.
func tones(milliseconds int, pitches ...float64) []byte {
	samples, random := make([]int16, 8*milliseconds), rand.New(rand.NewPCG(1, 2))
	for i := range samples {
		samples[i] = int16(20 * random.NormFloat64())
		for _, pitch := range pitches {
			samples[i] += int16(3000 * math.Sin(2*math.Pi*pitch*float64(i)/8000))
		}
	}
	return audio.PCMU.Encode(nil, samples)
}

func speech(milliseconds int) (sound []byte) {
	for frame := range slices.Chunk(bytes.Repeat(stored.Apology.Audio(audio.PCMU), 4), 160) {
		if audio.PCMU.Loud(frame) {
			sound = append(sound, frame...)
		}
	}
	return sound[:audio.PCMU.Size(time.Duration(milliseconds)*time.Millisecond)]
}

func TestPatterns(t *testing.T) {
	for name, test := range map[string]struct {
		sound       [][]byte
		want        Verdict
		recordingAt int
	}{
		"a click":                   {[][]byte{speech(40)}, Silent, 0},
		"hello":                     {[][]byte{speech(500)}, Person, 0},
		"an answer at length":       {[][]byte{speech(2000), tones(500), speech(2000)}, Person, 0},
		"hello and a key":           {[][]byte{speech(500), tones(200), tones(300, 697, 1209)}, Person, 0},
		"a tone and hello":          {[][]byte{tones(300, 1000), tones(200), speech(500)}, Person, 0},
		"a switchboard that rings":  {[][]byte{tones(400, 425), tones(200), tones(400, 425)}, Person, 0},
		"a greeting with no beep":   {[][]byte{speech(6000)}, Machine, 9500},
		"a short one with a beep":   {[][]byte{speech(1500), tones(600), tones(150, 1000)}, Machine, 3050},
		"a low beep":                {[][]byte{speech(6000), tones(2000), tones(1500, 440)}, Machine, 10300},
		"a chime within a greeting": {[][]byte{speech(3000), tones(200, 880), speech(3000), tones(400, 1400)}, Machine, 7400},
	} {
		h := listen(slices.Concat(tones(500), slices.Concat(test.sound...), tones(4000)), nil)
		if h.last != test.want || max(h.recordingAt-test.recordingAt, test.recordingAt-h.recordingAt) > 100 {
			t.Errorf("%s: %+v, want the verdict %d and the message at %d ms", name, h, test.want, test.recordingAt)
		}
	}
}

// TestRecordedAnswers gives the figures of docs/outgoing.md.
func TestRecordedAnswers(t *testing.T) {
	folder := os.Getenv("CALLENGINE_ANSWERS")
	voice, err := silero.Load(os.Getenv("CALLENGINE_VOICE_MODEL"))
	if folder == "" || err != nil {
		t.Skip("CALLENGINE_ANSWERS and CALLENGINE_VOICE_MODEL must name the recordings and the model")
	}
	var answers []struct {
		File, By, Kind string
		BeepEnd        int `json:"beep_end_ms"`
	}
	index, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	if err = cmp.Or(err, json.Unmarshal(index, &answers)); err != nil {
		t.Fatal(err)
	}
	for name, model := range map[string]*silero.Model{"voice": voice, "loudness": nil} {
		groups := map[string]*tally{}
		for _, a := range answers {
			file, unread := os.ReadFile(filepath.Join(folder, a.File))
			sound, err := audio.ReadWAV(bytes.NewReader(file), audio.PCMU)
			if err = cmp.Or(unread, err); err != nil {
				t.Fatal(err)
			}
			h := listen(sound, model)
			if (h.last == Machine) != (a.By == "machine") || a.BeepEnd > 0 && !h.follows(a.BeepEnd) {
				t.Logf("%s: %s: %+v", name, a.File, h)
			}
			for _, group := range []string{a.By, a.By + ", " + a.Kind} {
				groups[group] = cmp.Or(groups[group], &tally{})
				groups[group].add(h, a.BeepEnd)
			}
		}
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			t.Logf("%s: %s: %v", name, group, groups[group])
		}
		if people := groups["person"]; model != nil && people.machines*40 > people.all { // by loudness, noise is speech
			t.Errorf("%s: %d of %d people were taken for machines", name, people.machines, people.all)
		}
	}
}

func (h hearing) follows(beepEnd int) bool {
	return h.recordingAt >= beepEnd && h.recordingAt < beepEnd+500
}

type tally struct {
	all, machines, atFirst, unknown, beeps, followed int
	delays                                           []int
}

func (t *tally) add(h hearing, beepEnd int) {
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	t.all++
	count(&t.machines, h.last == Machine)
	count(&t.atFirst, h.first >= LikelyMachine)
	count(&t.unknown, h.last == Silent)
	count(&t.beeps, beepEnd > 0)
	count(&t.followed, beepEnd > 0 && h.follows(beepEnd))
	if h.first != Silent {
		t.delays = append(t.delays, h.firstAt)
	}
}

func (t *tally) String() string {
	delays := slices.Sorted(slices.Values(t.delays))
	if len(delays) == 0 {
		return "none was heard"
	}
	return fmt.Sprintf("of %d, %d taken for machines (%d at first), %d unknown; first verdict after a median %d ms, at most %d; %d of %d beeps followed",
		t.all, t.machines, t.atFirst, t.unknown, delays[len(delays)/2], delays[len(delays)-1], t.followed, t.beeps)
}
