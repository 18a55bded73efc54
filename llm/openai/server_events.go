package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/callengine/callengine/llm"
)

const audioDelta = "response.output_audio.delta"

// betaNames are still used by some servers, and by xAI for text.
var betaNames = map[string]string{
	"response.audio.delta":            audioDelta,
	"response.audio_transcript.delta": "response.output_audio_transcript.delta",
	"response.audio_transcript.done":  "response.output_audio_transcript.done",
	"response.text.delta":             "response.output_text.delta",
	"response.text.done":              "response.output_text.done",
}

// serverEvent holds what a session needs of any event.
type serverEvent struct {
	Type         string  `json:"type"`
	ResponseID   string  `json:"response_id"`
	ItemID       string  `json:"item_id"`
	Delta        string  `json:"delta"`
	Text         string  `json:"text"`
	Transcript   string  `json:"transcript"`
	Status       string  `json:"status"` // of a transcript, from servers that send drafts
	AudioStartMS float64 `json:"audio_start_ms"`
	AudioEndMS   float64 `json:"audio_end_ms"`
	Session      struct {
		ExpiresAt float64 `json:"expires_at"`
	} `json:"session"`
	Item     serverItem  `json:"item"`
	Response response    `json:"response"`
	Usage    *usage      `json:"usage"` // xAI's place for a response's
	Error    serverError `json:"error"`

	audio []byte // an audio delta, decoded
}

type serverItem struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Status    string `json:"status"`
	Phase     string `json:"phase"`
	Name      string `json:"name"`
	CallID    string `json:"call_id"`
	Arguments string `json:"arguments"`
}

type response struct {
	ID            string `json:"id"`
	Status        string `json:"status"`
	StatusDetails struct {
		Reason string      `json:"reason"`
		Error  serverError `json:"error"`
	} `json:"status_details"`
	Output []serverItem `json:"output"`
	Usage  usage        `json:"usage"`
}

type usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	Input        struct {
		Audio  int `json:"audio_tokens"`
		Cached int `json:"cached_tokens"`
	} `json:"input_token_details"`
	Output struct {
		Audio int `json:"audio_tokens"`
	} `json:"output_token_details"`
}

func (u usage) tokens() llm.Usage {
	return llm.Usage{
		InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CachedTokens: u.Input.Cached,
		InputAudioTokens: u.Input.Audio, OutputAudioTokens: u.Output.Audio,
	}
}

// parse replaces e with a message, and keeps none of the message's bytes. What
// cannot be read becomes an error event.
func (e *serverEvent) parse(message []byte) {
	if e.parseAudioDelta(message) {
		return
	}
	*e = serverEvent{}
	err := json.Unmarshal(message, e)
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The rest was read. An unknown event may use a known name for something else.
		err = nil
	}
	e.Type = cmp.Or(betaNames[e.Type], e.Type)
	if e.Usage != nil && e.Response.Usage == (usage{}) {
		e.Response.Usage = *e.Usage
	}
	if err == nil && e.Type == audioDelta {
		e.audio, err = base64.StdEncoding.DecodeString(e.Delta)
	}
	if err != nil {
		*e = serverEvent{Type: "error", Error: serverError{Message: "the server sent an unreadable event: " + err.Error()}}
	}
}
