package cascade

import (
	"net/http"
	"testing"

	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/testkit/followertest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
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
			Chat:       scriptedchat.Scripted(script.Reply),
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
			Chat:       scriptedchat.Scripted(reply),
			Transcribe: scriptedchat.ToneText,
		})))
	})
}
