package openai

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

const (
	codeExpired     = "session_expired"
	codeBadKey      = "invalid_api_key"
	codeNotDeployed = "DeploymentNotFound"

	longestErrorMessage = 4 << 10
)

type serverError struct {
	Type    string `json:"type"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Param   string `json:"param"`
	EventID string `json:"event_id"`
}

func (e *serverError) is(codes ...string) bool {
	return slices.Contains(codes, e.Code) || slices.Contains(codes, e.Type)
}

// says is for servers whose codes are not OpenAI's.
func (e *serverError) says(phrases ...string) bool {
	message := strings.ToLower(e.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// answers reports whether the error names an event with this tag.
func (e *serverError) answers(tag string) bool { return strings.HasPrefix(e.EventID, tag) }

func (e *serverError) badKey() bool {
	return e.is(codeBadKey, "account_deactivated") || e.says("incorrect api key")
}

func (e *serverError) noCredit() bool {
	return e.is("insufficient_quota", "billing_hard_limit_reached")
}

func (e *serverError) noSuchModel() bool {
	return e.is(codeNotDeployed, "model_not_found", "invalid_model")
}

func (e *serverError) fatal() bool { return e.is(codeExpired) || e.badKey() || e.noCredit() }

// busy takes in Azure's inference_rate_limit_exceeded.
func (e *serverError) busy() bool { return strings.Contains(e.Code+" "+e.Type, "rate_limit") }

func (e *serverError) contextFull() bool {
	return e.is("context_length_exceeded") || e.says("context length", "context window")
}

func (e *serverError) alreadyReplying() bool {
	return e.is("conversation_already_has_active_response") || e.says("already has an active response")
}

func (e *serverError) nothingToCancel() bool {
	return e.is("response_cancel_not_active", "response_cancel_not_found") || e.says("no active response")
}

// itemGone is true of a cut that came after the server had dropped the item.
func (e *serverError) itemGone() bool {
	return e.is("item_delete_invalid_item_id", "item_truncate_invalid_item_id", "conversation_item_not_found")
}

// aboutAnItem is true of the errors that name no event, and are known not to
// refuse a response.
func (e *serverError) aboutAnItem() bool {
	return e.is("invalid_tool_call_id", "unsupported_content_type", "invalid_value") || e.says("truncat")
}

func (e *serverError) refusesCommit() bool {
	return e.is("input_audio_buffer_commit_empty") || e.answers(tagTurn) || e.answers(tagMore)
}

// words are the server's own, and may quote the key.
func (e *serverError) words() string {
	message := cmp.Or(e.Message, "the server gave no reason")
	if about := strings.TrimSpace(cmp.Or(e.Code, e.Type) + " " + e.Param); about != "" {
		message += " (" + about + ")"
	}
	if len(message) > longestErrorMessage {
		message = strings.ToValidUTF8(message[:longestErrorMessage], "") + "…"
	}
	return message
}

// err marks the server's words with what the engine can do about them.
func (e *serverError) err() error {
	err := errors.New(e.words())
	switch {
	case e.badKey():
		return permanent(fmt.Errorf("the server refused the API key: %w", err))
	case e.noCredit():
		return permanent(fmt.Errorf("the API key's account is out of credit or over its spending limit: %w", err))
	case e.noSuchModel():
		return permanent(err)
	case e.busy():
		return access.Busy(err, nil)
	case e.contextFull():
		return fmt.Errorf("%w: %w", llm.ErrContextFull, err)
	}
	return err
}

func permanent(err error) error { return fmt.Errorf("%w (%w)", err, llm.ErrPermanent) }
