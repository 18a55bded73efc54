package providers

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/gemini"
)

func (p *Pool) gemini(model *agents.Model) (maker, []error) {
	key, access, problems := p.credentials(model.URL, model.APIKeyEnv, model.Access)
	return func(func(*agents.Model) llm.Model) llm.Model {
		return gemini.New(gemini.Config{URL: model.URL, Model: model.Model, APIKey: key, Access: access, HTTPClient: p.outside})
	}, problems
}
