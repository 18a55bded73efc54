package bench

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
)

const audioChunk = 100 * time.Millisecond

// modelConfig is what the model's process is told.
type modelConfig struct {
	Listen      string
	Profile     scripted.Profile
	Speech      bool // callers say a phrase, and not tones alone
	Handoff     Handoff
	TargetDelay time.Duration
	Typed       bool // the calls end at their handoff, so the target is brief
}

// toolCall is when the model begins and finishes a caller's handoff tool. The
// times are those of its schedule: a model that runs late can only make the
// engine look slower.
type toolCall struct {
	Caller          int
	Begun, Finished time.Time
}

// opening is what the second agent's session held when it was asked to speak.
type opening struct {
	NewVoice, Summary bool
	ContextBytes      int
}

// script plays both agents. It keeps no state, and reports what only the model
// can know.
type script struct {
	modelConfig
	report func(notice)
}

func (s script) options() scripted.Options {
	return scripted.Options{Script: s.reply, Profile: s.Profile, Transcribe: s.transcribe}
}

func (s script) transcribe(c scripted.Context, utterance []byte) string {
	if r, ok := hearRequest(c.Input, utterance, s.Speech); ok {
		return r.text()
	}
	return "(garbled)"
}

func (s script) reply(c scripted.Context) scripted.Reply {
	self := slices.IndexFunc(cast[:], func(a agent) bool { return strings.Contains(c.Instructions, a.instructions) })
	if self < 0 { // no agent: the engine is rendering a message
		return scripted.Do(farewell)
	}
	say := func(text string, length time.Duration) scripted.Reply {
		return scripted.Do(scripted.Part{Text: text, Tone: cast[self].tone, Length: length})
	}
	last := c.Last()
	asked, isHandoff := readHandoffRequest(last.Text)
	switch {
	case isHandoff && asked.wants != self:
		return s.handOff(c, asked)
	case last.Kind == scripted.User && last.Text == questionText && last.Audio == 0:
		// A typed turn only builds up history, so it takes no time that it need not.
		reply := say(answerText, 3*audio.FrameDuration)
		reply.Delay = -s.Profile.FirstAudio
		return reply
	case last.Kind == scripted.User && last.Text == questionText:
		return say(answerText, answerLength)
	case self == 0 && c.Replies == 0 && len(c.Items) == 0:
		return say("Hello.", greetingLength)
	}
	if self == 1 {
		s.report(notice{Opening: describeOpening(c)})
	}
	length := answerLength
	if s.Typed {
		length = greetingLength
	}
	reply := say(answerText, length)
	reply.Delay = s.TargetDelay
	return reply
}

var farewell = scripted.Part{Text: farewellText, Tone: farewellTone, Length: farewellLength}

func (s script) handOff(c scripted.Context, asked request) scripted.Reply {
	profile := s.Profile
	// Every delay of a profile is a whole number of frames. Without this, each
	// handoff would meet the line's clock at the same point, lucky or not.
	reply := scripted.Reply{Chunk: audioChunk, Delay: rand.N(audio.FrameDuration)}
	begun := time.Now().Add(profile.FirstAudio + reply.Delay)
	if s.Handoff == Line {
		reply.Parts = append(reply.Parts, farewell)
		if profile.AudioSpeed > 0 {
			begun = begun.Add(time.Duration(float64(farewellLength-audioChunk) / profile.AudioSpeed))
		}
	}
	call := scripted.Part{Tool: cast[asked.wants].tool, Arguments: "{}", Length: profile.Arguments}
	if takesSummary(c.Tools, call.Tool) {
		call.Arguments, call.Length = `{"summary":"`+summaryText+`"}`, cmp.Or(profile.Summary, profile.Arguments)
	}
	reply.Parts = append(reply.Parts, call)
	s.report(notice{ToolCall: &toolCall{asked.caller, begun, begun.Add(call.Length)}})
	return reply
}

func takesSummary(tools []scripted.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t scripted.Tool) bool {
		properties, _ := t.Parameters["properties"].(map[string]any)
		return t.Name == name && properties["summary"] != nil
	})
}

func describeOpening(c scripted.Context) *opening {
	o := &opening{NewVoice: c.Voice == cast[1].voice, Summary: c.Mentions(summaryText) || strings.Contains(c.Instructions, summaryText)}
	for _, item := range c.Items {
		o.ContextBytes += len(item.Text)
	}
	return o
}
