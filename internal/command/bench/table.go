package bench

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/callengine/callengine/internal/text/plural"
)

// measure is one of the times of a turn.
type measure struct {
	name string
	of   func(Step) Distribution
}

var (
	handoffWait    = measure{"Last word to the next agent heard", func(s Step) Distribution { return s.HandoffWait }}
	replyWait      = measure{"Last word to an ordinary reply", func(s Step) Distribution { return s.ReplyWait }}
	toTarget       = measure{"Finished tool call to target heard", func(s Step) Distribution { return s.ToTarget }}
	silence        = measure{"Silence before the target", func(s Step) Distribution { return s.Silence }}
	longestSilence = measure{"Longest silence from the tool call's start", func(s Step) Distribution { return s.LongestSilence }}
)

// measures lists first what the caller waits, and then what tells most about the way of handing off.
func (r *Result) measures() (measures []measure) {
	if r.Settings.Handoff != None {
		measures = append(measures, handoffWait)
	}
	if r.Settings.Turns == 0 {
		measures = append(measures, replyWait)
	}
	return append(measures, map[Handoff][]measure{
		Silent:  {toTarget}, // its silence is the wait
		Line:    {silence, longestSilence},
		Message: {longestSilence, silence},
	}[r.Settings.Handoff]...)
}

func (m measure) counts(s Step) (what string, all, failed int) {
	if m.name == replyWait.name {
		return "replies", s.Replies, s.FailedReplies
	}
	return "handoffs", s.Handoffs, s.FailedHandoffs
}

// table has a heading in its first row.
type table [][]string

func (r *Result) tables() (tables []table) {
	for _, m := range r.measures() {
		what, _, _ := m.counts(Step{})
		t := table{{m.name, "p50", "p95", "p99", "max", what, "failed"}}
		for _, s := range r.Steps {
			d := m.of(s)
			_, all, failed := m.counts(s)
			t = append(t, []string{
				s.label(), d.P50.Format(0, " ms"), d.P95.Format(0, " ms"), d.P99.Format(0, " ms"), d.Max.Format(0, " ms"),
				strconv.Itoa(all), strconv.Itoa(failed),
			})
		}
		tables = append(tables, t)
	}
	cost := table{{"Engine, per call", "CPU (of a core)", "resident", "live", "agent speaking"}}
	load := table{{"Load", "late at callers", "holes", "late in engine", "engine", "callers", "model"}}
	for _, s := range r.Steps {
		cost = append(cost, []string{
			s.label(), s.CPUPercent.Format(2, "%"), s.ResidentKiB.Format(0, " KiB"), s.LiveKiB.Format(0, " KiB"), s.SpeakingPercent.Format(0, "%"),
		})
		load = append(load, []string{
			s.label(), s.LatePercent.Format(2, "%"), s.HolePercent.Format(2, "%"), s.EngineLatePercent.Format(2, "%"),
			s.EngineCores.Format(2, " cores"), s.CallersCores.Format(2, " cores"), s.ModelCores.Format(2, " cores"),
		})
	}
	return append(tables, cost, load)
}

func (s Step) label() string { return plural.Count(s.Calls, "call") }

func (r *Result) preamble() []string {
	s := r.Settings
	setup := fmt.Sprintf("Line %s, %s, handoff %s", s.Line, s.Codec, s.Handoff)
	if s.Handoff != None {
		setup += fmt.Sprintf(", policy %s, handoff_pause %d ms", s.Policy, s.PauseMS)
	}
	if setup += ", " + s.Callers; s.Detector != "" {
		setup += ", detector " + s.Detector
	}
	if s.Turns > 0 {
		setup += ", after " + plural.Count(s.Turns, "turn")
	}
	if s.Redis != "" {
		setup += ", " + s.Redis + " Redis"
	}
	if s.EngineCores > 0 {
		setup += ", the engine held to " + plural.Count(s.EngineCores, "core")
	}
	if s.Seconds > 0 {
		setup += fmt.Sprintf(", measured for %g s", s.Seconds)
	}
	machine := "on"
	if s.Engine == "server" {
		machine = "callers and model on"
	}
	return []string{
		fmt.Sprintf("The model is scripted, with %s. A target that is asked once the tool call has finished takes at least %s.",
			s.describeDelays(), r.FloorMS.Format(0, " ms")),
		fmt.Sprintf("%s; %s %s, %d cores.", setup, machine, r.Machine.Platform, r.Machine.Cores),
	}
}

func (r *Result) remarks() (remarks []string) {
	for _, s := range r.Steps {
		if s.Refused > 0 {
			remarks = append(remarks, fmt.Sprintf("With %s up, the engine refused %d more with 503.", s.label(), s.Refused))
		}
		if d := s.WorkingSound; len(d.Samples) > 0 {
			remarks = append(remarks, fmt.Sprintf("With %s up, the working sound played in %d of %d handoffs, from a median %s after the last word.",
				s.label(), len(d.Samples), s.Handoffs, d.P50.Format(0, " ms")))
		}
		if s.CutLines > 0 {
			remarks = append(remarks, fmt.Sprintf("With %s up, the %s was not heard whole in %d of %d handoffs.", s.label(), r.Settings.Handoff, s.CutLines, s.Handoffs))
		}
		for _, cause := range slices.Sorted(maps.Keys(s.Failures)) {
			remarks = append(remarks, fmt.Sprintf("Of %s, %d failed: %s.", s.label(), s.Failures[cause], cause))
		}
	}
	switch c, last := r.Capacity, r.Steps[len(r.Steps)-1]; {
	case c == nil:
	case c.Calls == 0:
		remarks = append(remarks, "Even the first step had a failure, or 1% of its frames late or holes. Start lower with --calls.")
	case !c.Exceeded:
		remarks = append(remarks, fmt.Sprintf("The capacity was not found: the ramp ended at %s, with under 1%% of frames late or holes.", last.label()))
	default:
		remarks = append(remarks, fmt.Sprintf("Capacity: %d calls with under 1%% of frames late or holes. From the engine's CPU, that projects to %s for each core.",
			c.Calls, c.PerCore.Format(0, "")))
		if r.Settings.Engine != "server" {
			remarks = append(remarks, fmt.Sprintf("At the last step the callers and the model took %s of the machine's %d cores. If they ran short, the engine can carry more.",
				(last.CallersCores+last.ModelCores).Format(2, ""), r.Machine.Cores))
		}
	}
	return remarks
}

// WriteTable writes the result for a terminal.
func (r *Result) WriteTable(w io.Writer) error {
	lines := r.preamble()
	for _, t := range r.tables() {
		lines = append(lines, "")
		for _, row := range t {
			lines = append(lines, strings.Join(row, "\t"))
		}
	}
	if remarks := r.remarks(); remarks != nil {
		lines = append(append(lines, ""), remarks...)
	}
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := fmt.Fprintln(columns, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return columns.Flush()
}
