package openai

import (
	"testing"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm/llmtest"
)

func TestContract(t *testing.T) {
	for name, warm := range map[string]int{"warm": 1, "cold": cold} {
		t.Run(name, func(t *testing.T) {
			llmtest.Run(t, llmtest.Provider{Cuts: true, Corrects: true, Start: func(t *testing.T, script llmtest.Script) llmtest.Backend {
				r := newRig(t, warm, optionsFor(script))
				return llmtest.Backend{Model: r.Model, Drop: func() {
					for _, session := range r.server.Sessions() {
						session.Drop()
					}
				}}
			}})
		})
	}
}

func optionsFor(script llmtest.Script) scripted.Options {
	options := scripted.Options{
		Profile:    scripted.Standard,
		Key:        testKey,
		Transcribe: func(scripted.Context, []byte) string { return script.Transcript },
		Script:     func(c scripted.Context) scripted.Reply { return scriptedReply(script.Reply(knowledgeOf(c))) },
	}
	if script.WrongKey {
		options.Key = "another"
	}
	return options
}

func knowledgeOf(c scripted.Context) llmtest.Knowledge {
	k := llmtest.Knowledge{Instructions: c.Instructions}
	for _, tool := range c.Tools {
		if c.ToolChoice != "none" {
			k.Tools = append(k.Tools, tool.Name)
		}
	}
	for _, item := range c.Items {
		switch item.Kind {
		case scripted.ToolResult:
			k.Results = append(k.Results, item.Text)
		case scripted.System:
			k.Instructions += "\n" + item.Text
			fallthrough
		case scripted.User, scripted.Assistant, scripted.ToolCall:
			k.Conversation += item.Text + "\n"
		}
	}
	return k
}

func scriptedReply(reply llmtest.Reply) (r scripted.Reply) {
	if reply.Text != "" {
		r.Parts = append(r.Parts, scripted.Part{Text: reply.Text, Tone: sessiontest.AgentTone, Length: reply.Length})
	}
	if reply.Tool != "" {
		r.Parts = append(r.Parts, scripted.Call(reply.Tool, reply.Arguments))
	}
	if reply.Fail {
		r.Outcome = scripted.Failed
	}
	return r
}
