// Package example is the built-in team, and the conversation that the scripted
// model holds for it when there is no API key.
package example

import (
	"embed"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/callengine/callengine/audio"
)

// TeamFile is the name of the team in [FS].
const TeamFile = "team.yaml"

// FS holds the team.
//
//go:embed team.yaml
var FS embed.FS

//go:embed conversation.yaml
var conversation []byte

// visit is one agent's stretch of the conversation.
type visit struct {
	Agent, Voice string
	After        string // the previous agent, if that is what tells this visit from an earlier one
	Opening      speech
	Turns        []turn
	Stuck        speech // said when a handoff fails
}

type turn struct {
	Caller, Answer  speech
	Tool, Arguments string // called after the answer
}

type speech struct{ Clip, Text string }

var visits = sync.OnceValue(func() (all []visit) {
	if err := yaml.Load(conversation, &all, yaml.WithKnownFields()); err != nil {
		panic("the built-in conversation is damaged: " + err.Error())
	}
	return all
})

// Line is something for the caller to say.
type Line struct {
	Text  string `json:"text"`
	Agent string `json:"agent"` // to whom
	// The line is due when the call has had this many handoffs, and the caller
	// has taken this many turns since the last of them.
	Handoffs int `json:"handoffs"`
	Turns    int `json:"turns"`

	clip string
}

// Audio returns the line as speech, in whole frames, with no silence at either
// end. The slice is shared: do not write to it.
func (l Line) Audio(f audio.Format) []byte { return clip(l.clip, f) }

// Lines returns the caller's side of the conversation, in order.
func Lines() []Line {
	var lines []Line
	for handoffs, v := range visits() {
		for turns, t := range v.Turns {
			lines = append(lines, Line{Text: t.Caller.Text, Agent: v.Agent, Handoffs: handoffs, Turns: turns, clip: t.Caller.Clip})
		}
	}
	return lines
}
