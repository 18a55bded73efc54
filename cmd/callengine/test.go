package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/text/plural"
)

type testCommand struct {
	Files    []string `arg:"" optional:"" name:"file" help:"Conversation files."`
	Team     string   `placeholder:"FILE" help:"The team of the tests that name none (default: team.yaml beside each)."`
	JUnit    string   `name:"junit" placeholder:"FILE" help:"Also write the results as JUnit XML."`
	FromCall string   `placeholder:"ID" help:"Print a conversation file that replays this call of the server's."`
	Remote   remote   `embed:""`

	Live       bool    `help:"Use the team's real models, at your cost."`
	Repeat     int     `default:"1" help:"With --live, run each test so many times."`
	MinPass    float64 `default:"1" help:"With --live, the share of a test's runs that must pass, such as 0.9."`
	Speak      bool    `help:"With --live, have the team's speech model say the caller's lines."`
	VoiceModel string  `placeholder:"FILE" help:"A copy of silero_vad.onnx, or none, for spoken lines (default: fetched once, if the team needs it)."`
}

// Validate is called by the flag parser.
func (c testCommand) Validate() error {
	switch {
	case c.Repeat < 1:
		return errors.New("--repeat must be at least 1")
	case !(c.MinPass > 0 && c.MinPass <= 1):
		return errors.New("--min-pass is a share above 0 and up to 1, such as 0.9")
	case !c.Live && (c.Repeat != 1 || c.MinPass != 1 || c.Speak):
		return errors.New("--repeat, --min-pass and --speak go with --live: a scripted model does the same every time")
	}
	return nil
}

func (c testCommand) Run() error {
	switch {
	case c.FromCall != "" && len(c.Files) > 0:
		return errors.New("--from-call prints its file and runs none: send the output to a file with >")
	case c.FromCall != "":
		return c.printReplay()
	case len(c.Files) == 0:
		return errors.New("name the conversation files to run, or a call with --from-call")
	}
	if err := checkReportFile("--junit", c.JUnit); err != nil {
		return err
	}
	ctx, meter, load := context.Background(), &live.Meter{}, teamtest.Load
	if c.Live {
		load = teamtest.LoadLive
		var stop func()
		ctx, stop = interruptible()
		defer stop()
	}
	var reports []teamtest.FileReport
	var count tally
	for _, file := range c.Files {
		tests, err := load(file, c.Team)
		report := teamtest.FileReport{File: file, Err: err}
		if err != nil {
			count.unread++
			fmt.Fprintln(os.Stderr, safeLines(err.Error()))
		}
		for _, test := range tests {
			var result teamtest.Result
			if c.Live {
				result, err = c.runLive(ctx, test, meter)
			} else {
				result = test.Run()
				err = printResult(result, "")
			}
			if err != nil {
				return err
			}
			report.Results = append(report.Results, result)
			count.add(result)
		}
		reports = append(reports, report)
	}
	if err := c.writeJUnit(reports); err != nil {
		return err
	}
	if !c.Live {
		return count.conclude("on scripted models")
	}
	tokens, estimated := meter.Used()
	if estimated {
		fmt.Print("about ")
	}
	fmt.Println(plural.Count(tokens, "token"), "used")
	return count.conclude("on the team's own models")
}

type tally struct{ passed, failed, unread, skippedTests, skippedSteps int }

func (t *tally) add(r teamtest.Result) {
	switch t.skippedSteps += r.Skipped; {
	case len(r.Failures) > 0:
		t.failed++
	case r.Unchecked != "":
		t.skippedTests++
	default:
		t.passed++
	}
}

func (t *tally) conclude(where string) error {
	var skipped string
	if t.skippedTests > 0 {
		skipped = "; " + plural.Count(t.skippedTests, "test") + " skipped"
	}
	if t.skippedSteps > 0 {
		skipped += "; " + plural.Count(t.skippedSteps, "step") + " skipped, for want of --live"
	}
	switch {
	case t.unread > 0:
		return fmt.Errorf("%s did not load; of the other tests %d passed and %d failed%s", plural.Count(t.unread, "file"), t.passed, t.failed, skipped)
	case t.failed > 0:
		return fmt.Errorf("%d of %s failed%s", t.failed, plural.Count(t.passed+t.failed, "test"), skipped)
	}
	_, err := fmt.Printf("%s passed, %s%s\n", plural.Count(t.passed, "test"), where, skipped)
	return err
}

// printResult takes what to say before the time.
func printResult(r teamtest.Result, note string) error {
	verdict := "ok  "
	if len(r.Failures) > 0 {
		verdict = "FAIL"
	} else if r.Unchecked != "" {
		verdict, note = "skip", r.Unchecked+"; "
	}
	if r.Skipped > 0 {
		note += plural.Count(r.Skipped, "step") + " skipped; "
	}
	heading := fmt.Sprintf("%s  %s: %s (%s%d ms)", verdict, r.Test.File, r.Test.Name, note, r.Elapsed.Milliseconds())
	return errors.Join(printLines("", []string{heading}), printLines("      ", r.Verdicts), printLines("      ", r.Lines()))
}

func (c testCommand) writeJUnit(reports []teamtest.FileReport) error {
	if c.JUnit == "" {
		return nil
	}
	var report bytes.Buffer
	if err := teamtest.WriteJUnit(&report, reports); err != nil {
		return err
	}
	return os.WriteFile(c.JUnit, report.Bytes(), 0o644)
}

func (c testCommand) printReplay() error {
	events, err := c.Remote.eventsOf(c.FromCall)
	if err != nil {
		return err
	}
	file, warnings, err := teamtest.FromCall(events)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	_, err = fmt.Print(file)
	return err
}
