package call

import (
	"cmp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

// renderMessages has the active agent's model say its edges' messages ahead of need.
func (c *Call) renderMessages() {
	for edge, text := range c.seat.visit.messages {
		if edge.MessageAudio == nil {
			c.clipOf(text)
		}
	}
}

// clipOf is a text in the active agent's voice, or nil until that is ready.
func (c *Call) clipOf(text string) *clip {
	if text == "" {
		return nil
	}
	key := c.clipKey(text)
	return c.engine.clips.get(key, c.models[key.model.Name])
}

func (c *Call) clipKey(text string) clipKey {
	agent := c.seat.visit.Agent
	model := cmp.Or(c.seat.model, agent.Model)
	return clipKey{model: model, voice: agent.Voices[model.Name], text: text, format: c.line.format}
}

// sayMessage plays an edge's message, unless the agent or the caller has the word.
func (c *Call) sayMessage(r *request) {
	s, edge := c.seat, r.edge
	var response *reply // that brought the handoff about
	if r.call != nil {
		response = r.call.reply
	} else if latest := s.turns.latest; edge.Auto && r.key == 0 && latest != nil && latest.called {
		response = latest
	}
	if r.said != nil || s.ear.speaking() || s.ear.heard || response != nil && (response.spoke || response.silenced) {
		return
	}
	text, filled := s.visit.messages[edge]
	if !filled {
		text = edge.Message.Fill(c.requestScope(r))
	}
	if edge.MessageAudio != nil {
		r.said = c.playClip(audio.Convert(audio.PCM24, c.line.format, edge.MessageAudio), text)
	} else if rendered := c.clipOf(text); rendered != nil {
		r.said = c.playClip(rendered.sound, rendered.words)
	}
	if r.said != nil && response != nil {
		response.spoke = true
	}
}

func (c *Call) playClip(sound []byte, text string) *handoff.Message {
	m := c.seat.newMessage(llm.Agent)
	m.Text = text
	c.seat.playout.begin(&speech{message: m, format: c.line.format, complete: true}).add(sound)
	c.file()
	return m
}

// mentionMessage tells a session that stays what was said in its name.
func (c *Call) mentionMessage(r *request) {
	if m, s := r.said, c.seat; m != nil && !m.Unheard && m.Text != "" && s.working() {
		s.session.Add(llm.Item{ID: "said_" + r.id, Role: llm.Note, Text: "The caller has already heard you say:\n" + quote.Block(m.Text)})
	}
}
