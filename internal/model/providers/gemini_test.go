package providers

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/geminitest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func TestGeminiTakesItsOwnKeyAndModel(t *testing.T) {
	connect := func(settings string, env map[string]string) (model llm.Model, err error) {
		team, err := agents.Parse("team.yaml", []byte("models: {main: {provider: Gemini"+settings+"}}\nagents: [{name: Desk, instructions: Help.}]"))
		if err != nil {
			t.Fatal(err)
		}
		err = newPool(t, env).Connect(team, func(models map[string]llm.Model) error {
			model = models["main"]
			return nil
		})
		return model, err
	}
	if _, err := connect("", map[string]string{"OPENAI_API_KEY": "other"}); err == nil || !strings.Contains(err.Error(), "GEMINI_API_KEY") {
		t.Errorf("with no key: %v", err)
	}

	server := geminitest.New(geminitest.Options{Key: "key"})
	site := httptest.NewServer(server)
	t.Cleanup(site.Close)
	t.Cleanup(server.Close)
	model, err := connect(", url: 'ws://"+site.Listener.Addr().String()+"'", map[string]string{"GEMINI_API_KEY": "key\n"})
	if err != nil {
		t.Fatal(err)
	}
	s := sessiontest.Open(t, model)
	s.Prepare(llm.Setup{Format: audio.PCMU})
	s.Respond(llm.Prompt{})
	sessiontest.Await[llm.Audio](s)
	if name := server.Asked()[0].Model; name != "models/gemini-3.8-live" {
		t.Errorf("the model is %s", name)
	}
}
