package providers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// Supply gives the pool an embedding program's own models, which take the place
// of a team's models of those names. It comes before Connect.
func (p *Pool) Supply(models map[string]llm.Model) { p.supplied = models }

// checkSupplied catches a misspelt name, which would leave the provider's model in use.
func (p *Pool) checkSupplied(teams []*agents.Team) error {
	var models []*agents.Model
	var files []string
	for _, team := range teams {
		models, files = append(models, team.Models...), append(files, team.File)
	}
	for name, model := range p.supplied {
		if model == nil {
			return fmt.Errorf("the model given for %q is nil", name)
		}
		if !slices.ContainsFunc(models, func(m *agents.Model) bool { return m.Name == name }) {
			return fmt.Errorf("a model was given for %q, which is not among the models of %s", name, strings.Join(files, " or "))
		}
	}
	return nil
}
