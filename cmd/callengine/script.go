package main

import (
	"errors"

	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/node/server"
)

// followScript has the models of a node's teams follow a conversation file.
func followScript(path string, config *server.Config) (*teamtest.Script, error) {
	if config.Team == nil {
		return nil, errors.New("--script needs a team: name one with --team")
	}
	script, err := teamtest.LoadScript(path, config.Team, config.Others...)
	if err == nil {
		config.Models, config.OnEvent, config.MaxCalls = script.Models, script.Notice, 1
	}
	return script, err
}
