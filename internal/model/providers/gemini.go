package providers

import (
	"fmt"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/gemini"
)

const providerGemini = "gemini"

func (p *Pool) checkGemini(team *agents.Team, model *agents.Model) error {
	if p.key(model) == "" && !isLocal(model.URL) {
		return fmt.Errorf("%s: the model %q needs an API key: set the environment variable %s", team.File, model.Name, model.APIKeyEnv)
	}
	return nil
}

func (p *Pool) addGeminis(team *agents.Team, models map[string]llm.Model) {
	for _, model := range team.Models {
		if model.Provider == providerGemini && models[model.Name] == nil {
			models[model.Name] = gemini.New(gemini.Config{URL: model.URL, Model: model.Model, APIKey: p.key(model)})
		}
	}
}
