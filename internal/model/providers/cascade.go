package providers

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
)

func (p *Pool) cascade(model *agents.Model) (maker, []error) {
	var problems []error
	stage := func(stage agents.Stage) (struct{ URL, Model, APIKey string }, *llm.Access) {
		key, access, more := p.credentials(stage.URL, stage.APIKeyEnv, stage.Access)
		problems = append(problems, more...)
		return struct{ URL, Model, APIKey string }{stage.URL, stage.Model, key}, access
	}
	c, config := model.Cascade, cascade.Config{HTTPClient: p.outside}
	config.STT, config.STTAccess = stage(c.STT)
	config.LLM, config.LLMAccess = stage(c.LLM)
	config.TTS, config.TTSAccess = stage(c.TTS)
	return func(other func(*agents.Model) llm.Model) llm.Model {
		if c.Voice != nil {
			config.Voice = other(c.Voice)
		}
		return cascade.New(config)
	}, problems
}
