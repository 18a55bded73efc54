// Package callengine runs the engine inside a Go program. [Start] gives what
// `callengine serve` does: WebRTC, SIP and Twilio calls, the HTTP API, the
// console and a store. The program can add to it
//
//   - tools written in Go, with Config.Tools;
//   - models of its own, with Config.Models and [llm.Model];
//   - lines of its own, with [Server.StartCall] and [call.Leg].
//
// It loads its team with [agents.Load], and follows calls with Config.OnEvent.
package callengine

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/logqueue"
	"github.com/callengine/callengine/internal/node/server"
)

var errNoTeam = errors.New("a server needs a team: load one with agents.Load")

// Server is a running engine with all that surrounds it. Any goroutine may use it.
type Server struct {
	node   *server.Server
	events *eventQueue
	log    *logqueue.Queue
}

// Start returns once the server takes calls. ctx bounds only the starting.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Team == nil || slices.Contains(config.Others, nil) {
		return nil, errNoTeam
	}
	s, settings := &Server{}, config.node()
	settings.Log, s.log = logqueue.Start(config.Log)
	s.events = startEventQueue(config.OnEvent, settings.Log)
	if config.OnEvent != nil {
		settings.OnEvent = s.events.add
	}
	var err error
	if s.node, err = server.Start(ctx, settings); err != nil {
		s.closeQueues()
		return nil, err
	}
	s.log.Flush()
	return s, nil
}

// URL is the base of the API and the console, as reached from this machine. It
// is empty with Config.NoListener.
func (s *Server) URL() string { return s.node.URL() }

// Handler serves all that is at URL, for the program's own mux. To mount it
// under a prefix, use [http.StripPrefix]. Without Config.APIKey it answers only
// this machine.
func (s *Server) Handler() http.Handler { return s.node.Handler() }

// SIPAddr is where Config.SIP.Listen takes calls, or zero if that is not set.
func (s *Server) SIPAddr() netip.AddrPort { return s.node.SIPAddr() }

// StartCall answers a call on a line of the program's own. After an error, such
// as [call.ErrFull], the line is still the program's to close.
//
// A Request.ID that a stored call has, live or ended, gives [call.ErrInvalid].
// Asking Redis about one takes 200 ms at most; a request with none never waits.
func (s *Server) StartCall(leg call.Leg, request call.Request) (*call.Call, error) {
	return s.node.StartCall(leg, request)
}

// Call finds a call that is live on this server, or returns nil.
func (s *Server) Call(id string) *call.Call { return s.node.Engine().Call(id) }

// SetTeam gives new calls another team, as SIGHUP does for the command. The
// Config's Tools and Models must fit it. After an error the old team stays.
func (s *Server) SetTeam(team *agents.Team) error { return s.SetTeams(team) }

// SetTeams is SetTeam for several, which take the place of Config.Team and Config.Others.
func (s *Server) SetTeams(teams ...*agents.Team) error {
	if len(teams) == 0 || slices.Contains(teams, nil) {
		return errNoTeam
	}
	defer s.log.Flush()
	return s.node.SetTeam(teams...)
}

// ReloadKeys reads the file of Config.APIKeys again, as SIGHUP does for the command.
// After an error the old keys stay.
func (s *Server) ReloadKeys() error {
	defer s.log.Flush()
	return s.node.ReloadKeys()
}

// Shutdown stops taking calls and waits for those in progress, which it hangs up
// when ctx ends. It then waits for OnEvent to have had their last events, so
// OnEvent must not call it. An error means that something was not stored.
// It may be called more than once.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.closeQueues()
	return s.node.Shutdown(ctx)
}

func (s *Server) closeQueues() {
	s.events.close()
	s.log.Close()
}
