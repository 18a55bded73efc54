package a2a_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	chat "github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
)

func TestTheEnginesTurnsAreSentOnlyForRespond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, agent := memnet.New(), &remote{turns: []turn{opening}}
		defer network.Close()
		network.Serve("claims", agent.handler())
		network.Serve("cascade", scriptedchat.New(scriptedchat.Options{
			Chat:       func(chat.ChatCompletionRequest) scriptedchat.Reply { return scriptedchat.Reply{Text: "Read out."} },
			Transcribe: scriptedchat.ToneText,
		}))
		config := cascade.Config{HTTPClient: network.Client()}
		config.STT.URL, config.STT.Model = "http://cascade/v1", "m"
		config.LLM, config.TTS = config.STT, config.STT
		client := a2a.NewClient(network.Client().Transport, func(string) string { return token })
		defer client.Close()
		model := client.Wrap(cascade.New(config))
		if client.Wrap(model) != model {
			t.Error("a model was wrapped twice")
		}

		s := sessiontest.Open(t, model)
		defer time.Sleep(time.Minute) // for the task's grace
		defer s.Close()
		f := s.Session.(llm.Follower)
		s.Prepare(llm.Setup{Format: audio.PCMU, EngineTurns: true, Remote: &llm.Remote{URL: "http://claims"}})
		s.Respond(llm.Prompt{})
		sessiontest.Await[llm.ReplyDone](s)
		say := func(id string, tone int, continues bool) string {
			s.Play(audio.PCMU, tone, 400*time.Millisecond)
			f.Commit(id, continues)
			defer time.Sleep(5 * time.Second)
			return sessiontest.Await[llm.Transcript](s).Text
		}
		say("cough", 14, false)
		f.Forget("cough")
		say("a", 15, false)
		whole := say("b", 16, true)
		if len(agent.heard()) != 1 || len(sessiontest.All[llm.ReplyStarted](s)) != 1 {
			t.Errorf("before Respond the agent heard %q, and the events were %v", agent.heard(), s.Kinds())
		}
		s.Respond(llm.Prompt{})
		if sessiontest.Await[llm.ReplyDone](s); whole == "" || !slices.Equal(agent.heard()[1:], []string{whole}) {
			t.Errorf("the agent heard %q, want %q", agent.heard(), whole)
		}
	})
}
