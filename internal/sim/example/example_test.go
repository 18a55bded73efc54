package example

import (
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

func TestEveryClipIsTrimmedSpeechAndIsUsed(t *testing.T) {
	const f = audio.PCM24
	used := map[string]bool{}
	for _, v := range visits() {
		said := []speech{v.Opening, v.Stuck}
		for _, turn := range v.Turns {
			said = append(said, turn.Caller, turn.Answer)
		}
		for _, s := range slices.DeleteFunc(said, func(s speech) bool { return s == speech{} }) {
			used[s.Clip] = true
			sound := clip(s.Clip, f)
			var loud []bool
			var quiet, longest time.Duration
			for frame := range slices.Chunk(sound, f.FrameSize()) {
				if loud = append(loud, f.Loud(frame)); f.Loud(frame) {
					quiet = 0
				} else {
					quiet += audio.FrameDuration
				}
				longest = max(longest, quiet)
			}
			if len(sound)%f.FrameSize() != 0 || !slices.Contains(loud[:6], true) || quiet > 200*time.Millisecond {
				t.Errorf("%s: %d bytes, first loud frame %d, %v of silence at the end", s.Clip, len(sound), slices.Index(loud, true), quiet)
			}
			if longest > 400*time.Millisecond {
				t.Errorf("%s: a pause of %v could be taken for the end of a turn", s.Clip, longest)
			}
			if pace := f.Duration(len(sound)) / time.Duration(len(s.Text)); pace < 35*time.Millisecond || pace > 100*time.Millisecond {
				t.Errorf("%s: %v a letter; was it rendered from other words?", s.Clip, pace)
			}
		}
	}
	if files, _ := fs.Glob(clipFiles, "clips/*"); len(files) != len(used) {
		t.Errorf("%d files for %d clips", len(files), len(used))
	}
}

func TestScriptFindsItsPlace(t *testing.T) {
	desk, billing, again, deliveries := visits()[0], visits()[1], visits()[2], visits()[3]
	var (
		spoken  = scripted.Item{Kind: scripted.User, Text: "anything"}
		written = scripted.Item{Kind: scripted.User, Text: "anything", FromClient: true} // typed, or history
		cutOff  = scripted.Item{Kind: scripted.Assistant, Truncated: true}
		refusal = scripted.Item{Kind: scripted.ToolResult, FromClient: true}
	)
	seeded := func(text string) scripted.Item {
		return scripted.Item{Kind: scripted.Assistant, Text: text, FromClient: true}
	}
	packed := scripted.Item{Kind: scripted.User, Text: billing.Opening.Text + "\n" + billing.Turns[0].Answer.Text, FromClient: true}
	type items = []scripted.Item
	for name, c := range map[string]struct {
		visit   visit
		items   items
		cued    bool
		replies int
		want    speech
	}{
		"greeting":                       {desk, nil, true, 0, desk.Opening},
		"speech before the greeting":     {desk, items{spoken}, false, 0, desk.Turns[0].Answer},
		"typing before the greeting":     {desk, items{written}, false, 0, desk.Turns[0].Answer},
		"a handoff cut off by barge-in":  {desk, items{cutOff, spoken, cutOff, spoken}, false, 2, desk.Turns[0].Answer},
		"a handoff that failed":          {desk, items{cutOff, spoken, refusal}, false, 2, desk.Stuck},
		"history is not a turn":          {billing, items{written, seeded(desk.Turns[0].Answer.Text)}, true, 0, billing.Opening},
		"nor is it without a cue":        {billing, items{written}, false, 0, billing.Opening},
		"barge-in on the opening":        {billing, items{written, cutOff, spoken}, false, 1, billing.Turns[0].Answer},
		"typing over an unsaid opening":  {billing, items{written, written}, false, 1, billing.Turns[0].Answer},
		"a new session for a lost one":   {billing, items{written, seeded(billing.Opening.Text), written}, true, 0, billing.Turns[0].Answer},
		"the same with a packed history": {billing, items{packed, spoken}, false, 0, billing.Turns[1].Answer},
		"the return":                     {again, items{written, written}, true, 0, again.Opening},
		"talk after the end":             {deliveries, items{cutOff, spoken, cutOff, written, cutOff, spoken}, false, 3, deliveries.Turns[0].Answer},
	} {
		config := scripted.Config{Voice: c.visit.Voice, Instructions: `"` + c.visit.After + `"`}
		reply := Script(scripted.Context{Config: config, Items: c.items, Cued: c.cued, Replies: c.replies})
		if got := reply.Parts[0].Text; got != c.want.Text {
			t.Errorf("%s: said %q, want %q", name, got, c.want.Text)
		}
	}
}

func TestRequestThatCrossesAsAudioKeepsItsWords(t *testing.T) {
	c := scripted.Context{Config: scripted.Config{Voice: "cedar"}, Seeded: true}
	if got, want := Transcribe(c, nil), Lines()[0].Text; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
