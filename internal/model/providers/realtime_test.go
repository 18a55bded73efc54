package providers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func connectMain(t *testing.T, folder, settings string, env map[string]string) (model llm.Model, err error) {
	team, err := agents.Parse(filepath.Join(folder, "team.yaml"), []byte("models: {main: {"+settings+"}}\nagents: [{name: Desk, instructions: Help.}]"))
	if err != nil {
		t.Fatal(err)
	}
	err = newPool(t, env).Connect(team, func(models map[string]llm.Model) error {
		model = models["main"]
		return nil
	})
	return model, err
}

func TestATeamFilesAccessReachesARealtimeServer(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "token"), []byte("t0ken\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for provider, want := range map[string]string{
		"openai": "gpt-realtime-2.1 [Bearer t0ken] [] [p1] realtime low 1.1 audio/pcmu",
		"xai":    "grok-voice-latest [Bearer t0ken] [] [p1]  low 1.1 audio/pcmu",
	} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			if err != nil {
				return
			}
			var update struct {
				Session struct {
					Type      string
					Reasoning struct{ Effort string }
					Audio     struct {
						Output struct {
							Speed  float64
							Format struct{ Type string }
						}
					}
				}
			}
			if _, message, err := conn.Read(r.Context()); err == nil && json.Unmarshal(message, &update) == nil {
				s := update.Session
				got := fmt.Sprintln(r.URL.Query().Get("model"), r.Header["Authorization"], r.Header["Api-Key"], r.Header["Openai-Project"],
					s.Type, s.Reasoning.Effort, s.Audio.Output.Speed, s.Audio.Output.Format.Type)
				if got != want+"\n" {
					t.Errorf("%s: got %s", provider, got)
				}
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(`{"type":"session.updated"}`))
			}
			_ = conn.Close(websocket.StatusNormalClosure, "")
		}))
		t.Cleanup(site.Close)
		model, err := connectMain(t, folder, "provider: "+provider+", url: 'ws://"+site.Listener.Addr().String()+"/openai/v1/realtime', "+
			"api_key_file: token, auth: bearer, headers: {OpenAI-Project: '{{env.PROJECT}}'}, options: {reasoning: {effort: low}, audio: {output: {speed: 1.1}}}",
			map[string]string{"PROJECT": "p1"})
		if err != nil {
			t.Fatal(err)
		}
		s := sessiontest.Open(t, model)
		s.Prepare(llm.Setup{Format: audio.PCMU})
		sessiontest.Await[llm.Ready](s)
	}
}

func TestWhatIsMissingIsNamedAtTheStart(t *testing.T) {
	for settings, want := range map[string]string{
		"provider: xai":                         "XAI_API_KEY",
		"provider: openai, api_key_file: token": "token: no such file",
		"provider: openai, url: 'ws://127.0.0.1:9', headers: {X-Team: '{{env.TEAM}}'}": "X-Team",
	} {
		if _, err := connectMain(t, t.TempDir(), settings, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}
