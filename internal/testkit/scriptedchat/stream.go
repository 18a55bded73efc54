package scriptedchat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type object = map[string]any

// What comes with every tool call, and must come back with it.
const (
	reasoning = "A tool will help."
	signature = `{"google":{"thought_signature":"c2lnbmVk"}}`
)

// chunks has each habit that one server or another has. It counts a token for
// each message in, and for each chunk out.
func chunks(reply Reply, messages int) (all []object) {
	add := func(delta object, finish any) {
		all = append(all, object{"choices": []object{{"delta": delta, "finish_reason": finish}}})
	}
	for i, word := range strings.SplitAfter(reply.Text, " ") {
		if i%2 == 0 {
			add(object{"content": word}, nil)
		} else { // as Mistral does
			add(object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": "Hm."}}}, {"type": "text", "text": word}}}, nil)
		}
	}
	finish := "stop"
	for i, call := range reply.Calls {
		first := object{"index": i, "id": fmt.Sprint("call_", i), "type": "function", "function": object{"name": call.Name}}
		delta := object{"tool_calls": []object{first}}
		if finish = "tool_calls"; i == 0 {
			first["extra_content"], delta["reasoning_content"] = json.RawMessage(signature), reasoning
		}
		add(delta, nil)
		for piece := range slices.Chunk([]rune(call.Arguments), 8) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(piece)}}}}, nil)
		}
	}
	add(object{}, cmp.Or(reply.FinishReason, finish))
	return append(all, object{"choices": []object{}, "usage": object{"prompt_tokens": messages, "completion_tokens": len(all)}})
}

// checkThoughts refuses what DeepSeek and Gemini would.
func checkThoughts(body []byte) error {
	var request struct {
		Messages []struct {
			Reasoning string `json:"reasoning_content"`
			ToolCalls []struct {
				Signature json.RawMessage `json:"extra_content"`
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &request)
	for _, m := range request.Messages {
		if len(m.ToolCalls) > 0 && (m.Reasoning != reasoning || string(m.ToolCalls[0].Signature) != signature) {
			return errors.New("a tool call must come back with its reasoning_content and its thought_signature")
		}
	}
	return err
}
