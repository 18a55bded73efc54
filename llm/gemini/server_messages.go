package gemini

import (
	"encoding/json"
	"fmt"
	"mime"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/llm"
)

// serverMessage is any message from Gemini. It may hold several things, or none.
type serverMessage struct {
	SetupComplete, GoAway *struct{}
	ServerContent         serverContent
	ToolCall              struct{ FunctionCalls []functionCall }
	ToolCallCancellation  struct{ IDs []string }
	UsageMetadata         usageMetadata
	Error                 *serverError
}

// serverError is Google's usual one, in a message or in the answer to a dial.
type serverError struct {
	Message, Status string
	Details         []struct{ RetryDelay string }
}

func (e *serverError) Error() string { return "the Gemini server sent an error: " + e.words() }

func (e *serverError) words() string {
	words := fmt.Sprintf("%.40s %.400q", e.Status, e.Message)
	for _, detail := range e.Details {
		if detail.RetryDelay != "" {
			words += fmt.Sprintf("; retry in %.20s", detail.RetryDelay)
		}
	}
	return strings.TrimSpace(words)
}

type serverContent struct {
	ModelTurn                                     struct{ Parts []struct{ InlineData blob } }
	InputTranscription, OutputTranscription       transcription
	Interrupted, GenerationComplete, TurnComplete bool
	WaitingForInput                               bool
	TurnCompleteReason, InteractionStatus         string
}

// goesOn reports that more of the reply may follow this turnComplete.
func (c *serverContent) goesOn() bool { return c.InteractionStatus == "IN_PROGRESS" }

// cutShort is why the turn ended, unless it ended as the model chose.
func (c *serverContent) cutShort() string {
	if reason := c.TurnCompleteReason; reason != "NEED_MORE_INPUT" && reason != "TURN_COMPLETE_REASON_UNSPECIFIED" {
		return fmt.Sprintf("%.80s", reason)
	}
	return ""
}

type transcription struct {
	Text     string
	Finished bool
}

type functionCall struct {
	ID, Name string
	Args     json.RawMessage
}

type blob struct {
	MimeType string
	Data     []byte
}

func (b blob) isSound() bool { return len(b.Data) > 0 && strings.HasPrefix(b.MimeType, "audio/") }

func (b blob) format() (audio.Format, error) {
	kind, parameters, _ := mime.ParseMediaType(b.MimeType)
	if format, ok := map[string]audio.Format{"": audio.PCM24, "24000": audio.PCM24, "16000": audio.PCM16}[parameters["rate"]]; ok && kind == "audio/pcm" {
		return format, nil
	}
	return 0, fmt.Errorf("the Gemini server sent %.60q, not PCM at 24 or 16 kHz", b.MimeType)
}

type usageMetadata struct {
	PromptTokenCount, CachedContentTokenCount, ResponseTokenCount, ThoughtsTokenCount int
	PromptTokensDetails, ResponseTokensDetails                                        tokenDetails
	ToolUsePromptTokenCount                                                           int

	// Vertex AI's names for the response's.
	CandidatesTokenCount    int
	CandidatesTokensDetails tokenDetails
}

type tokenDetails []struct {
	Modality   string
	TokenCount int
}

func (d tokenDetails) audio() (count int) {
	for _, detail := range d {
		if detail.Modality == "AUDIO" {
			count += detail.TokenCount
		}
	}
	return count
}

func (u usageMetadata) addTo(sum *llm.Usage) {
	sum.InputTokens += u.PromptTokenCount + u.ToolUsePromptTokenCount
	sum.OutputTokens += max(u.ResponseTokenCount, u.CandidatesTokenCount) + u.ThoughtsTokenCount
	sum.CachedTokens += u.CachedContentTokenCount
	sum.InputAudioTokens += u.PromptTokensDetails.audio()
	sum.OutputAudioTokens += max(u.ResponseTokensDetails.audio(), u.CandidatesTokensDetails.audio())
}
