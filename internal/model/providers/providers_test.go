package providers

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

func newPool(t *testing.T, env map[string]string) *Pool {
	pool := NewPool(func(name string) string { return env[name] })
	t.Cleanup(pool.Close)
	return pool
}

func TestTheExampleIsScriptedOnlyWithoutAKey(t *testing.T) {
	for key, want := range map[string]bool{"": true, " \n": true, "sk-test": false} {
		team, err := newPool(t, map[string]string{"OPENAI_API_KEY": key}).Example()
		if err != nil || Scripted(team) != want {
			t.Errorf("with the key %q: want scripted %v; error %v", key, want, err)
		}
	}
}

func TestAnOwnTeamNamesEveryMissingKey(t *testing.T) {
	team, err := agents.LoadFS(fstest.MapFS{"team.yaml": {Data: []byte(`
models:
  main: {provider: openai, model: m, fallback: spare}
  spare: {provider: openai, model: m, api_key_env: SPARE_KEY}
agents: [{name: Desk, model: main, instructions: Help.}]`)}}, "team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	err = newPool(t, nil).Connect(team, func(map[string]llm.Model) error {
		t.Error("the team was given models")
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "OPENAI_API_KEY") || !strings.Contains(err.Error(), "SPARE_KEY") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyLocalServersMayHaveNoKey(t *testing.T) {
	pool := newPool(t, nil)
	for address, local := range map[string]bool{
		"":                                false,
		"wss://proxy.example.com/v1":      false,
		"wss://localhost.example.com/v1":  false,
		"ws://127.0.0.1:8000/v1/realtime": true,
		"ws://model:8000/v1/realtime":     true,
		"wss://[::1]:8443/v1":             true,
		"wss://10.0.0.7/v1":               true,
	} {
		if _, problems := pool.openAI(&agents.Model{URL: address, APIKeyEnv: "KEY"}); (problems == nil) != local {
			t.Errorf("%q: got %v", address, problems)
		}
	}
}
