package teamtest

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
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
