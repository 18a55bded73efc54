package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/check"
	"github.com/callengine/callengine/internal/model/providers"
	"github.com/callengine/callengine/internal/text/plural"
)

type checkCommand struct {
	Team  string `placeholder:"FILE" help:"The team file (default: the built-in example)."`
	Model string `placeholder:"NAME" help:"Try only this entry of the team's models."`
	Save  string `placeholder:"DIR" help:"Keep the traffic in this folder, without keys or sound."`
	JSON  bool   `help:"Print the results as JSON, which bench --profile reads."`
}

func (c checkCommand) Run(log zerolog.Logger) error {
	team, err := loadTeam(c.Team, log)
	if team == nil && err == nil {
		team, err = exampleToCheck()
	}
	if err != nil {
		return err
	}
	plan, err := check.New(check.Options{Team: team, Model: c.Model, Save: c.Save})
	if err != nil {
		return err
	}
	lines := io.Writer(os.Stdout)
	if c.JSON {
		lines = os.Stderr
	}
	_, _ = fmt.Fprintln(lines, plan.Cost())

	ctx, stop := interruptible()
	defer stop()
	report, err := plan.Run(ctx, func(model *check.Model, result check.Check) { printCheck(lines, model, result) })
	if err != nil {
		return err
	}
	printTotals(lines, report)
	if c.JSON {
		if _, err := fmt.Println(safeLines(string(indented(report)))); err != nil {
			return err
		}
	}
	if failed := report.Count(check.Failed); failed > 0 {
		return fmt.Errorf("%s failed", plural.Count(failed, "check"))
	}
	return nil
}

func indented(report check.Report) []byte {
	text, _ := json.MarshalIndent(report, "", "  ") // it holds only text and numbers
	return text
}

func exampleToCheck() (*agents.Team, error) {
	pool := providers.NewPool(nil)
	defer pool.Close()
	team, err := pool.Example()
	if err == nil && providers.Scripted(team) {
		team.Models[0].URL = "" // the example's own script knows only its own conversation
	}
	return team, err
}

func printCheck(w io.Writer, model *check.Model, c check.Check) {
	if len(model.Checks) == 1 {
		_, _ = fmt.Fprintf(w, "\n%s (%s)\n", safe(model.Name), model.Provider)
	}
	detail := c.Detail
	if c.MS != nil && c.Status == check.OK {
		detail = fmt.Sprintf("%d ms %s", *c.MS, detail)
	}
	_, _ = fmt.Fprintf(w, "  %-7s  %-20s %s\n", c.Status, safe(c.Name), safe(detail))
	if c.Advice != "" {
		_, _ = fmt.Fprintf(w, "%32s%s\n", "", safe(c.Advice))
	}
}

func printTotals(w io.Writer, report check.Report) {
	var replies, tokens int
	for _, model := range report.Models {
		replies, tokens = replies+model.Used.Replies, tokens+model.Used.InputTokens+model.Used.OutputTokens
	}
	_, _ = fmt.Fprintf(w, "\n%d passed, %d failed, %s. Replies: %d. Tokens that the providers reported: %d.\n",
		report.Count(check.OK), report.Count(check.Failed), plural.Count(report.Count(check.Warning), "warning"), replies, tokens)
}
