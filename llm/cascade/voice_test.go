package cascade

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func TestARealtimeModelAsTheSpeechStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		realtime := scripted.New(scripted.Options{})
		defer realtime.Close()
		routes := http.NewServeMux()
		routes.Handle("/v1/realtime", realtime)
		routes.Handle("/v1/chat/completions", scriptedchat.New(scriptedchat.Options{
			Chat: func(openai.ChatCompletionRequest) scriptedchat.Reply { return scriptedchat.Reply{Text: "Hello."} },
		}))
		config := configFor(t, routes)
		config.TTS.Model = "gpt-realtime-2.1-mini"
		s := sessiontest.Open(t, New(config))
		s.Prepare(llm.Setup{Format: audio.PCMU})
		s.Respond(llm.Prompt{})
		if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || len(sessiontest.All[llm.Audio](s)) == 0 || s.Said() != "Hello." {
			t.Errorf("said %q, ending as %+v", s.Said(), done)
		}
	})
}
