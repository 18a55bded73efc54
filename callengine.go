// Package callengine runs the engine inside a Go program. [Start] gives what
// `callengine serve` does: WebRTC calls, the HTTP API, the console and a store.
// The program can add to it
//
//   - tools written in Go, with Config.Tools;
//   - models of its own, with Config.Models and [llm.Model];
//   - lines of its own, with [Server.StartCall] and [call.Leg].
//
// It loads its team with [agents.Load], and follows calls with Config.OnEvent.
package callengine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sound/voicemodel"
	"github.com/callengine/callengine/llm"
)

var errNoTeam = errors.New("a server needs a team: load one with agents.Load")

// Config describes a server. With only a Team it listens on free loopback ports,
// keeps calls in memory and logs nothing.
type Config struct {
	Team *agents.Team // required
	// Tools gives tools that the team declares a Go function, by their names.
	Tools map[string]call.ToolFunc
	// Models take the place of the team's models of the same names.
	Models map[string]llm.Model
	// OnEvent is given the events of this server's calls, in order and one at a
	// time. It may use the server, and never slows a call: when 4,096 events are
	// waiting for it, it misses the next, which leaves a gap in their Seq.
	OnEvent func(call.Event)
	Log     zerolog.Logger

	// These are as the flags of `callengine serve`.
	Listen       string // HOST:PORT of the API and the console; off loopback it needs APIKey
	RTCListen    string // UDP HOST:PORT of WebRTC audio; browsers need more than loopback, such as ":8080"
	PublicIP     string
	APIKey       string
	AllowOrigins []string // sites whose pages may start calls with tickets
	Redis        string   // a URL
	Retention    time.Duration
	Record       string // a folder
	MaxCalls     int
	VoiceModel   string // a copy of silero_vad.onnx, or "none"; if empty, it is fetched once a team needs it
}

// Server is a running engine with all that surrounds it. Any goroutine may use it.
type Server struct {
	node   *server.Server
	events *eventQueue
}

// Start returns once the server takes calls. ctx bounds only the starting.
func Start(ctx context.Context, config Config) (*Server, error) {
	if config.Team == nil {
		return nil, errNoTeam
	}
	settings := server.Config{
		VoiceModel: cmp.Or(config.VoiceModel, voicemodel.Fetch),

		Team: config.Team, Tools: maps.Clone(config.Tools), Models: maps.Clone(config.Models), Log: config.Log,
		Listen: config.Listen, RTCListen: config.RTCListen, PublicIP: config.PublicIP, APIKey: config.APIKey,
		AllowOrigins: config.AllowOrigins, Redis: config.Redis, Retention: config.Retention, Record: config.Record, MaxCalls: config.MaxCalls,
	}
	events := startEventQueue(config.OnEvent, config.Log)
	if config.OnEvent != nil {
		settings.OnEvent = events.add
	}
	node, err := server.Start(ctx, settings)
	if err != nil {
		events.close()
		return nil, err
	}
	return &Server{node, events}, nil
}

// URL is the base of the API and the console, as reached from this machine.
func (s *Server) URL() string { return s.node.URL() }

// StartCall answers a call on a line of the program's own. After an error, such
// as [call.ErrFull], the line is still the program's to close.
func (s *Server) StartCall(leg call.Leg, request call.Request) (*call.Call, error) {
	return s.node.Engine().Start(leg, request)
}

// Call finds a call that is live on this server, or returns nil.
func (s *Server) Call(id string) *call.Call { return s.node.Engine().Call(id) }

// SetTeam gives new calls another team, as SIGHUP does for the command. The
// Config's Tools and Models must fit it. After an error the old team stays.
func (s *Server) SetTeam(team *agents.Team) error {
	if team == nil {
		return errNoTeam
	}
	return s.node.SetTeam(team)
}

// Shutdown stops taking calls and waits for those in progress, which it hangs up
// when ctx ends. It then waits for OnEvent to have had their last events, so
// OnEvent must not call it. An error means that something was not stored.
// It may be called more than once.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.events.close()
	return s.node.Shutdown(ctx)
}
