// Package server puts a node together: the engine, its store, its media port
// and its HTTP API.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/model/providers"
	"github.com/callengine/callengine/internal/node/aftercall"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/node/console"
	"github.com/callengine/callengine/internal/node/keys"
	"github.com/callengine/callengine/internal/node/metrics"
	"github.com/callengine/callengine/internal/node/recording"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/node/takeover"
	"github.com/callengine/callengine/internal/node/ticket"
)

const (
	callsPerCore = 50              // Opus with room to spare; see docs/performance.md
	flushTimeout = 5 * time.Second // for each part's last writes
)

// DefaultMaxCalls is how many calls this process's cores can carry.
func DefaultMaxCalls() int { return callsPerCore * runtime.GOMAXPROCS(0) }

// Server is a running node.
type Server struct {
	config     Config
	url        string // empty with NoListener
	handler    http.Handler
	keys       *keys.Ring
	calls      *store.Redis
	engine     atomic.Pointer[call.Engine] // atomic since the store, which starts first, calls back
	providers  *providers.Pool
	recordings *recording.Folder // nil if calls are not recorded
	sip        *sip.Endpoint     // nil without SIP
	closers    []func() error    // of the parts, in the order in which they started
	closeOnce  sync.Once
	closeErr   error
}

// Start returns once the node takes calls. ctx bounds only the starting.
func Start(ctx context.Context, config Config) (*Server, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	s := &Server{config: config, providers: providers.NewPool(config.Getenv)}
	s.providers.Supply(config.Models)
	s.onClose(s.providers.Close)
	if err := s.start(ctx, config); err != nil {
		_ = s.close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, config Config) (err error) {
	if s.keys, err = keys.Open(config.APIKey, config.APIKeys); err != nil {
		return err
	}
	team := config.Team
	if team == nil {
		if team, err = s.providers.Example(); err != nil {
			return err
		}
	}
	var listener net.Listener
	if !config.NoListener {
		if listener, err = listen(config.Listen); err != nil {
			return err
		}
		s.onClose(func() { _ = listener.Close() })
		s.url = urlOf(listener)
	}

	media, err := rtc.Listen(rtc.Config{Addr: config.RTCListen, TCPAddr: config.RTCTCPListen, PublicIP: config.PublicIP, Log: config.Log})
	if err != nil {
		return err
	}
	s.onClose(media.Close)
	dialer, err := s.listenSIP(config)
	if err != nil {
		return err
	}

	calls, err := store.Open(ctx, store.Config{URL: config.Redis, Retention: config.Retention, Log: config.Log, OnLost: s.dropCall})
	if err != nil {
		return err
	}
	s.calls = calls
	s.flushOnClose(calls.Close)

	counts := metrics.New()
	counts.WatchRedis(calls.Restored, calls.Trouble)
	recorder, err := s.openRecordings(config, counts)
	if err != nil {
		return err
	}
	tracer, err := s.openTraces(ctx, config)
	if err != nil {
		return err
	}
	journals := tappedStore{calls, func(event call.Event) {
		counts.Count(event)
		tracer.See(event)
		if config.OnEvent != nil {
			config.OnEvent(event)
		}
	}}
	var engine *call.Engine
	err = s.connect(append([]*agents.Team{team}, config.Others...), func(staff []call.Staff) (err error) {
		engine, err = call.NewEngine(call.Options{
			Tools: config.Tools, Recorder: recorder, HTTPClient: tracer.Client(), VoiceModel: config.VoiceModel,
			Team: team, Models: staff[0].Models, Others: staff[1:], Store: journals, Awake: calls.Awake, Log: config.Log, HideValues: config.HideValues,
			MaxCalls: config.MaxCalls, MaxDuration: config.MaxDuration, IdleTimeout: config.IdleTimeout, Dialer: dialer,
			AllowDestinations: config.AllowDestinations, DialRate: config.DialRate,
			Recall: aftercall.Memory{Store: calls, Teams: func() []*agents.Team { return engine.Teams() }, Log: config.Log}.Recall, StateKey: config.APIKey,
		})
		return err
	})
	if err != nil {
		return err
	}
	s.engine.Store(engine)
	worker := aftercall.Start(aftercall.Config{Store: calls, Teams: engine.Teams, Getenv: config.Getenv, Log: config.Log})
	s.flushOnClose(func(ctx context.Context) error { worker.Close(ctx); return nil })
	s.serveSIP(config)
	counts.Watch(metrics.Readings{ActiveCalls: engine.Active, LateFrames: engine.LateFrames, RedisLag: calls.Lag, EarlyReplies: engine.EarlyReplies})

	commands, err := relay.Open(ctx, relay.Config{Engine: engine, Store: calls, Media: media, Keys: s.keys, Refuse: api.RefusalFor})
	if err != nil {
		return err
	}
	s.onClose(commands.Close)
	heir := takeover.Heir{Engine: engine, Store: calls, Journals: journals, Media: media, Relay: commands, Traces: tracer}
	routes, err := api.New(ctx, api.Config{
		Recordings: s.recordings, Traces: tracer, ICEServers: config.iceServers,
		Relay: commands, Takeover: heir, Tickets: ticket.Office{Redis: calls.Client(), CallLifetime: config.MaxDuration},
		Engine: engine, Store: calls, Media: media, Metrics: counts.Handler(), Console: console.Handler(),
		Keys: s.keys, AllowOrigins: config.AllowOrigins, Pprof: config.Pprof, MaxStreams: config.maxConnections / 2,
		Example: config.Team == nil, Log: config.Log, Version: config.Version,
	})
	if err != nil {
		return err
	}
	if s.handler, err = s.withTwilio(config, heir, routes); err != nil {
		routes.Close()
		return err
	}
	if listener != nil {
		s.onClose(serveHTTP(listener, s.handler, config))
	}
	s.onClose(routes.Close) // first, so that its streams end
	s.announce(config, team, media.Addr())
	return nil
}

func (s *Server) announce(config Config, team *agents.Team, media *net.UDPAddr) {
	log := config.Log
	switch scripted := slices.ContainsFunc(s.Engine().Teams(), providers.Scripted); {
	case scripted && config.Team == nil:
		log.Warn().Msg("OPENAI_API_KEY is not set, so the example runs on a scripted model, which understands nothing")
	case scripted:
		log.Warn().Msg("the team has a scripted model, which understands nothing")
	}
	if config.APIKeys != "" && config.APIKey == "" && config.Redis != "" {
		log.Warn().Msg("without --api-key, whoever reads Redis can unseal the sensitive fields of live calls; set one, even if no client gets it")
	}
	if config.Redis == "" {
		log.Info().Msg("the embedded Redis keeps nothing after exit; use --redis to keep calls")
	}
	log.Info().Str("url", s.url).Int("media_port", media.Port).Str("entry", team.Entry.Name).
		Int("max_calls", config.MaxCalls).Int("max_connections", config.maxConnections).Msg("ready for calls")
}

// URL is the base of the API and the console, as reached from this machine.
func (s *Server) URL() string { return s.url }

// Handler serves the API, the console and Twilio's routes, at the root or behind [http.StripPrefix].
func (s *Server) Handler() http.Handler { return rooted(s.handler) }

// ReloadKeys reads the file of APIKeys again, if there is one, and logs the outcome.
func (s *Server) ReloadKeys() error {
	if s.config.APIKeys == "" {
		return nil
	}
	count, err := s.keys.Reload()
	if err != nil {
		s.config.Log.Error().Err(err).Msg("the keys were not reloaded; the old ones stay in force")
	} else {
		s.config.Log.Info().Str("file", s.config.APIKeys).Int("keys", count).Msg("reloaded the keys")
	}
	return err
}

// Engine is the node's engine.
func (s *Server) Engine() *call.Engine { return s.engine.Load() }

// Shutdown stops taking calls and waits for those in progress, which it hangs
// up when ctx ends. The API answers until then. An error means that some of
// what the calls wrote did not reach Redis. It may be called more than once.
func (s *Server) Shutdown(ctx context.Context) error {
	_ = s.Engine().Shutdown(ctx) // calls that are cut short say so in their own events
	return s.close()
}

func (s *Server) onClose(stop func()) {
	s.closers = append(s.closers, func() error { stop(); return nil })
}

// flushOnClose is onClose for a part that has work to finish.
func (s *Server) flushOnClose(finish func(context.Context) error) {
	s.closers = append(s.closers, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		return finish(ctx)
	})
}

func (s *Server) close() error {
	s.closeOnce.Do(func() {
		for _, stop := range slices.Backward(s.closers) {
			s.closeErr = errors.Join(s.closeErr, stop())
		}
	})
	return s.closeErr
}
