package server

import (
	// The zones of timezone(), for a machine that has no zone files.
	_ "time/tzdata"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// SetTeam gives new calls another team. After an error, the old one stays.
func (s *Server) SetTeam(team *agents.Team) error {
	err := s.providers.Connect(team, func(models map[string]llm.Model) error { return s.Engine().SetTeam(team, models) })
	if err == nil {
		s.config.warnOfIdleTools(team)
	}
	return err
}

// warnOfIdleTools is not the team file's check, since only a node knows the Go functions.
func (c Config) warnOfIdleTools(team *agents.Team) {
	for _, agent := range team.Agents {
		for _, tool := range agent.Tools {
			if len(tool.Operations) == 0 && tool.Reply.IsZero() && c.Tools[tool.Name] == nil {
				c.Log.Warn().Str("agent", agent.Name).Str("tool", tool.Name).Int("line", tool.Line).
					Msg("the tool does nothing: it has no operations, no reply and no Go function")
			}
		}
	}
}
