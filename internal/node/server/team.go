package server

import (
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/aftercall"
	"github.com/callengine/callengine/llm"
)

// SetTeam gives new calls other teams, in place of all. After an error, the old ones stay.
func (s *Server) SetTeam(teams ...*agents.Team) error {
	return s.connect(teams, func(staff []call.Staff) error { return s.Engine().SetTeams(staff...) })
}

// connect gives use each team with its models.
func (s *Server) connect(teams []*agents.Team, use func([]call.Staff) error) error {
	for _, team := range teams {
		if err := aftercall.CheckSecrets(team, s.config.Getenv); err != nil {
			return err
		}
	}
	err := s.providers.ConnectAll(teams, func(models []map[string]llm.Model) error {
		staff := make([]call.Staff, len(teams))
		for i, team := range teams {
			staff[i] = call.Staff{Team: team, Models: models[i]}
		}
		return use(staff)
	})
	if err != nil {
		return err
	}
	for _, team := range teams {
		if len(team.Webhooks) > 0 {
			s.calls.QueueDeliveries()
		}
		s.config.warnOfIdleTools(team)
		if len(teams) > 1 {
			s.config.Log.Info().Str("file", team.File).Str("team", team.Name).Str("team_version", team.Version).Int("weight", team.Weight).Msg("serving a team")
		}
	}
	return nil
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
