package providers

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func cascadeTeam(t *testing.T, stages string) *agents.Team {
	team, err := agents.LoadFS(fstest.MapFS{"team.yaml": {Data: []byte(`
models:
  local: {provider: cascade, ` + stages + `}
  voice: {provider: scripted}
agents: [{name: Desk, model: local, instructions: Help.}]`)}}, "team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return team
}

func TestACascadeNamesEachMissingKeyOnce(t *testing.T) {
	team := cascadeTeam(t, `stt: {model: m}, llm: {model: m, url: "https://chat.example.com/v1", api_key_env: CHAT_KEY}, tts: {model: m}`)
	err := newPool(t, nil).Connect(team, func(map[string]llm.Model) error { return nil })
	if err == nil || strings.Count(err.Error(), "OPENAI_API_KEY") != 1 || !strings.Contains(err.Error(), "CHAT_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestACascadeBorrowsAVoiceAndKeepsOpenAIsKeyFromOthers(t *testing.T) {
	chat := scriptedchat.New(scriptedchat.Options{Chat: func(openai.ChatCompletionRequest) scriptedchat.Reply {
		return scriptedchat.Reply{Text: "Hello.", Tone: tone.FirstFree}
	}})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Authorization"); key != "" {
			t.Errorf("the server was sent %q", key)
		}
		chat.ServeHTTP(w, r)
	}))
	defer server.Close()
	pasted := `{model: m, url: "` + server.URL + `/v1/chat/completions/"}`
	var model llm.Model
	err := newPool(t, map[string]string{"OPENAI_API_KEY": "sk-test"}).Connect(
		cascadeTeam(t, "stt: "+pasted+", llm: "+pasted+", tts: Voice"),
		func(models map[string]llm.Model) error { model = models["local"]; return nil })
	if err != nil {
		t.Fatal(err)
	}
	s := sessiontest.Open(t, model)
	s.Prepare(llm.Setup{Format: audio.PCMU, Voice: "cedar"})
	s.Respond(llm.Prompt{})
	if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || s.Said() != "Hello." {
		t.Fatalf("said %q, and ended as %+v", s.Said(), done)
	}
	if id := tone.Runs(audio.PCMU, s.Sound())[0].ID; id != tone.ForVoice("cedar") {
		t.Errorf("heard tone %d, not the realtime model's", id)
	}
}
