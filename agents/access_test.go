package agents

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// Programs compare these with ==, so none may gain a map or a slice.
var _ = map[Model]map[Stage]map[Cascade]bool{}

func TestAccessToAHostedModel(t *testing.T) {
	dir := t.TempDir()
	team, err := Parse(filepath.Join(dir, "team.yaml"), []byte(`
vars: {region: eu}
models:
  main:
    provider: openai
    api_key_file: secrets/token
    auth: bearer
    headers: {openai-project: "{{env.PROJECT}}-{{vars.region}}"}
    options: {reasoning: {effort: low}, audio: {input: {transcription: {prompt: Acme}}, output: {speed: 1.1}}}
agents: [{name: A, conversation: {context: summary}}]`))
	if err != nil {
		t.Fatal(err)
	}
	m := team.Models[0]
	same(t, "key", []any{m.APIKeyFile, m.APIKeyEnv, m.Bearer}, []any{filepath.Join(dir, "secrets", "token"), "", true})
	options, _ := json.Marshal(m.Options())
	same(t, "options", string(options), `{"audio":{"input":{"transcription":{"prompt":"Acme"}},"output":{"speed":1.1}},"reasoning":{"effort":"low"}}`)
	same(t, "the summaries' key", team.Summaries.APIKeyFile, m.APIKeyFile)
	same(t, "the summaries' options", team.Summaries.Options(), map[string]any(nil))

	header, err := m.Headers.Fill(func(string) string { return "p1\r\nX: y" })
	same(t, "headers", []any{header, err}, []any{http.Header{"Openai-Project": {"p1  X: y-eu"}}, nil})
	if _, err := m.Headers.Fill(func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), "PROJECT is not set") {
		t.Errorf("with the variable unset: %v", err)
	}
}

func TestXAIDefaults(t *testing.T) {
	m := mustLoad(t, model("provider: xai")).Models[0]
	same(t, "model", *m, Model{Name: "m", Provider: "xai", Model: "grok-voice-latest", APIKeyEnv: "XAI_API_KEY", Transcription: "grok-transcribe"})
	header, err := m.Headers.Fill(nil)
	same(t, "headers", []any{header, err}, []any{http.Header{}, nil})
}

func TestAStageKeepsItsQuery(t *testing.T) {
	c := mustLoad(t, model("provider: cascade, stt: {model: m}, tts: {model: m}, llm: {model: m, url: 'https://h/deployments/d/chat/completions?api-version=1'}")).Models[0].Cascade
	same(t, "url", c.LLM.URL, "https://h/deployments/d?api-version=1")
}
