package main

import (
	"fmt"
	"os"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/text/plural"
)

type validateCommand struct {
	File   string `arg:"" help:"The team file."`
	Strict bool   `help:"Fail on warnings too."`
	Graph  bool   `help:"Print the team as a Mermaid graph."`
}

func (c validateCommand) Run() error {
	team, err := agents.Load(c.File)
	if err != nil {
		return err
	}
	for _, warning := range team.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", safe(warning.String()))
	}
	if c.Strict && len(team.Warnings) > 0 {
		return fmt.Errorf("%s has %s, which --strict does not allow", c.File, plural.Count(len(team.Warnings), "warning"))
	}
	if c.Graph {
		_, err = fmt.Print(safeLines(team.Mermaid()))
		return err
	}
	edges := 0
	for _, agent := range team.Agents {
		edges += len(agent.Handoffs)
	}
	_, err = fmt.Println(safe(fmt.Sprintf("%s is valid: %s, %s", c.File, plural.Count(len(team.Agents), "agent"), plural.Count(edges, "handoff"))))
	return err
}
