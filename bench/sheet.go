package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/command/bench"
)

// sheet is what one row measured.
type sheet struct {
	Row      string                   `json:"row"`
	Machine  machine                  `json:"machine"`
	Table    [][]string               `json:"table"` // with a heading
	Warnings []string                 `json:"warnings"`
	Checks   []check                  `json:"checks"`
	Panels   []bench.Panel            `json:"panels"`
	Runs     map[string]*bench.Result `json:"runs"`

	flags flags
	err   error // of the first run that gave no result
}

// check is a figure beside its target. Only the terminal shows it.
type check struct {
	What     string `json:"what"`
	Measured string `json:"measured"`
	Target   string `json:"target"`
	Met      bool   `json:"met"`
}

// run gives an empty result once a run has failed, and the sheet is then not saved.
func (s *sheet) run(name string, o bench.Options) *bench.Result {
	if s.err == nil {
		if s.Runs[name], s.err = s.measure(name, o); s.err == nil {
			return s.Runs[name]
		}
		s.err = fmt.Errorf("%s, %s: %w", s.Row, name, s.err)
	}
	return &bench.Result{Steps: make([]bench.Step, 1)}
}

func (s *sheet) step(name string, o bench.Options) bench.Step { return s.run(name, o).Steps[0] }

func (s *sheet) measure(name string, o bench.Options) (*bench.Result, error) {
	if o.Peer == nil {
		o.Redis, o.VoiceModel = s.flags.Redis, s.flags.VoiceModel
	}
	if s.flags.Trial {
		o.Calls, o.Duration, o.Ramp, o.RampTo = 2, 6*time.Second, min(o.Ramp, 1), 3
	}
	progress := bench.NewProgress(s.Row + ", " + name + ": ")
	o.Progress = progress.Show
	start := time.Now()
	result, err := bench.Run(context.Background(), o)
	progress.Clear()
	if err != nil {
		return nil, err
	}
	log.Printf("\n== %s, %s (%s)", s.Row, name, time.Since(start).Round(time.Second))
	if o.Ramp == 0 {
		s.flagFailures(name, result)
	}
	return result, result.WriteTable(os.Stderr)
}

// flagFailures keeps a good median from hiding calls that failed, or work left undone.
func (s *sheet) flagFailures(name string, result *bench.Result) {
	warn := func(format string, values ...any) {
		s.Warnings = append(s.Warnings, fmt.Sprintf("In the run %q, %s.", name, fmt.Sprintf(format, values...)))
	}
	if err := result.Err(); err != nil {
		warn("%v", err)
	}
	if cut := result.Steps[0].CutLines; cut > 0 {
		warn("%d lines were not heard whole", cut)
	}
	// A peer's lacks are told beside its figure.
	if o := result.Openings; result.Settings.Engine == "own" && result.Settings.Policy == "summary" && min(o.NewVoice, o.Summary) < o.Count {
		warn("%d targets lacked a new voice or the summary", o.Count-min(o.NewVoice, o.Summary))
	}
}

func (s *sheet) atMost(what string, got, limit bench.Figure, decimals int, unit string) {
	s.Checks = append(s.Checks, check{what, got.Format(decimals, unit), "≤ " + limit.Format(decimals, unit), got.Finite() && got <= limit})
}

func (s *sheet) atLeast(what string, got, limit int) {
	s.Checks = append(s.Checks, check{what, fmt.Sprint(got), fmt.Sprint("≥ ", limit), got >= limit})
}

func (s *sheet) add(cells ...string) { s.Table = append(s.Table, cells) }

func (s *sheet) chart(title, unit string, decimals int, bars ...bench.Bar) {
	s.Panels = append(s.Panels, bench.Panel{Title: title, Unit: unit, Decimals: decimals, Bars: bars})
}

func (s *sheet) save() error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.flags.Out, s.Row+".json"), append(data, '\n'), 0o644)
}

type machine struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Load   string `json:"load_before"`
	Commit string `json:"commit"`
}

// describeMachine leaves blank what it cannot find.
func describeMachine() machine {
	m := machine{Cores: runtime.NumCPU()}
	info, _ := os.ReadFile("/proc/cpuinfo")
	if name := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); name != nil {
		m.CPU = string(name[1])
	}
	load, _ := os.ReadFile("/proc/loadavg")
	m.Load, _, _ = strings.Cut(string(load), " ")
	commit, _ := exec.Command("git", "describe", "--always").Output()
	m.Commit = strings.TrimSpace(string(commit))
	// The figures themselves go into docs.
	if changes, _ := exec.Command("git", "status", "--porcelain", "--", ":!docs", ":!README.md").Output(); len(changes) > 0 {
		m.Commit += "-dirty"
	}
	return m
}
