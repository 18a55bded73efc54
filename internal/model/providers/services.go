package providers

import (
	"errors"
	"fmt"
	"strings"

	"github.com/callengine/callengine/agents"
)

// checkRemotes reports the tokens that remote agents name and the environment lacks.
func (p *Pool) checkRemotes(team *agents.Team) (problems error) {
	for _, agent := range team.Agents {
		if r := agent.Remote; r != nil && r.TokenEnv != "" && strings.TrimSpace(p.getenv(r.TokenEnv)) == "" {
			problems = errors.Join(problems, fmt.Errorf("%s: the remote agent %q needs a token: set the environment variable %s", team.File, agent.Name, r.TokenEnv))
		}
	}
	return problems
}

// checkSummaries does the same for the model that sums up calls.
func (p *Pool) checkSummaries(team *agents.Team) error {
	if stage := team.Summaries; stage != nil && stage.APIKeyEnv != "" && p.stageKey(*stage) == "" && !isLocal(stage.URL) {
		return fmt.Errorf("%s: the summaries of calls need an API key: set the environment variable %s", team.File, stage.APIKeyEnv)
	}
	return nil
}
