package example

import (
	"slices"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

// Options are those of a scripted server that plays the example.
func Options(profile scripted.Profile) scripted.Options {
	return scripted.Options{Script: Script, Transcribe: Transcribe, Profile: profile}
}

// Script moves on a step for each turn of the caller's, whatever was said. It
// keeps no state: the step follows from what the session holds.
func Script(c scripted.Context) scripted.Reply {
	v := visits()[visitOf(c)]
	if c.Last().Kind == scripted.ToolResult && v.Stuck.Clip != "" {
		return scripted.Do(v.Stuck.part())
	}
	turns := v.turnsTaken(c)
	if turns == 0 {
		return scripted.Do(v.Opening.part())
	}
	t := v.Turns[min(turns, len(v.Turns))-1]
	if t.Tool == "" {
		return scripted.Do(t.Answer.part())
	}
	return scripted.Do(t.Answer.part(), scripted.Call(t.Tool, t.Arguments))
}

// Transcribe takes any speech for the line that is due.
func Transcribe(c scripted.Context, _ []byte) string {
	if c.Continues { // the turn's first part had the whole line
		return ""
	}
	i := visitOf(c)
	if c.Seeded && i > 0 { // the request that brought the caller here
		asked := visits()[i-1].Turns
		return asked[len(asked)-1].Caller.Text
	}
	v := visits()[i]
	return v.Turns[min(v.turnsTaken(c), len(v.Turns)-1)].Caller.Text
}

// visitOf knows an agent by its voice, and its return by the previous agent,
// whom its instructions name in quotes.
func visitOf(c scripted.Context) int {
	for i, v := range slices.Backward(visits()) {
		if v.Voice == c.Voice && (v.After == "" || strings.Contains(c.Instructions, `"`+v.After+`"`)) {
			return i
		}
	}
	return 0
}

// turnsTaken counts the caller's turns in this visit, leaving out those that
// crossed from another agent. A session that replaces a lost one finds its
// place by the visit's own words in its history.
func (v visit) turnsTaken(c scripted.Context) int {
	turns, begun := 0, false
	for _, item := range c.Items {
		step, own := v.stepOf(item)
		begun = begun || own || !item.FromClient
		switch {
		case own:
			turns = max(turns, step)
		case begun && item.Kind == scripted.User && !item.Continues:
			turns++
		}
	}
	// A turn that is typed before the agent has said a word looks like history,
	// but an opening would have come with a cue.
	couldHaveTyped := v.Opening == visits()[0].Opening || c.Replies > 0
	if !begun && !c.Cued && couldHaveTyped && c.Last().Kind == scripted.User {
		return 1
	}
	return turns
}

// stepOf finds the latest of the visit's lines in an item, which may be a
// whole history in one. The opening is step 0.
func (v visit) stepOf(item scripted.Item) (step int, found bool) {
	for i, t := range slices.Backward(v.Turns) {
		if strings.Contains(item.Text, t.Answer.Text) {
			return i + 1, true
		}
	}
	return 0, strings.Contains(item.Text, v.Opening.Text)
}

func (s speech) part() scripted.Part {
	return scripted.Part{Text: s.Text, Audio: func(f audio.Format) []byte { return clip(s.Clip, f) }}
}
