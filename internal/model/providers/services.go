package providers

import (
	"errors"
	"fmt"

	"github.com/callengine/callengine/agents"
)

// checkRemotes reports the tokens that remote agents name and the environment lacks.
func (p *Pool) checkRemotes(team *agents.Team) (problems error) {
	for _, agent := range team.Agents {
		if r := agent.Remote; r != nil && r.TokenEnv != "" && p.env(r.TokenEnv) == "" {
			problems = errors.Join(problems, fmt.Errorf("%s: the remote agent %q needs a token: set the environment variable %s", team.File, agent.Name, r.TokenEnv))
		}
	}
	return problems
}

// checkSummaries does the same for the model that sums up calls.
func (p *Pool) checkSummaries(team *agents.Team) (all error) {
	if stage := team.Summaries; stage != nil {
		_, _, problems := p.credentials(stage.URL, stage.APIKeyEnv, stage.Access)
		for _, problem := range problems {
			all = errors.Join(all, fmt.Errorf("%s: the model that writes the summaries of calls %w", team.File, problem))
		}
	}
	return all
}
