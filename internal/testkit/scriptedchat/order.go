package scriptedchat

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// mayFollow lists the roles that may come after each.
var mayFollow = map[string][]string{
	"":          {"system", "user"},
	"system":    {"user"},
	"user":      {"assistant"},
	"assistant": {"user", "tool"},
	"tool":      {"tool", "assistant"},
}

// checkOrder refuses what one chat template or another would.
func checkOrder(messages []openai.ChatCompletionMessage) error {
	var previous string
	var unanswered []openai.ToolCall
	for i, m := range messages {
		switch {
		case !slices.Contains(mayFollow[previous], m.Role):
			return fmt.Errorf("message %d: the role %q cannot follow %q", i, m.Role, previous)
		case m.Content == "" && len(m.ToolCalls) == 0:
			return fmt.Errorf("message %d is empty", i)
		case (m.Role == "tool") != (len(unanswered) > 0), m.Role == "tool" && m.ToolCallID != unanswered[0].ID:
			return fmt.Errorf("message %d: each tool call must be followed by its result", i)
		case m.Role == "tool":
			unanswered = unanswered[1:]
		default:
			unanswered = m.ToolCalls
		}
		for _, call := range m.ToolCalls {
			if len(call.ID) != 9 || json.Unmarshal([]byte(call.Function.Arguments), &map[string]any{}) != nil {
				return fmt.Errorf("message %d: a tool call has an ID of nine characters and an object as its arguments", i)
			}
		}
		previous = m.Role
	}
	if len(unanswered) > 0 || previous != "user" && previous != "tool" {
		return errors.New("the last message must be the user's or the last tool result")
	}
	return nil
}
