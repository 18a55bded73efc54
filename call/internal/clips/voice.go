package clips

import (
	"cmp"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// Voice says fixed texts on one call, in the voice of the agent that has the line.
type Voice struct {
	Cache  *Cache
	Models map[string]llm.Model
	Seats  *session.Seats
	Format audio.Format
	// TextOnly says that the texts are written as they are, and no model says them.
	TextOnly bool
}

// Order is a text in the active agent's voice.
func (v *Voice) Order(text string) Order { return v.OrderOf(v.Seats.Active.Visit.Agent, text) }

// OrderOf is a text in the voice of any agent.
func (v *Voice) OrderOf(agent *agents.Agent, text string) Order {
	model := agent.Model
	for _, seat := range []*session.Seat{v.Seats.Next, v.Seats.Active} { // it may have fallen back
		if seat != nil && seat.Visit.Agent == agent {
			model = cmp.Or(seat.Model, model)
		}
	}
	return Order{key: key{model: model, voice: agent.Voices[model.Name], text: text, format: v.Format}, speaker: v.Models[model.Name]}
}

// Rehearse has the active agent's model say its messages ahead of need.
func (v *Voice) Rehearse() {
	rehearse := func(text string, recording []byte) {
		if recording == nil && text != "" && !v.TextOnly {
			v.Cache.Get(v.Order(text))
		}
	}
	for edge, text := range v.Seats.Active.Visit.Messages {
		rehearse(text, edge.MessageAudio)
	}
	for tool, text := range v.Seats.Active.Visit.ToolMessages {
		rehearse(text, tool.MessageAudio)
	}
}

// Say plays a message: the recording if there is one, or else the text if that has
// been rendered. It is skipped, and nil, if the reply that it stands in for has
// spoken, or if the caller has the word and it would give way. The reply may be nil.
func (v *Voice) Say(reply *session.Reply, text string, recording []byte) *handoff.Message {
	seat, yields := v.Seats.Active, floor.Sentence
	if recording != nil {
		yields = floor.Key
	}
	if (seat.Ear.Speaking() || seat.Ear.HeardSinceCut() || reply != nil && reply.Silenced) && seat.Yields(yields) <= floor.Sentence || seat.Guessing() {
		return nil
	}
	if reply != nil && reply.Answered() {
		return nil
	}
	var clip *Clip
	switch {
	case recording != nil && !v.TextOnly:
		clip = &Clip{Sound: audio.Convert(audio.PCM24, v.Format, recording), Words: text}
	case text == "":
	case v.TextOnly:
		clip = &Clip{Words: text}
	default:
		clip = v.Cache.Get(v.Order(text))
	}
	if clip == nil {
		return nil
	}
	if reply != nil {
		if seat.DropPreamble(reply); reply.Spoke {
			return nil
		}
		reply.SpeakFor()
	}
	return v.Seats.Play(clip.Sound, clip.Words, yields)
}
