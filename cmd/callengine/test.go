package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/text/plural"
)

type testCommand struct {
	Files    []string `arg:"" optional:"" name:"file" help:"Conversation files."`
	Team     string   `placeholder:"FILE" help:"The team of the tests that name none (default: team.yaml beside each)."`
	JUnit    string   `name:"junit" placeholder:"FILE" help:"Also write the results as JUnit XML."`
	FromCall string   `placeholder:"ID" help:"Print a conversation file that replays this call of the server's."`
	Remote   remote   `embed:""`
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
	var reports []teamtest.FileReport
	var passed, failed, unread int
	for _, file := range c.Files {
		tests, err := teamtest.Load(file, c.Team)
		report := teamtest.FileReport{File: file, Err: err}
		if err != nil {
			unread++
			fmt.Fprintln(os.Stderr, safeLines(err.Error()))
		}
		for _, test := range tests {
			result := test.Run()
			if report.Results = append(report.Results, result); len(result.Failures) == 0 {
				passed++
			} else {
				failed++
			}
			if err := printResult(result); err != nil {
				return err
			}
		}
		reports = append(reports, report)
	}
	if err := c.writeJUnit(reports); err != nil {
		return err
	}
	switch {
	case unread > 0:
		return fmt.Errorf("%s did not load; of the other tests %d passed and %d failed", plural.Count(unread, "file"), passed, failed)
	case failed > 0:
		return fmt.Errorf("%d of %s failed", failed, plural.Count(passed+failed, "test"))
	}
	_, err := fmt.Printf("%s passed, on scripted models\n", plural.Count(passed, "test"))
	return err
}

func printResult(r teamtest.Result) error {
	verdict := "ok  "
	if len(r.Failures) > 0 {
		verdict = "FAIL"
	}
	heading := fmt.Sprintf("%s  %s: %s (%d ms)", verdict, r.Test.File, r.Test.Name, r.Elapsed.Milliseconds())
	return errors.Join(printLines("", []string{heading}), printLines("      ", r.Lines()))
}

func (c testCommand) writeJUnit(reports []teamtest.FileReport) error {
	if c.JUnit == "" {
		return nil
	}
	// `--junit *.test.yaml` would otherwise write over the first test.
	if name := strings.ToLower(c.JUnit); strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml") {
		return fmt.Errorf("--junit writes XML, and will not write it to %s", c.JUnit)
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
