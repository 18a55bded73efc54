// Package mcptools keeps the tools of a team's MCP servers listed, so that no call
// ever waits for a list, and calls them.
package mcptools

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/template"
)

// firstListWait is how long a team's start waits for its servers.
const firstListWait = 2 * time.Second

// Tool is a server's, as one agent has it.
type Tool struct {
	*agents.Tool
	timeout time.Duration
	server  *server
}

// Shelf has one team's. Any goroutine may use it. That of a team with no `mcp` is nil,
// which all its methods accept.
type Shelf struct {
	entries  []entry
	servers  []*server
	stop     context.CancelFunc
	watching sync.WaitGroup

	restocking sync.Mutex
	byAgent    atomic.Pointer[map[*agents.Agent][]*Tool]
}

// entry is one of an agent's `mcp`. Those with the same URL and headers share a server.
type entry struct {
	*agents.MCPServer
	agent  *agents.Agent
	server *server
}

// New makes a team's, and reaches no server. A nil client is the default one.
func New(team *agents.Team, client *http.Client, log zerolog.Logger) (*Shelf, error) {
	shelf, servers := &Shelf{}, map[string]*server{}
	for _, agent := range team.Agents {
		for _, wanted := range agent.MCP {
			request, err := wanted.Request.Build(&template.Scope{Vars: team.Vars})
			if err != nil {
				return nil, fmt.Errorf("%s:%d: an MCP server of %s: %w", team.File, wanted.Line, agent.Name, err)
			}
			key := fmt.Sprint(request.URL, request.Header)
			if servers[key] == nil {
				servers[key] = newServer(request, client, log)
				shelf.servers = append(shelf.servers, servers[key])
			}
			servers[key].wanted = slices.Compact(slices.Sorted(slices.Values(append(servers[key].wanted, wanted.Tools...))))
			shelf.entries = append(shelf.entries, entry{wanted, agent, servers[key]})
		}
	}
	if len(servers) == 0 {
		return nil, nil
	}
	shelf.restock()
	return shelf, nil
}

// Start keeps the tools listed until Stop. It waits a little for the first lists.
func (s *Shelf) Start() {
	if s == nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	for _, server := range s.servers {
		s.watching.Go(func() { server.watch(ctx, s.restock) })
	}
	wait, cancel := context.WithTimeout(ctx, firstListWait)
	defer cancel()
	for _, server := range s.servers {
		select {
		case <-server.tried:
		case <-wait.Done():
		}
	}
}

// Stop ends the listing, and does not wait. Calls that have the team keep the tools as they were.
func (s *Shelf) Stop() {
	if s != nil {
		s.stop()
	}
}

// Close is Stop, and waits until the servers have been told.
func (s *Shelf) Close() {
	if s != nil {
		s.stop()
		s.watching.Wait()
	}
}

// For gives those that an agent's servers have now. The slice must not be changed.
func (s *Shelf) For(agent *agents.Agent) []*Tool {
	if s == nil {
		return nil
	}
	return (*s.byAgent.Load())[agent]
}

func (s *Shelf) restock() {
	s.restocking.Lock()
	defer s.restocking.Unlock()
	byAgent := map[*agents.Agent][]*Tool{}
	for _, e := range s.entries {
		listed := *e.server.listed.Load()
		for _, name := range e.Tools {
			if d, has := listed[name]; has {
				byAgent[e.agent] = append(byAgent[e.agent], &Tool{e.Tool(name, d.description, d.parameters), e.Request.Timeout, e.server})
			}
		}
	}
	s.byAgent.Store(&byAgent)
}
