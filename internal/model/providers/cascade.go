package providers

import (
	"errors"
	"fmt"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/cascade"
)

// checkCascade reports the keys that a cascade names and the environment lacks.
func (p *Pool) checkCascade(team *agents.Team, model *agents.Model) (problems error) {
	reported := map[string]bool{}
	for _, stage := range []agents.Stage{model.Cascade.STT, model.Cascade.LLM, model.Cascade.TTS} {
		if name := stage.APIKeyEnv; name != "" && p.stageKey(stage) == "" && !isLocal(stage.URL) && !reported[name] {
			reported[name] = true
			problems = errors.Join(problems, fmt.Errorf("%s: the model %q needs an API key: set the environment variable %s", team.File, model.Name, name))
		}
	}
	return problems
}

// addCascades comes after the realtime models, since one of them may be a voice.
func (p *Pool) addCascades(team *agents.Team, models map[string]llm.Model) {
	for _, model := range team.Models {
		if c := model.Cascade; c != nil && models[model.Name] == nil {
			config := cascade.Config{STT: p.stage(c.STT), LLM: p.stage(c.LLM), TTS: p.stage(c.TTS)}
			if c.Voice != nil {
				config.Voice = models[c.Voice.Name]
			}
			models[model.Name] = cascade.New(config)
		}
	}
}

func (p *Pool) stage(stage agents.Stage) (settings struct{ URL, Model, APIKey string }) {
	settings.URL, settings.Model, settings.APIKey = stage.URL, stage.Model, p.stageKey(stage)
	return settings
}

func (p *Pool) stageKey(stage agents.Stage) string {
	return strings.TrimSpace(p.getenv(stage.APIKeyEnv))
}
