package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/command/replay"
	"github.com/callengine/callengine/internal/text/plural"
)

type replayCommand struct {
	Team      string        `required:"" placeholder:"FILE" help:"The changed team. Its real models are used, at your cost."`
	Remote    remote        `embed:""`
	Call      []string      `placeholder:"ID" help:"Replay this call, whatever its age or team. Repeat it for more."`
	Since     time.Duration `default:"24h" help:"Replay the ended calls of the team's name that started within this time."`
	Limit     int           `default:"50" help:"At most so many, newest first."`
	Policies  bool          `help:"Compare the context policies on each handoff instead."`
	MaxTokens int           `default:"1000000" help:"Stop once the models have read and written so many tokens."`
	Parallel  int           `default:"4" help:"Calls at once."`
	JSON      bool          `help:"Print JSON."`
	HTML      string        `name:"html" placeholder:"FILE" help:"Also write the report as a page."`
}

// Validate is called by the flag parser.
func (c replayCommand) Validate() error {
	if c.Since <= 0 || c.Limit < 1 || c.MaxTokens < 1 || c.Parallel < 1 {
		return errors.New("--since, --limit, --max-tokens and --parallel must be more than zero")
	}
	return nil
}

type replayReport interface {
	Lines() []string
	WriteHTML(io.Writer) error
	Compared() bool
}

func (c replayCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	if err := checkReportFile("--html", c.HTML); err != nil {
		return err
	}
	team, err := agents.Load(c.Team)
	if err != nil {
		return err
	}
	server, err := c.Remote.client()
	if err != nil {
		return err
	}
	calls, err := c.choose(ctx, server, team)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Replaying %s on the models of %s. It stops at %d tokens (--max-tokens), and sends none of the team's requests.\n",
		plural.Count(len(calls), "call"), safe(c.Team), c.MaxTokens)

	bar := bench.NewProgress("")
	options := replay.Options{
		Team: team, Calls: calls, Tokens: c.MaxTokens, Parallel: c.Parallel,
		Progress: func(done int) { bar.Show("calls", done, len(calls)) },
		Events: func(ctx context.Context, id string) ([]call.Event, error) {
			record, err := server.Call(ctx, id)
			return record.Events, err
		},
	}
	var report replayReport
	if options.Progress(0); c.Policies {
		report, err = replay.Policies(ctx, options)
	} else {
		report, err = replay.Run(ctx, options)
	}
	if bar.Clear(); err != nil {
		return err
	}
	if err = errors.Join(c.print(report), c.writeHTML(report)); err == nil && !report.Compared() {
		err = errors.New("nothing could be compared")
	}
	return err
}

// choose finds a wrong ID before anything is spent.
func (c replayCommand) choose(ctx context.Context, server *client.Client, team *agents.Team) (ids []string, err error) {
	for _, id := range c.Call {
		if id = strings.TrimSpace(id); id == "" {
			return nil, errors.New("--call needs the ID of a call")
		} else if _, err := server.Call(ctx, id); err != nil {
			return nil, fmt.Errorf("the call %s: %w", id, err)
		} else if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		return ids, nil
	}
	return replay.Recent(ctx, server, team, c.Since, c.Limit)
}

func (c replayCommand) print(report replayReport) error {
	if !c.JSON {
		return printLines("", report.Lines())
	}
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return printLines("", []string{string(data)})
}

func (c replayCommand) writeHTML(report replayReport) error {
	if c.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(c.HTML, page.Bytes(), 0o600) // it holds callers' words
}

// checkReportFile also keeps `--junit *.test.yaml` from writing over the first test.
func checkReportFile(flag, path string) error {
	if name := strings.ToLower(path); strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml") {
		return fmt.Errorf("%s writes %s, and will not write it to %s", flag, map[string]string{"--junit": "XML", "--html": "a page"}[flag], path)
	}
	if err := checkWritable(path); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
