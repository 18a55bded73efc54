package scripted

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	appendAudio = "input_audio_buffer.append"
	maxAudio    = 15 << 20 // bytes in one append, and in the input buffer
)

// What the service accepts, less what needs more than a WebSocket and
// functions: MCP tools, images and stored prompts.
var (
	typed    = fields{"type!": aString}
	anID     = upTo(32)
	toolName = where(aString, "1 to 64 letters, digits, '_' and '-'", regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString)

	stockVoice = oneOf("alloy", "ash", "ballad", "coral", "echo", "sage", "shimmer", "verse", "marin", "cedar")
	aVoice     = stringOr(aString, closed(fields{"id!": aString}))

	aFormat = tagged("type", fields{
		"audio/pcm":  closed(typed, fields{"rate!": between(24000, 24000)}),
		"audio/pcmu": closed(typed),
		"audio/pcma": closed(typed),
	})

	turnTaking    = fields{"create_response": aBool, "interrupt_response": aBool}
	turnDetection = tagged("type", fields{
		"semantic_vad": closed(typed, turnTaking, fields{"eagerness": oneOf("low", "medium", "high", "auto")}),
		"server_vad": closed(typed, turnTaking, fields{
			"threshold":           between(0, 1),
			"prefix_padding_ms":   anInteger,
			"silence_duration_ms": anInteger,
			"idle_timeout_ms":     nullable(between(5000, 30000)),
		}),
	})

	transcription = closed(fields{
		"model": aString, "language": aString, "languages": listOf(aString), "keywords": listOf(aString),
		"prompt": aString, "delay": oneOf("minimal", "low", "medium", "high", "xhigh"),
	})

	// replySettings may be given for a session and for one response.
	replySettings = fields{
		"instructions":        aString,
		"output_modalities":   where(listOf(oneOf("audio", "text")), "audio or text, not both", func(l []any) bool { return len(l) == 1 }),
		"tools":               listOf(closed(fields{"type!": oneOf("function"), "name!": toolName, "description": aString, "parameters": anObject})),
		"tool_choice":         stringOr(oneOf("auto", "none", "required"), closed(fields{"type!": oneOf("function"), "name!": toolName})),
		"parallel_tool_calls": aBool,
		"reasoning":           closed(fields{"effort": oneOf("minimal", "low", "medium", "high", "xhigh")}),
		"max_output_tokens":   stringOr(oneOf("inf"), anInteger),
	}

	aSession = closed(replySettings, fields{
		"type!":   oneOf("realtime"),
		"model":   aString,
		"include": listOf(oneOf("item.input_audio_transcription.logprobs")),
		"tracing": nullable(stringOr(oneOf("auto"), closed(fields{"workflow_name": aString, "group_id": aString, "metadata": anObject}))),
		"truncation": stringOr(oneOf("auto", "disabled"), closed(fields{
			"type!": oneOf("retention_ratio"), "retention_ratio!": between(0, 1), "token_limits": closed(fields{"post_instructions": anInteger}),
		})),
		"audio": closed(fields{
			"input": closed(fields{
				"format":          aFormat,
				"transcription":   nullable(transcription),
				"noise_reduction": nullable(closed(fields{"type": oneOf("near_field", "far_field")})),
				"turn_detection":  nullable(turnDetection),
			}),
			"output": closed(fields{"format": aFormat, "voice": aVoice, "speed": between(0.25, 1.5)}),
		}),
	})

	anyItem   = fields{"type!": aString, "id": anID, "object": oneOf("realtime.item"), "status": oneOf("completed", "incomplete", "in_progress")}
	textPart  = closed(typed, fields{"text!": aString})
	audioPart = closed(typed, fields{"audio!": where(aString, "base64 audio", isBase64), "transcript": aString})

	aMessage = tagged("role", fields{
		"system":    messageOf(fields{"input_text": textPart}),
		"user":      messageOf(fields{"input_text": textPart, "input_audio": audioPart}),
		"assistant": messageOf(fields{"output_text": textPart}),
	})
	aCall   = closed(anyItem, fields{"call_id": anID, "name!": toolName, "arguments!": aString})
	aResult = closed(anyItem, fields{"call_id!": anID, "output!": aString})

	aResponse = closed(replySettings, fields{
		"audio":        closed(fields{"output": closed(fields{"format": aFormat, "voice": aVoice})}),
		"conversation": oneOf("auto", "none"),
		"metadata":     nullable(where(anObject, "at most 16 pairs of strings", isMetadata)),
		"input": listOf(tagged("type", fields{
			"message": aMessage, "function_call": aCall, "function_call_output": aResult,
			"item_reference": closed(typed, fields{"id!": anID}),
		})),
	})

	anyEvent     = fields{"type!": aString, "event_id": upTo(512)}
	clientEvents = tagged("type", fields{
		"session.update":            closed(anyEvent, fields{"session!": aSession}),
		appendAudio:                 closed(anyEvent, fields{"audio!": aString}),
		"input_audio_buffer.commit": closed(anyEvent),
		"input_audio_buffer.clear":  closed(anyEvent),
		"conversation.item.create": closed(anyEvent, fields{
			"previous_item_id": aString,
			"item!":            tagged("type", fields{"message": aMessage, "function_call": aCall, "function_call_output": aResult}),
		}),
		"conversation.item.delete":   closed(anyEvent, fields{"item_id!": aString}),
		"conversation.item.retrieve": closed(anyEvent, fields{"item_id!": aString}),
		"conversation.item.truncate": closed(anyEvent, fields{"item_id!": aString, "content_index!": between(0, 0), "audio_end_ms!": anInteger}),
		"response.create":            closed(anyEvent, fields{"response": aResponse}),
		"response.cancel":            closed(anyEvent, fields{"response_id": aString}),
	})
)

func messageOf(parts fields) rule {
	return closed(anyItem, fields{"role!": aString, "content!": listOf(tagged("type", parts))})
}

func isBase64(s string) bool {
	_, err := base64.StdEncoding.DecodeString(s)
	return err == nil
}

func isMetadata(o object) bool {
	for _, v := range o {
		if _, ok := v.(string); !ok {
			return false
		}
	}
	return len(o) <= 16
}

// request is a client event that has been read and checked.
type request struct {
	kind    string
	body    object
	audio   []byte   // of an append
	refusal *refusal // if it is malformed
}

// A script cannot tell from sound what a real model would, so it is told what
// the engine's client means by an event, which begins the event's id. The
// protocol is served the same without.
const (
	meansHistory = "setup_"
	meansMore    = "more_"
	meansRetract = "retract_"
)

func (r request) means(tag string) bool { return strings.HasPrefix(text(r.body, "event_id"), tag) }

func parse(message []byte) request {
	// Nearly all events are appends in this plain form, and need no JSON parser.
	if rest, ok := bytes.CutPrefix(message, []byte(`{"type":"`+appendAudio+`","audio":"`)); ok {
		if encoded, ok := bytes.CutSuffix(bytes.TrimSpace(rest), []byte(`"}`)); ok && bytes.IndexByte(encoded, '\n') < 0 {
			if sound, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil {
				return request{kind: appendAudio, audio: sound}
			}
		}
	}
	var r request
	if err := json.Unmarshal(message, &r.body); err != nil || !utf8.Valid(message) {
		return request{refusal: refuse("invalid_json", "", "The event is not a JSON object in UTF-8.")}
	}
	if r.kind = text(r.body, "type"); r.kind == "" {
		r.refusal = refuse("invalid_event", "", "The 'type' field is missing.")
	} else if r.refusal = clientEvents("", r.body); r.refusal == nil && r.kind == appendAudio {
		var err error
		if r.audio, err = base64.StdEncoding.DecodeString(text(r.body, "audio")); err != nil {
			r.refusal = refuse("invalid_value", "audio", "Invalid 'audio': expected base64.")
		}
	}
	return r
}
