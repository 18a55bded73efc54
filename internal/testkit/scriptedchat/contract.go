package scriptedchat

import (
	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm/llmtest"
)

// Scripted makes an [Options].Chat of a contract suite's script.
func Scripted(script func(llmtest.Knowledge) llmtest.Reply) func(openai.ChatCompletionRequest) Reply {
	return func(request openai.ChatCompletionRequest) Reply { return scriptedReply(script(knowledgeOf(request))) }
}

func scriptedReply(r llmtest.Reply) Reply {
	reply := Reply{Text: r.Text, Tone: sessiontest.AgentTone, Length: r.Length, Fail: r.Fail}
	if r.Tool != "" {
		reply.Calls = []openai.FunctionCall{{Name: r.Tool, Arguments: r.Arguments}}
	}
	return reply
}

func knowledgeOf(request openai.ChatCompletionRequest) (k llmtest.Knowledge) {
	for _, tool := range request.Tools {
		k.Tools = append(k.Tools, tool.Function.Name)
	}
	for _, m := range request.Messages {
		switch m.Role {
		case openai.ChatMessageRoleTool:
			k.Results = append(k.Results, m.Content)
		case openai.ChatMessageRoleSystem:
			k.Instructions += m.Content
			fallthrough
		default:
			k.Conversation += m.Content + "\n"
		}
		for _, call := range m.ToolCalls {
			k.Conversation += call.Function.Arguments + "\n"
		}
	}
	return k
}
