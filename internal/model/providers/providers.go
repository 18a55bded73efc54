// Package providers turns the models that a team names into ones that can be called.
package providers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

const (
	providerOpenAI   = "openai"
	providerScripted = "scripted"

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

	mu      sync.Mutex
	current []*openai.Model // those of the latest team, which keep connections warm
}

// NewPool takes the function that reads keys, or nil for [os.Getenv].
func NewPool(getenv func(name string) string) *Pool {
	if getenv == nil {
		getenv = os.Getenv
	}
	p := &Pool{getenv: getenv, network: memnet.New(), remotes: a2a.NewClient(http.DefaultTransport, getenv)}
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

// Example loads the built-in team. It alone falls back to a script when its key is not set.
func (p *Pool) Example() (*agents.Team, error) {
	team, err := agents.LoadFS(example.FS, example.TeamFile)
	if err != nil {
		return nil, err
	}
	for _, model := range team.Models {
		if p.key(model) == "" {
			model.Provider, model.URL = providerScripted, "ws://"+exampleHost
		}
	}
	return team, nil
}

// Scripted reports whether any model of a team follows a script.
func Scripted(team *agents.Team) bool {
	return slices.ContainsFunc(team.Models, func(m *agents.Model) bool { return m.Provider == providerScripted })
}

// Connect makes a team's models, by name, and gives them to use. If use takes
// them, those of the team before stop keeping connections warm, though calls
// that have them go on.
func (p *Pool) Connect(team *agents.Team, use func(map[string]llm.Model) error) error {
	configs := map[string]openai.Config{}
	problems := errors.Join(p.checkRemotes(team), p.checkSummaries(team))
	for _, model := range team.Models {
		if p.supplied[model.Name] != nil {
			continue
		}
		if model.Cascade != nil {
			problems = errors.Join(problems, p.checkCascade(team, model))
			continue
		}
		if model.Provider == providerGemini {
			problems = errors.Join(problems, p.checkGemini(team, model))
			continue
		}
		config, err := p.configure(model)
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: the model %q %w", team.File, model.Name, err))
		}
		configs[model.Name] = config
	}
	if problems = errors.Join(problems, p.checkSupplied(team)); problems != nil {
		return problems
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	models, made := map[string]llm.Model{}, []*openai.Model{}
	maps.Copy(models, p.supplied)
	for name, config := range configs {
		model := openai.New(config)
		models[name], made = model, append(made, model)
	}
	p.addGeminis(team, models)
	p.addCascades(team, models)
	for name, model := range models {
		models[name] = p.remotes.Wrap(model)
	}
	if err := use(models); err != nil {
		closeAll(made)
		return err
	}
	closeAll(p.current)
	p.current = made
	return nil
}

func (p *Pool) configure(model *agents.Model) (openai.Config, error) {
	config := openai.Config{URL: model.URL, Model: model.Model, Transcription: model.Transcription}
	switch model.Provider {
	case providerScripted:
		config.URL, config.HTTPClient = cmp.Or(model.URL, "ws://"+genericHost), p.network.Client()
	case providerOpenAI:
		if config.APIKey = p.key(model); config.APIKey == "" && !isLocal(model.URL) {
			return config, fmt.Errorf("needs an API key: set the environment variable %s, or try the team with `provider: scripted`", model.APIKeyEnv)
		}
	default:
		return config, fmt.Errorf("has the provider %q, which this build cannot run", model.Provider)
	}
	return config, nil
}

func (p *Pool) key(model *agents.Model) string { return strings.TrimSpace(p.getenv(model.APIKeyEnv)) }

// isLocal reports whether an address is one whose server may well want no key.
func isLocal(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "ws" || strings.EqualFold(u.Hostname(), "localhost") || ip.IsLoopback() || ip.IsPrivate()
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

func closeAll(models []*openai.Model) {
	for _, model := range models {
		model.Close()
	}
}
