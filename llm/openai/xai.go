package openai

import (
	"cmp"
	"strings"

	"github.com/callengine/callengine/llm"
)

// NewXAI returns a model of xAI's Voice Agent API, which is a dialect of this
// one. Its defaults are xAI's URL, grok-voice-latest and grok-transcribe, and no
// warm connections, since xAI bills by the minute.
func NewXAI(config Config) *Model {
	config.URL = cmp.Or(strings.TrimSpace(config.URL), "wss://api.x.ai/v1/realtime")
	config.Model = cmp.Or(config.Model, "grok-voice-latest")
	config.Transcription = cmp.Or(config.Transcription, "grok-transcribe")
	config.Warm = cmp.Or(config.Warm, -1)
	model := New(config)
	model.dialect.xai = true
	return model
}

// xaiSession is a session as xAI takes it. It echoes members that it does not
// know, and ignores them.
func xaiSession(setup llm.Setup, transcription string) object {
	transcriber := object{"model": transcription}
	if setup.Language != "" {
		transcriber["language_hint"] = strings.ReplaceAll(setup.Language, "_", "-")
	}
	format := formatConfig(setup.Format)
	session := object{
		"instructions":   setup.Instructions,
		"tools":          toolsConfig(setup.Tools),
		"turn_detection": detectionConfig(setup),
		"audio":          object{"input": object{"format": format, "transcription": transcriber}, "output": object{"format": format}},
	}
	if setup.Voice != "" {
		session["voice"] = setup.Voice
	}
	return session
}

// xaiPrompt puts NoTools in words, since a response has no tool_choice there.
func xaiPrompt(prompt llm.Prompt) llm.Prompt {
	if prompt.NoTools {
		return llm.Prompt{Cue: strings.TrimSpace("In this reply, speak, and call no tool.\n\n" + prompt.Cue)}
	}
	return prompt
}
