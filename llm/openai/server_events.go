package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/callengine/callengine/llm"
)

const audioDelta = "response.output_audio.delta"

// serverEvent holds what a session needs of any event.
type serverEvent struct {
	Type         string  `json:"type"`
	ResponseID   string  `json:"response_id"`
	ItemID       string  `json:"item_id"`
	Delta        string  `json:"delta"`
	Text         string  `json:"text"`
	Transcript   string  `json:"transcript"`
	AudioStartMS float64 `json:"audio_start_ms"`
	AudioEndMS   float64 `json:"audio_end_ms"`
	Session      struct {
		ExpiresAt float64 `json:"expires_at"`
	} `json:"session"`
	Item     serverItem  `json:"item"`
	Response response    `json:"response"`
	Error    serverError `json:"error"`

	audio []byte // an audio delta, decoded
}

type serverItem struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Status    string `json:"status"`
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
	if err == nil && e.Type == audioDelta {
		e.audio, err = base64.StdEncoding.DecodeString(e.Delta)
	}
	if err != nil {
		*e = serverEvent{Type: "error", Error: serverError{Message: "the server sent an unreadable event: " + err.Error()}}
	}
}

const (
	codeExpired = "session_expired"
	codeBadKey  = "invalid_api_key"
	codeNoQuota = "insufficient_quota"

	longestErrorMessage = 4 << 10
)

type serverError struct {
	Type    string `json:"type"`
	Code    string `json:"code"`
	Message string `json:"message"`
	EventID string `json:"event_id"`
}

func (e *serverError) is(code string) bool { return e.Code == code || e.Type == code }

func (e *serverError) fatal() bool { return e.is(codeExpired) || e.is(codeBadKey) || e.is(codeNoQuota) }

// itemGone is true of a cut that came after the server had dropped the item.
func (e *serverError) itemGone() bool {
	return e.is("item_delete_invalid_item_id") || e.is("item_truncate_invalid_item_id")
}

// aboutAnItem is true of the errors that name no event, and are known not to
// refuse a response.
func (e *serverError) aboutAnItem() bool {
	return e.is("invalid_tool_call_id") || e.is("unsupported_content_type") || e.is("invalid_value")
}

func (e *serverError) refusesCommit() bool {
	return e.is("input_audio_buffer_commit_empty") || e.answers(tagTurn) || e.answers(tagMore)
}

func (e *serverError) noSuchModel() bool {
	return e.is("DeploymentNotFound") || e.is("model_not_found")
}

// answers reports whether the error names an event with this tag.
func (e *serverError) answers(tag string) bool { return strings.HasPrefix(e.EventID, tag) }

func (e *serverError) err() error {
	switch {
	case e.is(codeBadKey):
		// The message is left out: it quotes part of the key.
		return permanent(errors.New("the server refused the API key: " + codeBadKey))
	case e.is(codeNoQuota):
		return permanent(errors.New("the API key's account is out of credit or over its spending limit: " + codeNoQuota))
	}
	message := cmp.Or(e.Message, "the server gave no reason")
	if len(message) > longestErrorMessage {
		message = strings.ToValidUTF8(message[:longestErrorMessage], "") + "…"
	}
	if code := cmp.Or(e.Code, e.Type); code != "" {
		return fmt.Errorf("%s (%s)", message, code)
	}
	return errors.New(message)
}
