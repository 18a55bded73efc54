package providers

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/gemini"
)

func (p *Pool) gemini(model *agents.Model) (maker, []error) {
	key, header, problems := p.credentials(model.URL, model.APIKeyEnv, model.Access)
	return func(func(*agents.Model) llm.Model) llm.Model {
		return gemini.New(gemini.Config{
			URL: model.URL, Model: model.Model, APIKey: key, APIKeyFile: model.APIKeyFile, Bearer: model.Bearer,
			Extra: &gemini.Extra{Header: header, Options: model.Options()}, HTTPClient: p.outside,
		})
	}, problems
}
