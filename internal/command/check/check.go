// Package check tries a team's models at their real providers, with the real
// clients and the real engine. It runs none of the team's own operations.
package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/providers"
	"github.com/callengine/callengine/llm"
)

// leastPatience is how long any one answer is waited for, unless the team's
// limits say that its models are slower.
const leastPatience = 20 * time.Second

// Options say what to check.
type Options struct {
	Team  *agents.Team
	Model string // the one entry to try; empty for all
	Save  string // a folder for the traffic; empty for none

	Getenv    func(string) string // nil for the process's
	Transport http.RoundTripper   // nil for the network
	Speech    time.Duration       // how much of each recorded sentence is said; 0 for all
}

// Plan is a run that has not cost anything yet.
type Plan struct {
	options  Options
	subjects []subject
}

// New refuses what it can before anything is billed.
func New(options Options) (*Plan, error) {
	p, names := &Plan{options: options}, []string{}
	for _, entry := range options.Team.Models {
		if names = append(names, entry.Name); options.Model == "" || options.Model == entry.Name {
			p.subjects = append(p.subjects, subjectOf(options.Team, entry))
		}
	}
	if len(p.subjects) == 0 {
		return nil, fmt.Errorf("%s has no model %q: it has %s", options.Team.File, options.Model, strings.Join(names, ", "))
	}
	if options.Save != "" {
		if err := makeFolder(options.Save); err != nil {
			return nil, fmt.Errorf("cannot save the traffic: %w", err)
		}
	}
	return p, nil
}

func makeFolder(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(path, "")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// Cost says what the run will be billed for.
func (p *Plan) Cost() string {
	var total Use
	for _, s := range p.subjects {
		if s.entry.Provider != "scripted" {
			total.add(s.estimate())
		}
	}
	if total.Replies == 0 {
		return "Nothing is billed: a scripted model runs inside the engine. It understands nothing, so expect warnings."
	}
	return fmt.Sprintf("This is billed by your providers: about %d short replies, with %d tokens in and %d out, most of those sound.",
		total.Replies, roughly(total.InputTokens), roughly(total.OutputTokens))
}

func roughly(tokens int) int { return (tokens + 999) / 1000 * 1000 }

// Run tries each model in turn, and tells of each check as it ends. An error
// means that the run was stopped, or that its traffic could not be saved.
func (p *Plan) Run(ctx context.Context, tell func(*Model, Check)) (Report, error) {
	var report Report
	for _, s := range p.subjects {
		result := &Model{Name: s.entry.Name, Provider: s.entry.Provider}
		report.Models = append(report.Models, result)
		t := &trial{
			subject: s, ctx: ctx, speech: p.options.Speech, patience: max(leastPatience, 4*s.team.Limits.HandoffTimeout),
			tell: func(c Check) {
				if ctx.Err() == nil {
					result.Checks = append(result.Checks, c)
					tell(result, c)
				}
			},
		}
		err := p.try(t)
		result.Delays, result.Used = t.timings.delays(), t.meter.total()
		if err = errors.Join(ctx.Err(), err); err != nil {
			return report, err
		}
	}
	return report, nil
}

// try gives each entry a pool of its own, so that one's missing key stops no other.
func (p *Plan) try(t *trial) error {
	pool, saved := providers.NewPool(p.options.Getenv), &recorder{}
	pool.Through(func(transport http.RoundTripper) http.RoundTripper {
		if p.options.Transport != nil && transport == http.DefaultTransport {
			transport = p.options.Transport
		}
		if p.options.Save == "" {
			return transport
		}
		return tap{transport, saved}
	})
	alone := &agents.Team{File: t.team.File, Models: []*agents.Model{t.entry}}
	if c := t.entry.Cascade; c != nil && c.Voice != nil {
		alone.Models = append(alone.Models, c.Voice)
	}
	err := pool.Connect(alone, func(models map[string]llm.Model) error {
		t.meter.Model = models[t.entry.Name]
		return nil
	})
	if err != nil {
		t.tell(Check{Name: "key", Status: Failed, Detail: strings.ReplaceAll(err.Error(), "\n", "; ")})
	} else {
		t.run()
	}
	pool.Close()
	return saved.write(p.options.Save, t.entry.Name)
}
