package cascade

import (
	"net/http"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/testkit/followertest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/llmtest"
)

const testKey = "sk-test-cascade"

// configFor points all three stages at a handler.
func configFor(t *testing.T, handler http.Handler) Config {
	network := memnet.New()
	t.Cleanup(network.Close)
	network.Serve("models.test", handler)
	config := Config{HTTPClient: network.Client()}
	config.STT.URL, config.STT.Model, config.STT.APIKey = "http://models.test/v1", "any", testKey
	config.LLM, config.TTS = config.STT, config.STT
	return config
}

func TestContract(t *testing.T) {
	llmtest.Run(t, llmtest.Provider{Cuts: true, Corrects: true, Start: func(t *testing.T, script llmtest.Script) llmtest.Backend {
		options := scriptedchat.Options{
			Key:        testKey,
			Transcribe: func([]byte, string) string { return script.Transcript },
			Chat: func(request openai.ChatCompletionRequest) scriptedchat.Reply {
				return scriptedReply(script.Reply(knowledgeOf(request)))
			},
		}
		if script.WrongKey {
			options.Key = "another"
		}
		server := scriptedchat.New(options)
		return llmtest.Backend{Model: New(configFor(t, server)), Drop: server.Drop}
	}})
}

func TestFollowerContract(t *testing.T) {
	followertest.Run(t, func(t *testing.T, reply func(llmtest.Knowledge) llmtest.Reply) llm.Model {
		return New(configFor(t, scriptedchat.New(scriptedchat.Options{
			Chat: func(request openai.ChatCompletionRequest) scriptedchat.Reply {
				return scriptedReply(reply(knowledgeOf(request)))
			},
			Transcribe: scriptedchat.ToneText,
		})))
	})
}

func scriptedReply(r llmtest.Reply) scriptedchat.Reply {
	reply := scriptedchat.Reply{Text: r.Text, Tone: sessiontest.AgentTone, Length: r.Length, Fail: r.Fail}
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
