package a2a_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	chat "github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/testkit/followertest"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
	"github.com/callengine/callengine/llm/llmtest"
)

// lentCascade wraps a cascade whose chat model gives reply's answers, with agent at http://claims.
func lentCascade(t *testing.T, agent *remote, reply func(chat.ChatCompletionRequest) scriptedchat.Reply) llm.Model {
	network := memnet.New()
	t.Cleanup(network.Close)
	network.Serve("claims", agent.handler())
	network.Serve("cascade", scriptedchat.New(scriptedchat.Options{Chat: reply, Transcribe: scriptedchat.ToneText}))
	config := cascade.Config{HTTPClient: network.Client()}
	config.STT.URL, config.STT.Model = "http://cascade/v1", "m"
	config.LLM, config.TTS = config.STT, config.STT
	client := a2a.NewClient(network.Client().Transport, func(string) string { return token })
	t.Cleanup(client.Close)
	t.Cleanup(func() { time.Sleep(time.Minute) }) // for a task's grace
	model := client.Wrap(cascade.New(config))
	if client.Wrap(model) != model {
		t.Error("a model was wrapped twice")
	}
	return model
}

func openRemote(t *testing.T, model llm.Model) *sessiontest.Session {
	s := sessiontest.Open(t, model)
	s.Prepare(llm.Setup{Format: audio.PCMU, EngineTurns: true, Remote: &llm.Remote{URL: "http://claims"}})
	s.Respond(llm.Prompt{})
	return s
}

func TestAnOrdinaryAgentFollowsThroughTheWrapper(t *testing.T) {
	followertest.Run(t, func(t *testing.T, reply func(llmtest.Knowledge) llmtest.Reply) llm.Model {
		return lentCascade(t, &remote{}, scriptedchat.Scripted(reply))
	})
}

func TestABusyVoiceKeepsTheAgentsWordsForTheNextReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, lifted := &remote{turns: []turn{opening}}, time.Now().Add(4*time.Second)
		s := openRemote(t, lentCascade(t, agent, func(chat.ChatCompletionRequest) scriptedchat.Reply {
			return scriptedchat.Reply{Text: "Read out.", BusyFor: time.Until(lifted)}
		}))
		busy, ok := errors.AsType[*llm.BusyError](sessiontest.Await[llm.ReplyDone](s).Err)
		if !ok {
			t.Fatalf("the events were %v", s.Kinds())
		}
		time.Sleep(busy.Wait)
		s.Respond(llm.Prompt{})
		if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || s.Said() != opening.says || len(agent.heard()) != 1 {
			t.Errorf("said %q, ending as %+v, and the agent heard %q", s.Said(), done, agent.heard())
		}
	})
}

func TestTheEnginesTurnsAreSentOnlyForRespond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := &remote{turns: []turn{opening}}
		s := openRemote(t, lentCascade(t, agent, func(chat.ChatCompletionRequest) scriptedchat.Reply { return scriptedchat.Reply{Text: "Read out."} }))
		f := s.Session.(llm.Follower)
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
