package openai

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

// Tags begin the ids that a session makes, so that an error shows what it is about.
// The scripted model, which understands no speech, goes by them too.
const (
	tagItem    = "seed_"
	tagTurn    = "turn_"
	tagMore    = "more_"
	tagRetract = "retract_"
	tagSetup   = "setup_"
	tagReply   = "reply_"
	tagCut     = "cut_"
)

// clientEvent is any event that a session sends, apart from the caller's audio.
type clientEvent struct {
	Type           string          `json:"type"`
	EventID        string          `json:"event_id,omitempty"`
	Session        json.RawMessage `json:"session,omitempty"`
	PreviousItemID string          `json:"previous_item_id,omitempty"`
	Item           object          `json:"item,omitempty"`
	ItemID         string          `json:"item_id,omitempty"`
	ContentIndex   *int            `json:"content_index,omitempty"`
	AudioEndMS     int64           `json:"audio_end_ms,omitempty"`
	Response       object          `json:"response,omitempty"`
	ResponseID     string          `json:"response_id,omitempty"`
}

type object = map[string]any

// encode returns one line of JSON.
func encode(value any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}

// wireFormat is the format in which the server takes and gives a session's audio.
func wireFormat(format audio.Format) audio.Format {
	if format == audio.PCMU || format == audio.PCMA {
		return format
	}
	return audio.PCM24
}

// dialect is how one server's sessions are configured.
type dialect struct {
	xai           bool
	transcription string
	options       object
}

func (d dialect) session(setup llm.Setup) object {
	if d.xai {
		return access.Merge(xaiSession(setup, d.transcription), d.options)
	}
	return access.Merge(sessionConfig(setup, d.transcription), d.options)
}

// sessionConfig names even what is empty: a field that is left out keeps its
// value, and a new session comes with instructions of the server's own.
func sessionConfig(setup llm.Setup, transcription string) object {
	format := formatConfig(setup.Format)
	output := object{"format": format}
	if strings.HasPrefix(setup.Voice, "voice_") { // a custom voice
		output["voice"] = object{"id": setup.Voice}
	} else if setup.Voice != "" {
		output["voice"] = setup.Voice
	}
	modality := "audio"
	if setup.TextOnly {
		modality = "text"
	}
	return object{
		"type":              "realtime",
		"instructions":      setup.Instructions,
		"output_modalities": []string{modality},
		"tools":             toolsConfig(setup.Tools),
		"tool_choice":       "auto",
		"audio": object{
			"input": object{
				"format":         format,
				"transcription":  transcriptionConfig(transcription, setup.Language),
				"turn_detection": detectionConfig(setup),
			},
			"output": output,
		},
	}
}

func formatConfig(format audio.Format) object {
	if wire := wireFormat(format); wire != audio.PCM24 {
		return object{"type": "audio/" + wire.String()}
	}
	return object{"type": "audio/pcm", "rate": audio.PCM24.Rate()}
}

func toolsConfig(tools []llm.Tool) []object {
	config := make([]object, len(tools))
	for i, tool := range tools {
		if len(tool.Parameters) == 0 {
			tool.Parameters = object{"type": "object", "properties": object{}}
		}
		config[i] = object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Parameters}
	}
	return config
}

func detectionConfig(setup llm.Setup) object {
	if setup.EngineTurns {
		return nil // sent as null, which turns it off
	}
	return object{"type": "server_vad", "create_response": true, "interrupt_response": true}
}

func transcriptionConfig(model, language string) object {
	config := object{"model": model}
	// Transcribers take "pt" and refuse "pt-BR".
	language, _, _ = strings.Cut(strings.ReplaceAll(strings.ToLower(language), "_", "-"), "-")
	switch {
	case language == "":
	case strings.HasPrefix(model, "gpt-transcribe"), strings.HasPrefix(model, "gpt-live-transcribe"):
		config["languages"] = []string{language}
	default:
		config["language"] = language
	}
	return config
}

func responseConfig(instructions string, prompt llm.Prompt) object {
	config := object{}
	if prompt.Cue != "" {
		// A response's instructions replace the session's.
		config["instructions"] = strings.TrimPrefix(instructions+"\n\n"+prompt.Cue, "\n\n")
	}
	if prompt.NoTools {
		config["tool_choice"] = "none"
	}
	return config
}

func textMessage(id string, role llm.Role, text string) object {
	kind := "input_text"
	if role == llm.Agent {
		kind = "output_text"
	}
	return object{"id": id, "type": "message", "role": role, "content": []object{{"type": kind, "text": text}}}
}

func audioMessage(id string, sound []byte) object {
	return object{"id": id, "type": "message", "role": llm.Caller, "content": []object{{"type": "input_audio", "audio": sound}}}
}

func toolResult(callID, result string) object {
	return object{"type": "function_call_output", "call_id": callID, "output": result}
}
