// Package providers turns the models that a team names into ones that can be called.
package providers

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/llm"
)

const (
	// The scripted servers, on the network inside the process.
	genericHost = "generic.scripted"
	exampleHost = "example.scripted"
)

// Pool holds the models of one node.
type Pool struct {
	getenv  func(string) string
	network *memnet.Network
	remotes *a2a.Client
	servers []*scripted.Server

	supplied map[string]llm.Model
	// The clients of models outside the process, and of the scripted ones.
	outside, inside *http.Client

	mu      sync.Mutex
	current []llm.Model // those of the latest team, which keep connections warm
}

// NewPool takes the function that reads keys, or nil for [os.Getenv].
func NewPool(getenv func(name string) string) *Pool {
	if getenv == nil {
		getenv = os.Getenv
	}
	p := &Pool{getenv: getenv, network: memnet.New(), remotes: a2a.NewClient(http.DefaultTransport, getenv)}
	p.outside, p.inside = http.DefaultClient, p.network.Client()
	for host, options := range map[string]scripted.Options{
		genericHost: {AnyVoice: true},
		exampleHost: example.Options(scripted.Standard),
	} {
		server := scripted.New(options)
		p.network.Serve(host, server)
		p.servers = append(p.servers, server)
	}
	return p
}

// Through has the models' traffic go by way of what wrap makes of their
// transport. It comes before Connect.
func (p *Pool) Through(wrap func(http.RoundTripper) http.RoundTripper) {
	p.outside = &http.Client{Transport: wrap(http.DefaultTransport)}
	p.inside = &http.Client{Transport: wrap(p.network.Client().Transport)}
}

// Example loads the built-in team. It alone falls back to a script when its key is not set.
func (p *Pool) Example() (*agents.Team, error) {
	team, err := agents.LoadFS(example.FS, example.TeamFile)
	if err != nil {
		return nil, err
	}
	for _, model := range team.Models {
		if p.env(model.APIKeyEnv) == "" {
			model.Provider, model.URL = providerScripted, "ws://"+exampleHost
		}
	}
	return team, nil
}

// Scripted reports whether any model of a team follows a script.
func Scripted(team *agents.Team) bool {
	return slices.ContainsFunc(team.Models, func(m *agents.Model) bool { return m.Provider == providerScripted })
}

// Connect is ConnectAll for one team.
func (p *Pool) Connect(team *agents.Team, use func(map[string]llm.Model) error) error {
	return p.ConnectAll([]*agents.Team{team}, func(models []map[string]llm.Model) error { return use(models[0]) })
}

// ConnectAll makes each team's models, by name, and gives them to use. If use takes
// them, those of the teams before stop keeping connections warm, though calls
// that have them go on.
func (p *Pool) ConnectAll(teams []*agents.Team, use func([]map[string]llm.Model) error) error {
	makers := make([]map[string]maker, len(teams))
	var problems error
	for i, team := range teams {
		var err error
		makers[i], err = p.checkModels(team)
		problems = errors.Join(problems, p.checkRemotes(team), p.checkSummaries(team), err)
	}
	if err := errors.Join(problems, p.checkSupplied(teams)); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	var models []map[string]llm.Model
	var made []llm.Model
	for i, team := range teams {
		byName, own := p.makeModels(team, makers[i])
		models, made = append(models, byName), append(made, own...)
	}
	if err := use(models); err != nil {
		closeAll(made)
		return err
	}
	closeAll(p.current)
	p.current = made
	return nil
}

// makeModels gives a team's models by name, and those of them that the pool must close.
func (p *Pool) makeModels(team *agents.Team, makers map[string]maker) (map[string]llm.Model, []llm.Model) {
	plain, made := map[string]llm.Model{}, []llm.Model{}
	maps.Copy(plain, p.supplied)
	var get func(*agents.Model) llm.Model
	get = func(entry *agents.Model) llm.Model {
		if plain[entry.Name] == nil {
			model := makers[entry.Name](get)
			plain[entry.Name], made = model, append(made, model)
		}
		return plain[entry.Name]
	}
	models := map[string]llm.Model{}
	for _, entry := range team.Models {
		models[entry.Name] = p.remotes.Wrap(get(entry))
	}
	return models, made
}

// checkModels names each problem once, though a model's stages may share it.
func (p *Pool) checkModels(team *agents.Team) (makers map[string]maker, all error) {
	makers, told := map[string]maker{}, map[string]bool{}
	for _, model := range team.Models {
		var problems []error
		switch row := table[model.Provider]; {
		case p.supplied[model.Name] != nil:
		case row == nil:
			problems = append(problems, fmt.Errorf("has the provider %q, which this build cannot run", model.Provider))
		default:
			makers[model.Name], problems = row(p, model)
		}
		for _, problem := range problems {
			if err := fmt.Errorf("%s: the model %q %w", team.File, model.Name, problem); !told[err.Error()] {
				told[err.Error()], all = true, errors.Join(all, err)
			}
		}
	}
	return makers, all
}

// Close ends the warm connections and the scripted servers.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remotes.Close()
	closeAll(p.current)
	for _, server := range p.servers {
		server.Close()
	}
	p.network.Close()
}

func closeAll(models []llm.Model) {
	for _, model := range models {
		if warm, ok := model.(interface{ Close() }); ok {
			warm.Close()
		}
	}
}
