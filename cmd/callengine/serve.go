package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/logqueue"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sound/voicemodel"
)

type serveCommand struct {
	Team       []string `placeholder:"FILE" sep:"none" help:"A team file (default: the built-in example). Repeat it for more teams, or versions of one."`
	Script     string   `placeholder:"FILE" help:"A conversation file that scripted models follow in place of the team's, so that no key is needed."`
	Listen     string   `default:"127.0.0.1:8080" help:"The address of the API and the console. Off loopback it needs --api-key."`
	RTCListen  string   `name:"rtc-listen" placeholder:"HOST:PORT" help:"The UDP address of all WebRTC audio (default: --listen's port on every interface)."`
	RTCTCP     string   `name:"rtc-tcp-listen" placeholder:"HOST:PORT" help:"A TCP address for callers whose UDP is blocked."`
	PublicIP   string   `placeholder:"IP" help:"The address at which callers reach the audio port from behind NAT."`
	ICEServers []string `name:"ice-servers" placeholder:"URL" help:"STUN and TURN servers for browsers, as stun:HOST:PORT or turn:USER:PASSWORD@HOST:PORT."`

	Redis     string        `placeholder:"URL" help:"The Redis that keeps calls (default: an embedded one, which keeps nothing after exit)."`
	Retention time.Duration `default:"168h" help:"How long a call is kept after it ends."`
	Record    string        `placeholder:"DIR" help:"Keep a stereo WAV file of each call in this folder."`

	APIKey      string   `placeholder:"KEY" help:"The bearer token that /v1 routes require."`
	APIKeys     string   `name:"api-keys" placeholder:"FILE" help:"A YAML list of keys with less power, each with name, sha256 and scopes. SIGHUP reloads it."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"A site whose pages may start calls with tickets."`

	TwilioAuthToken string `placeholder:"TOKEN" help:"The Twilio account's auth token, which opens the routes for its calls."`
	PublicURL       string `name:"public-url" placeholder:"URL" help:"Where Twilio reaches this server (default: each request's host)."`

	AllowDestination []string `placeholder:"PREFIX|HOST" help:"What outgoing calls may ring: the start of a number, such as +1415, or a SIP host. Repeat it for more (default: nothing)."`
	DialRate         int      `default:"120" help:"Outgoing calls that this node may place in a minute."`

	MaxCalls     int           `default:"${max_calls}" help:"Calls at once; the default grows with the number of cores."`
	MaxDuration  time.Duration `default:"4h" help:"The longest that a call may last."`
	IdleTimeout  time.Duration `default:"2m" help:"How long a call lasts with nobody speaking."`
	DrainTimeout time.Duration `default:"5m" help:"How long calls may go on after SIGTERM."`

	VoiceModel string `placeholder:"FILE" help:"A copy of silero_vad.onnx, which tells speech from noise, or none (default: fetched once, if the team needs it)."`

	TraceValues bool `default:"true" help:"Put passed values in the trace of each handoff; =false leaves them out."`
	Pprof       bool `help:"Serve Go's profiles under /debug/pprof/."`

	SIP sipFlags `embed:"" group:"SIP"`
}

func serveDefaults() kong.Vars {
	return kong.Vars{"max_calls": strconv.Itoa(server.DefaultMaxCalls())}
}

// Validate is called by the flag parser.
func (c serveCommand) Validate() error {
	for _, flag := range []struct {
		name  string
		value time.Duration
	}{{"retention", c.Retention}, {"max-duration", c.MaxDuration}, {"idle-timeout", c.IdleTimeout}} {
		if flag.value <= 0 {
			return fmt.Errorf("--%s must be more than zero", flag.name)
		}
	}
	if len(c.Team) > 1 && slices.Contains(c.Team, "") {
		return errors.New("with several --team, each must name a file")
	}
	if c.MaxCalls < 1 {
		return errors.New("--max-calls must be at least 1")
	}
	if c.DialRate < 1 {
		return errors.New("--dial-rate must be at least 1")
	}
	if c.DrainTimeout < 0 {
		return errors.New("--drain-timeout cannot be negative")
	}
	return nil
}

func (c serveCommand) Run(log zerolog.Logger) error {
	log, queue := logqueue.Start(log)
	defer queue.Close()
	signal.Ignore(syscall.SIGPIPE) // or calls would end with the log's reader
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)

	teams, err := loadTeams(c.Team, log)
	if err != nil {
		return err
	}
	if _, port, err := net.SplitHostPort(c.Listen); err == nil && c.RTCListen == "" {
		c.RTCListen = ":" + port // not every browser pairs with a loopback candidate
	}
	config := server.Config{
		Team: teams[0], Others: teams[1:], Listen: c.Listen, RTCListen: c.RTCListen, RTCTCPListen: c.RTCTCP, PublicIP: c.PublicIP, SIP: c.SIP.config(),
		ICEServers: c.ICEServers, Redis: c.Redis, Retention: c.Retention, Record: c.Record, APIKey: c.APIKey, APIKeys: c.APIKeys, AllowOrigins: c.AllowOrigin,
		MaxCalls: c.MaxCalls, MaxDuration: c.MaxDuration, IdleTimeout: c.IdleTimeout,
		VoiceModel:      cmp.Or(c.VoiceModel, voicemodel.Fetch),
		TwilioAuthToken: c.TwilioAuthToken, PublicURL: c.PublicURL,
		AllowDestinations: c.AllowDestination, DialRate: c.DialRate,
		HideValues: !c.TraceValues, Pprof: c.Pprof, Log: log, Version: version(),
	}
	if c.Script != "" {
		script, err := followScript(c.Script, &config)
		if err != nil {
			return err
		}
		defer script.Close()
	}
	running, err := server.Start(context.Background(), config)
	if err != nil {
		return err
	}

	for <-signals == syscall.SIGHUP {
		_ = running.ReloadKeys() // it logs the outcome
		if c.APIKeys != "" && (c.Script != "" || cmp.Or(c.Team...) == "") {
			continue // there is no team to reload
		}
		if err := c.reload(running, log); err != nil {
			log.Error().Err(err).Msg("the team was not reloaded; the old one stays in force")
		}
	}
	return c.drain(running, signals, log)
}

func (c serveCommand) reload(running *server.Server, log zerolog.Logger) error {
	if c.Script != "" {
		return errors.New("a script is read once, with its team; start the server again")
	}
	if cmp.Or(c.Team...) == "" {
		return errors.New("the built-in example has no file; start the server with --team")
	}
	teams, err := loadTeams(c.Team, log)
	if err == nil {
		err = running.SetTeam(teams...)
	}
	if err == nil {
		log.Info().Str("team", strings.Join(c.Team, ", ")).Msg("reloaded the team for new calls")
	}
	return err
}

// drain lets calls finish, until the timeout or a second signal.
func (c serveCommand) drain(running *server.Server, signals <-chan os.Signal, log zerolog.Logger) error {
	if calls := running.Engine().Active(); calls > 0 {
		log.Info().Int("calls", calls).Stringer("timeout", c.DrainTimeout).Msg("waiting for calls to end; signal again to hang them up")
	}
	ctx, hangUp := context.WithTimeout(context.Background(), c.DrainTimeout)
	defer hangUp()
	go func() {
		for <-signals == syscall.SIGHUP {
			_ = running.ReloadKeys()
			log.Warn().Msg("the team is not reloaded while the server stops")
		}
		hangUp()
		signal.Reset(os.Interrupt, syscall.SIGTERM) // a third does not even wait for Redis
	}()
	if err := running.Shutdown(ctx); err != nil {
		return err
	}
	log.Info().Msg("stopped") // tells an orderly exit from a crash
	return nil
}

// loadTeams reports the problems of every file at once. With no path it gives one nil, as loadTeam does.
func loadTeams(paths []string, log zerolog.Logger) (teams []*agents.Team, problems error) {
	if len(paths) == 0 {
		paths = []string{""}
	}
	for _, path := range paths {
		team, err := loadTeam(path, log)
		teams, problems = append(teams, team), errors.Join(problems, err)
	}
	return teams, problems
}

// loadTeam returns nil, which means the example, for no path.
func loadTeam(path string, log zerolog.Logger) (*agents.Team, error) {
	if path == "" {
		return nil, nil
	}
	team, err := agents.Load(path)
	if err != nil {
		return nil, err
	}
	for _, warning := range team.Warnings {
		log.Warn().Msg(safe(warning.String()))
	}
	return team, nil
}
