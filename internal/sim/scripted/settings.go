package scripted

import (
	"cmp"
	"maps"
	"time"

	"github.com/callengine/callengine/audio"
)

var formats = map[string]audio.Format{"audio/pcm": audio.PCM24, "audio/pcmu": audio.PCMU, "audio/pcma": audio.PCMA}

// settings are a session as the protocol shows it, and what that means. They
// are never changed, only replaced.
type settings struct {
	wire object
	Config
	textOnly bool
	turns    turnRules
}

// turnRules say how the caller's turns are found and answered.
type turnRules struct {
	detect, reply, interrupt bool
	padding, silence         time.Duration
}

// defaultSettings are as unhelpful as the service's: a client must set its own
// instructions and ask for transcription.
func defaultSettings(id, model string, expires time.Time) settings {
	pcm := object{"type": "audio/pcm", "rate": 24000}
	return settings{}.with(object{
		"type": "realtime", "object": "realtime.session", "id": id, "model": model, "expires_at": expires.Unix(),
		"instructions": "You are a chatty assistant that nobody has configured.",
		"tools":        []any{}, "tool_choice": "auto",
		"output_modalities": []any{"audio"}, "max_output_tokens": "inf", "truncation": "auto",
		"audio": object{
			"input":  object{"format": pcm, "transcription": nil, "noise_reduction": nil, "turn_detection": object{"type": "server_vad"}},
			"output": object{"format": pcm, "voice": "alloy", "speed": 1},
		},
	})
}

// with returns the settings after a change. What the change omits is kept.
func (s settings) with(change object) settings {
	wire := merge(s.wire, change)
	input, output := child(wire, "audio", "input"), child(wire, "audio", "output")
	next := settings{wire: wire, textOnly: get[[]any](wire, "output_modalities")[0] == "text", Config: Config{
		Model:        text(wire, "model"),
		Voice:        cmp.Or(text(output, "voice"), text(output, "voice", "id")),
		Instructions: text(wire, "instructions"),
		ToolChoice:   cmp.Or(text(wire, "tool_choice"), text(wire, "tool_choice", "name")),
		Input:        formats[text(input, "format", "type")],
		Output:       formats[text(output, "format", "type")],
		Transcriber:  text(input, "transcription", "model"),
		Language:     text(input, "transcription", "language"),
	}}
	if languages := get[[]any](input, "transcription", "languages"); len(languages) > 0 {
		next.Language = languages[0].(string)
	}
	for _, tool := range get[[]any](wire, "tools") {
		tool := tool.(object)
		next.Tools = append(next.Tools, Tool{text(tool, "name"), text(tool, "description"), child(tool, "parameters")})
	}
	if vad := child(input, "turn_detection"); vad != nil {
		next.turns = turnRules{
			detect:    true,
			reply:     vad["create_response"] != false,
			interrupt: vad["interrupt_response"] != false,
			padding:   milliseconds(vad, "prefix_padding_ms", 300),
			silence:   milliseconds(vad, "silence_duration_ms", 500),
		}
	}
	return next
}

// merge goes into the objects that only group settings, and replaces all else.
func merge(old, change object) object {
	merged := object{}
	maps.Copy(merged, old)
	for key, value := range change {
		if group, ok := value.(object); ok && (key == "audio" || key == "input" || key == "output") {
			value = merge(child(old, key), group)
		}
		merged[key] = value
	}
	return merged
}

func milliseconds(o object, key string, byDefault float64) time.Duration {
	ms, given := o[key].(float64)
	if !given {
		ms = byDefault
	}
	return time.Duration(ms) * time.Millisecond
}
