package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/client"
)

// remote is the flags of a command that reads from a running server.
type remote struct {
	Server string `default:"http://127.0.0.1:8080" placeholder:"URL" help:"The server (default: ${default})."`
	APIKey string `placeholder:"KEY" help:"Its API key."`
}

func (r remote) client() (*client.Client, error) { return client.New(r.Server, r.APIKey) }

type eventsCommand struct {
	Remote remote   `embed:""`
	Follow bool     `short:"f" help:"Print new events as they happen. With --call, the whole call until it ends."`
	Type   []string `placeholder:"TYPE" help:"Only events of these types, such as agent.handoff."`
	Call   string   `placeholder:"ID" help:"Only the events of this call."`
	JSON   bool     `help:"Print JSON Lines."`
}

func (c eventsCommand) Run(log zerolog.Logger) error {
	server, err := c.Remote.client()
	if err != nil {
		return err
	}
	for _, name := range c.Type {
		if types := event.Types(); !slices.Contains(types, name) { // only a warning: a newer server may have more
			log.Warn().Msgf("no event has the type %q; the types are: %s", name, strings.Join(types, ", "))
		}
	}
	ctx, stop := interruptible()
	defer stop()
	format := eventLine
	if c.JSON {
		format = eventJSON
	}
	err = server.Events(ctx, client.Query{
		Types: c.Type, SessionID: strings.TrimSpace(c.Call), Follow: c.Follow, FromStart: !c.Follow,
		OnGap:   func() { log.Warn().Msg("some events were trimmed from the stream before they were read") },
		OnRetry: func(err error) { log.Warn().Err(err).Msg("reconnecting") },
	}, func(e call.Event) error {
		line, err := format(e)
		if err == nil {
			_, err = fmt.Println(safe(line))
		}
		return err
	})
	if c.Follow && errors.Is(err, context.Canceled) {
		return nil // Ctrl-C is how following ends
	}
	return err
}

func eventJSON(e call.Event) (string, error) {
	line, err := json.Marshal(e)
	return string(line), err
}

var typeWidth = len(slices.MaxFunc(event.Types(), func(a, b string) int { return len(a) - len(b) }))

func eventLine(e call.Event) (string, error) {
	return fmt.Sprintf("%s  %s  %3d  %-*s  %s",
		e.Time.Local().Format("2006-01-02 15:04:05.000"), e.SessionID, e.Seq, typeWidth, e.Type, describe(e)), nil
}
