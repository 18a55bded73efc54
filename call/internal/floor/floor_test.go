package floor

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// play runs steps such as "speak 400, quiet 300, words Hello". It returns what the
// floor decided, with times in ms since the caller's latest sound.
func play(scene Scene, steps string) string {
	var f Floor
	var log []string
	var u *Utterance
	var before Utterance
	lastSound := 0
	note := func() {
		if open := f.Open(); open != nil && open != u {
			u, before = open, Utterance{}
		}
		if u == nil {
			return
		}
		for _, change := range []struct {
			happened bool
			name     string
		}{
			{u.Force > before.Force && scene.AgentBusy, []string{Word: "stops", Sentence: "stops a greeting"}[u.Force]},
			{u.Ask && !before.Ask && !u.Over, "ask"},
			{u.Over && !before.Over, []string{Turn: "turn", Backchannel: "backchannel", Noise: "noise"}[u.Kind]},
		} {
			if change.happened {
				log = append(log, fmt.Sprint(change.name, " ", (f.now-lastSound)*ms))
			}
		}
		before = *u
	}
	for step := range strings.SplitSeq(steps, ", ") {
		verb, rest, _ := strings.Cut(step, " ")
		length, _ := strconv.Atoi(rest)
		switch verb {
		case "words":
			f.Words(u, u.Take, rest)
			f.Reconsider(scene)
			note()
		case "keys":
			scene.Keying = rest == "on"
		case "agent":
			scene.AgentSpeaking = rest == "speaks"
		}
		for range length / ms {
			if verb == "speak" {
				lastSound = f.now + 1
			}
			f.Step(map[string]Sound{"speak": Speech, "quiet": Quiet}[verb], scene)
			note()
		}
	}
	return strings.Join(log, ", ")
}

func TestTheFloor(t *testing.T) {
	var (
		busy       = func(s *Scene) { s.AgentBusy = true }
		asked      = func(s *Scene) { s.AgentBusy, s.Asked = true, true }
		dictation  = func(s *Scene) { s.Expects.dictation = true }
		noGuessing = func(s *Scene) { s.Turns.Speculate = false }
		wordsFirst = func(s *Scene) { s.Traits.WordsFirst = true }
		wordless   = func(s *Scene) { s.AgentBusy, s.Traits = true, llm.Traits{} }
		usual      = func(*Scene) {}
	)
	for name, test := range map[string]struct {
		set         func(*Scene)
		steps, want string
	}{
		"a turn":                  {usual, "speak 400, quiet 900", "ask 200, turn 500"},
		"a click":                 {usual, "speak 40, quiet 900", ""},
		"no speculation":          {noGuessing, "speak 400, quiet 900", "turn 500"},
		"a breath":                {usual, "speak 400, quiet 480, speak 400, quiet 900", "ask 200, ask 200, turn 500"},
		"a reply made from words": {wordsFirst, "speak 400, quiet 700, words Billing., quiet 100", "turn 700"},
		"words that never come":   {wordsFirst, "speak 400, quiet 4000", "turn 2680"},
		"an unfinished sentence":  {usual, "speak 400, quiet 300, words I paid and, quiet 3000", "ask 200, turn 2500"},
		"a number in groups":      {dictation, "speak 400, quiet 1200, speak 400, quiet 3000", "turn 2500"},
		"a refusal to give one":   {dictation, "speak 400, quiet 300, words No., quiet 900", "ask 300, turn 500"},
		"keying":                  {usual, "speak 400, keys on, quiet 3000, keys off, quiet 100", "turn 3020"},
		"a cough after a turn":    {noGuessing, "speak 400, quiet 300, words Billing., speak 100, quiet 220, words Billing., quiet 900", "turn 220"},
		"talk without end":        {usual, "speak 55100", "turn 0"},
		"talked over, three times": {
			noGuessing, "speak 400, quiet 900, agent speaks" + strings.Repeat(", speak 400, quiet 1200", 3) + ", agent rests, speak 400, quiet 1200",
			"turn 500, turn 500, turn 800, turn 1100, turn 1100",
		},
		"an interruption well into the answer": {noGuessing, "speak 400, quiet 3000, agent speaks, speak 400, quiet 3000, speak 400, quiet 900", "turn 500, turn 500, turn 500"},

		"okay":                        {busy, "speak 300, quiet 300, words Okay., quiet 900", "backchannel 500"},
		"okay, with late words":       {busy, "speak 300, quiet 1100, words Okay.", "backchannel 1100"},
		"okay, and more":              {busy, "speak 300, quiet 300, words Okay., speak 300, quiet 300, words Okay but no., quiet 300", "stops 0, ask 200, stops a greeting 300, turn 500"},
		"yes to a question":           {asked, "speak 300, quiet 300, words Yes., quiet 300", "stops 0, ask 200, turn 500"},
		"stop":                        {busy, "speak 300, quiet 300, words Stop., quiet 300", "stops 300, ask 300, turn 500"},
		"a cough":                     {busy, "speak 200, quiet 300, words [cough], quiet 900", "noise 500"},
		"a long sentence":             {busy, "speak 1300, quiet 600", "stops 0, stops a greeting 0, ask 200, turn 500"},
		"a word that gets no text":    {busy, "speak 400, quiet 3000", "stops 2680, turn 2680"},
		"short, with no words to ask": {wordless, "speak 400, quiet 900", "noise 500"},
		"long, with no words to ask":  {wordless, "speak 700, quiet 900", "stops 0, turn 500"},
	} {
		scene := Scene{
			Turns:  agents.Turns{Pause: 500 * time.Millisecond, Patience: 2500 * time.Millisecond, Speculate: true},
			Traits: llm.Traits{Forgets: true}, Listening: true,
		}
		test.set(&scene)
		if got := play(scene, test.steps); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}
