package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/explain"
)

type explainCommand struct {
	SessionID string `arg:"" help:"The call."`
	Remote    remote `embed:""`
	Field     string `placeholder:"NAME" help:"Follow one field, userdata key or memory through the call."`
	Value     string `placeholder:"TEXT" help:"Follow one value, whatever its name."`
	JSON      bool   `help:"Print JSON."`
}

func (c explainCommand) Run() error {
	events, err := c.Remote.eventsOf(c.SessionID)
	if err != nil {
		return err
	}
	explanation := explain.Call(events, explain.Question{Field: c.Field, Value: c.Value})
	if !c.JSON {
		return printLines("", explanation.Lines())
	}
	data, err := json.Marshal(explanation)
	if err != nil {
		return err
	}
	return printLines("", []string{string(data)})
}

// eventsOf reads the events that a call has so far.
func (r remote) eventsOf(sessionID string) ([]call.Event, error) {
	server, err := r.client()
	if err != nil {
		return nil, err
	}
	ctx, stop := interruptible()
	defer stop()
	record, err := server.Call(ctx, strings.TrimSpace(sessionID))
	return record.Events, err
}

func printLines(indent string, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Println(indent + safe(line)); err != nil {
			return err
		}
	}
	return nil
}
