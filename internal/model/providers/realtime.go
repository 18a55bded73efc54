package providers

import (
	"cmp"
	"fmt"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

func (p *Pool) openAI(model *agents.Model) (maker, []error) { return p.realtime(model, openai.New) }
func (p *Pool) xAI(model *agents.Model) (maker, []error)    { return p.realtime(model, openai.NewXAI) }

func (p *Pool) realtime(model *agents.Model, connect func(openai.Config) *openai.Model) (maker, []error) {
	key, access, problems := p.credentials(model.URL, model.APIKeyEnv, model.Access)
	if last := len(problems) - 1; last >= 0 {
		problems[last] = fmt.Errorf("%w, or try the team with `provider: scripted`", problems[last])
	}
	return func(func(*agents.Model) llm.Model) llm.Model {
		return connect(openai.Config{
			URL: model.URL, Model: model.Model, Transcription: model.Transcription,
			APIKey: key, Access: access, HTTPClient: p.outside,
		})
	}, problems
}

func (p *Pool) scripted(model *agents.Model) (maker, []error) {
	return func(func(*agents.Model) llm.Model) llm.Model {
		return openai.New(openai.Config{
			URL: cmp.Or(model.URL, "ws://"+genericHost), Model: model.Model, Transcription: model.Transcription, HTTPClient: p.inside,
		})
	}, nil
}
