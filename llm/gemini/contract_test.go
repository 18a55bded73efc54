package gemini

import (
	"net/http"
	"testing"

	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/followertest"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/llmtest"
)

const testKey = "test-key"

func modelOf(t testing.TB, handler http.Handler) *Model {
	network := memnet.New()
	network.Serve("gemini.test", handler)
	t.Cleanup(network.Close)
	return New(Config{URL: "ws://gemini.test", APIKey: testKey + "\n", HTTPClient: network.Client()})
}

// serve fails the test if the client breaks a rule of the protocol.
func serve(t *testing.T, options geminitest.Options) (*Model, *geminitest.Server) {
	options.Profile = scripted.Standard
	server := geminitest.New(options)
	model := modelOf(t, server)
	t.Cleanup(func() {
		server.Close()
		for _, violation := range server.Violations() {
			t.Error(violation)
		}
	})
	return model, server
}

func TestContract(t *testing.T) {
	llmtest.Run(t, llmtest.Provider{Start: func(t *testing.T, script llmtest.Script) llmtest.Backend {
		options := geminitest.Options{
			Key:        testKey,
			Transcribe: func(scripted.Context, []byte) string { return script.Transcript },
			Script:     func(c scripted.Context) scripted.Reply { return scriptedReply(script.Reply(knowledgeOf(c))) },
		}
		if script.WrongKey {
			options.Key = "another"
		}
		model, server := serve(t, options)
		return llmtest.Backend{Model: model, Drop: server.Drop}
	}})
}

func TestFollowerContract(t *testing.T) {
	followertest.Run(t, func(t *testing.T, reply func(llmtest.Knowledge) llmtest.Reply) llm.Model {
		model, _ := serve(t, geminitest.Options{Script: func(c scripted.Context) scripted.Reply { return scriptedReply(reply(knowledgeOf(c))) }})
		return model
	})
}

func knowledgeOf(c scripted.Context) llmtest.Knowledge {
	k := llmtest.Knowledge{Instructions: c.Instructions}
	for _, tool := range c.Tools {
		k.Tools = append(k.Tools, tool.Name)
	}
	for _, item := range c.Items {
		switch item.Kind {
		case scripted.ToolResult:
			k.Results = append(k.Results, item.Text)
		case scripted.User, scripted.Assistant:
			k.Conversation += item.Text + "\n"
		}
	}
	return k
}

func scriptedReply(reply llmtest.Reply) (r scripted.Reply) {
	if reply.Fail { // Gemini has no other way to fail a reply and keep the socket
		return scripted.Reply{Parts: hello.Parts, Outcome: scripted.TextOnly}
	}
	if reply.Text != "" {
		r.Parts = append(r.Parts, scripted.Part{Text: reply.Text, Tone: sessiontest.AgentTone, Length: reply.Length})
	}
	if reply.Tool != "" {
		r.Parts = append(r.Parts, scripted.Call(reply.Tool, reply.Arguments))
	}
	return r
}
