package teamtest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// Lines describe a result's failures. Each must be made safe for a terminal.
func (r Result) Lines() []string {
	var lines []string
	for _, f := range r.Failures {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", r.Test.File, f.Line, f.Message))
		for _, line := range f.Detail {
			lines = append(lines, strings.TrimRight("  "+line, " "))
		}
	}
	return lines
}

// Transcript is what was said and done on the call, in order.
func (r Result) Transcript() []string {
	var lines []string
	facts, _ := readFacts(r.Events) // the engine has just written them
	for _, f := range facts {
		switch p := f.payload.(type) {
		case *event.Message:
			speaker := p.Agent
			if p.Role == llm.Caller {
				speaker = "Caller"
			}
			lines = append(lines, speaker+": "+cmp.Or(p.Text, "(no text)"))
		case *event.ToolCalled:
			lines = append(lines, fmt.Sprintf("[%s calls %s %s: %s]", p.Agent, p.Name, template.Format(map[string]any(p.Arguments)), p.Status))
		case *event.AgentHandoff:
			lines = append(lines, fmt.Sprintf("[%s hands the call to %s]", p.FromAgentName, p.ToName))
		case *event.AgentHandoffFailed:
			lines = append(lines, fmt.Sprintf("[the handoff to %s fails: %s]", p.ToName, p.Reason))
		case *event.ModelError:
			lines = append(lines, fmt.Sprintf("[the model of %s fails: %s]", p.Agent, p.Reason))
		}
	}
	return lines
}

// FileReport is the results of one file, or why it has none.
type FileReport struct {
	File    string
	Err     error
	Results []Result
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    string        `xml:"time,attr,omitempty"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each file. One that did not load counts as an error.
func WriteJUnit(w io.Writer, reports []FileReport) error {
	var all struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	for _, report := range reports {
		suite := junitSuite{Name: report.File}
		if report.Err != nil {
			suite.Errors++
			suite.Cases = append(suite.Cases, junitCase{
				Name: report.File, Class: report.File, File: report.File, Error: &junitProblem{"the file does not load", report.Err.Error()},
			})
		}
		for _, r := range report.Results {
			c := junitCase{Name: r.Test.Name, Class: report.File, File: report.File, Line: r.Test.Line, Time: fmt.Sprintf("%.3f", r.Elapsed.Seconds())}
			if len(r.Failures) > 0 {
				suite.Failures++
				c.Failure = &junitProblem{r.Failures[0].Message, strings.Join(r.Lines(), "\n")}
			} else if r.Unchecked != "" {
				c.Skipped = &junitProblem{Message: r.Unchecked}
			}
			suite.Cases = append(suite.Cases, c)
		}
		suite.Tests = len(suite.Cases)
		all.Tests, all.Failures, all.Errors = all.Tests+suite.Tests, all.Failures+suite.Failures, all.Errors+suite.Errors
		all.Suites = append(all.Suites, suite)
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
