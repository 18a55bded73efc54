package providers

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
)

func (p *Pool) cascade(model *agents.Model) (maker, []error) {
	var problems []error
	stage := func(stage agents.Stage) struct{ URL, Model, APIKey string } {
		key, _, more := p.credentials(stage.URL, stage.APIKeyEnv, stage.Access)
		problems = append(problems, more...)
		return struct{ URL, Model, APIKey string }{stage.URL, stage.Model, key}
	}
	c := model.Cascade
	config := cascade.Config{STT: stage(c.STT), LLM: stage(c.LLM), TTS: stage(c.TTS)}
	return func(other func(*agents.Model) llm.Model) llm.Model {
		if c.Voice != nil {
			config.Voice = other(c.Voice)
		}
		return cascade.New(config)
	}, problems
}
