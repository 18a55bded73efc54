package main

import (
	"errors"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/node/server"
)

// followScript has the models of a node's team follow a conversation file.
func followScript(path string, team *agents.Team, config *server.Config) (*teamtest.Script, error) {
	if team == nil {
		return nil, errors.New("--script needs a team: name one with --team")
	}
	script, err := teamtest.LoadScript(path, team)
	if err == nil {
		config.Models, config.OnEvent, config.MaxCalls = script.Models, script.Notice, 1
	}
	return script, err
}
