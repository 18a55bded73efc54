package floor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sound/silero"
	"github.com/callengine/callengine/llm"
)

// These tests play recordings of real callers and noises, from the folder that
// CALLENGINE_SPEECH names. CONTRIBUTING.md gives its form.

type recording struct {
	File, Asked string
	Dictation   bool
	Words       []struct {
		Text  string
		Start int `json:"start_ms"`
		End   int `json:"end_ms"`
	}
	sound []int16
}

type corpus struct {
	Turns, Acknowledgements, Noises []*recording
	Voice                           *recording
	model                           *silero.Model
}

func loadCorpus(t *testing.T) (c corpus) {
	folder := os.Getenv("CALLENGINE_SPEECH")
	model, err := silero.Load(os.Getenv("CALLENGINE_VOICE_MODEL"))
	if folder == "" || err != nil {
		t.Skip("CALLENGINE_SPEECH and CALLENGINE_VOICE_MODEL must name the recordings and the model")
	}
	index, err := os.ReadFile(filepath.Join(folder, "speech.json"))
	if err = cmp.Or(err, json.Unmarshal(index, &c)); err != nil {
		t.Fatal(err)
	}
	for _, r := range slices.Concat(c.Turns, c.Acknowledgements, c.Noises, []*recording{c.Voice}) {
		file, unread := os.ReadFile(filepath.Join(folder, r.File))
		sound, err := audio.ReadWAV(bytes.NewReader(file), audio.PCMU)
		if err = cmp.Or(unread, err); err != nil {
			t.Fatal(err)
		}
		r.sound = audio.PCMU.Decode(nil, sound)
	}
	c.model = model
	return c
}

// speechLevel is the mean of the frames within 20 dB of the loudest.
func speechLevel(sound []int16) float64 {
	var levels []float64
	for frame := range slices.Chunk(sound, frameSamples) {
		levels = append(levels, levelOf(frame))
	}
	peak, power := slices.Max(levels), 0.0
	levels = slices.DeleteFunc(levels, func(level float64) bool { return level < peak/10 })
	for _, level := range levels {
		power += level * level
	}
	return math.Sqrt(power / float64(len(levels)))
}

// simulation is a call to a cascade that takes 100 ms to transcribe and 300 ms more to speak.
type simulation struct {
	caller     *recording // starts after a second and a half
	gain       float64
	noise      []int16 // starts after a second
	noiseGain  float64
	agent      []int16 // is speaking from the start, if set
	echo       float64
	echoDelay  int // in samples
	noGuessing bool
}

// outcome has times in ms from the start of the caller's recording.
type outcome struct {
	answers   []int // when each reply began to be heard
	lastHeard int   // of the agent's first speech
	cut       bool
	paused    int
	requests  int
	words     []string // all that were transcribed
}

func (s simulation) run(model *silero.Model) (o outcome) {
	const callerAt, noiseAt = 1500, 1000
	var f Floor
	h := NewHearing(audio.PCMU, model)
	scene := Scene{
		Turns:  agents.Turns{Pause: 500 * time.Millisecond, Patience: 2500 * time.Millisecond, Speculate: !s.noGuessing},
		Traits: llm.Traits{Forgets: true, WordsFirst: true}, Listening: true, ByVoice: true,
	}
	caller := cmp.Or(s.caller, &recording{})
	scene.Expects = Expect(caller.Asked, nil)
	at := func(sound []int16, i int) float64 {
		if i < 0 || i >= len(sound) {
			return 0
		}
		return float64(sound[i])
	}
	var played []int16
	var u *Utterance
	agent, wordsAt, askedTake, readyAt := s.agent, 0, 0, 0
	for now := 0; now < callerAt+max(len(caller.sound), len(s.agent), 8*5000)/8+5000; now += ms {
		frame := make([]int16, frameSamples)
		for i := range frame {
			n := now*8 + i
			mixed := s.gain*at(caller.sound, n-callerAt*8) + s.noiseGain*at(s.noise, n-noiseAt*8) + s.echo*at(played, n-s.echoDelay)
			frame[i] = int16(max(min(mixed, math.MaxInt16), math.MinInt16))
		}
		scene.AgentBusy = len(agent) > 0 || readyAt > 0
		f.Step(h.Hear(audio.PCMU.Encode(nil, frame), !scene.AgentBusy), scene)
		if open := f.Open(); open != nil && open != u {
			u, askedTake = open, 0
		}
		switch {
		case u == nil:
		case !u.Whole:
			wordsAt = now + ms + 100
			if u.Kind == Turn {
				readyAt = 0
			}
		case now >= wordsAt && !u.hasWords && !u.Over:
			var words []string
			for _, w := range caller.Words {
				if middle := callerAt + (w.Start+w.End)/2; middle >= u.Start*ms && middle <= u.End*ms+100 {
					words = append(words, w.Text)
				}
			}
			if len(words) == 0 && s.echo > 0 {
				words = []string{"the agent's own words"}
			}
			o.words = append(o.words, words...)
			f.Words(u, u.Take, strings.Join(words, " "))
			f.Reconsider(scene)
		}
		if u != nil && u.Force >= Word && len(agent) > 0 {
			agent, o.cut = nil, true
		}
		if u != nil && u.Kind == Turn && (u.Ask || u.Over) && askedTake != u.Take {
			askedTake, readyAt = u.Take, now+300
			o.requests++
		}
		out := make([]int16, frameSamples)
		switch {
		case f.Held() && len(agent) > 0:
			o.paused += ms
			h.Played(nil)
		case len(agent) > 0:
			agent, o.lastHeard = agent[copy(out, agent):], now+ms-callerAt
			h.Played(audio.PCMU.Encode(nil, out))
		case !f.Held() && !f.Stirring() && readyAt > 0 && now >= readyAt:
			o.answers, readyAt = append(o.answers, now+ms-callerAt), 0
			fallthrough
		default:
			h.Played(nil)
		}
		played = append(played, out...)
	}
	return o
}

func percentile(values []int, p int) int {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func TestRealCallersAreHeardOutAndAnsweredSoon(t *testing.T) {
	c := loadCorpus(t)
	for name, limit := range map[string]int{"clean": 660, "in noise": 760, "quiet": 760} {
		var waits []int
		var talkedOver, unanswered []string
		requests, withoutGuessing := 0, 0
		for i, turn := range c.Turns {
			s := simulation{caller: turn, gain: 1}
			switch noise := c.Noises[i%len(c.Noises)].sound; name {
			case "in noise":
				s.noise, s.noiseGain = slices.Repeat(noise, 10), speechLevel(turn.sound)/speechLevel(noise)*math.Pow(10, -15.0/20)
			case "quiet":
				s.gain = 32768 * math.Pow(10, -42.0/20) / speechLevel(turn.sound)
			}
			o, last := s.run(c.model), turn.Words[len(turn.Words)-1]
			if slices.ContainsFunc(o.answers, func(at int) bool { return at < last.Start }) {
				if talkedOver = append(talkedOver, turn.File); turn.Dictation {
					t.Errorf("%s: the dictation %s was talked over at %v", name, turn.File, o.answers)
				}
			}
			if at := slices.IndexFunc(o.answers, func(at int) bool { return at >= last.Start }); at < 0 {
				unanswered = append(unanswered, turn.File)
			} else if !turn.Dictation {
				waits = append(waits, o.answers[at]-last.End)
			}
			s.noGuessing = true
			requests, withoutGuessing = requests+o.requests, withoutGuessing+s.run(c.model).requests
		}
		t.Logf("%s: wait %d ms (p80 %d); of %d, talked over %v, unanswered %v; %d requests, %d without speculation",
			name, percentile(waits, 50), percentile(waits, 80), len(c.Turns), talkedOver, unanswered, requests, withoutGuessing)
		if percentile(waits, 50) > limit || len(talkedOver)*100 > 13*len(c.Turns) || len(unanswered) > 0 || requests*10 > withoutGuessing*13 {
			t.Errorf("%s: that is not good enough", name)
		}
	}
}

func TestAnAnswerOutlastsNoiseOkaysAndEcho(t *testing.T) {
	c := loadCorpus(t)
	agent := slices.Repeat(c.Voice.sound, 2)
	var byNoise []string
	for _, noise := range c.Noises {
		if o := (simulation{agent: agent, noise: noise.sound, noiseGain: 1}).run(c.model); o.cut || o.answers != nil {
			byNoise = append(byNoise, noise.File)
		} else if o.paused > 0 {
			t.Logf("%s paused it for %d ms", noise.File, o.paused)
		}
	}
	if t.Logf("disturbed by %v of %d noises", byNoise, len(c.Noises)); len(byNoise)*20 > len(c.Noises) {
		t.Error("that is too many")
	}
	for _, okay := range c.Acknowledgements {
		if o := (simulation{agent: agent, caller: okay, gain: 1}).run(c.model); o.cut || o.answers != nil {
			t.Errorf("disturbed by %s", okay.File)
		}
	}
	for _, voice := range append([]*recording{c.Voice}, c.Turns[:min(6, len(c.Turns))]...) {
		for delay := 350; delay <= 8*560; delay += 1013 {
			for _, gain := range []float64{0.05, 0.31} {
				if o := (simulation{agent: voice.sound, echo: gain, echoDelay: delay}).run(c.model); o.paused > 0 || o.answers != nil {
					t.Errorf("the echo of %s at %v after %d ms: %+v", voice.File, gain, delay/8, o)
				}
			}
		}
	}
}

func TestARealSentenceStopsTheAgent(t *testing.T) {
	c := loadCorpus(t)
	for _, echo := range []float64{0, 0.16, 0.3} {
		var stops []int
		for _, turn := range c.Turns {
			if len(turn.Words) < 3 || turn.Words[1].End > turn.Words[0].Start+1100 || turn.Dictation {
				continue
			}
			o := simulation{agent: slices.Repeat(c.Voice.sound, 4), caller: turn, gain: 1, echo: echo, echoDelay: 8 * 200}.run(c.model)
			if stops = append(stops, o.lastHeard-turn.Words[0].Start); !o.cut || o.answers == nil {
				t.Errorf("with an echo of %v, %s was not answered", echo, turn.File)
			}
			if first := turn.Words[0].Text; echo == 0 && !slices.Contains(o.words, first) {
				t.Errorf("%q, the first word of %s, was lost", first, turn.File)
			}
		}
		t.Logf("with an echo of %v, quiet after %d ms (p90 %d): %v", echo, percentile(stops, 50), percentile(stops, 90), stops)
		if percentile(stops, 50) > 340 || percentile(stops, 90) > 740 {
			t.Error("that is too slow")
		}
	}
}
