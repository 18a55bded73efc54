package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

// defaultModelListen is fixed, since a server's team file has to name it.
const defaultModelListen = "127.0.0.1:8089"

type benchCommand struct {
	Calls    int           `default:"20" help:"Calls at once."`
	Duration time.Duration `default:"15s" help:"How long the calls are measured, once all are up."`
	Ramp     int           `placeholder:"N" help:"Find the capacity: add N calls after each --duration, until 1% of frames are late or a call is lost."`
	Turns    int           `placeholder:"N" help:"In place of --duration: each call takes N quick typed turns, hands off once, and comes to rest."`

	Line         string        `enum:"webrtc,sip" default:"webrtc" help:"How callers reach the engine: ${enum}."`
	Codec        string        `default:"opus" help:"opus, pcmu or pcma."`
	Profile      string        `default:"standard" help:"The scripted model's delays: standard, field, zero, or a file that check --json printed."`
	Detector     string        `help:"What finds the turns: voice (callers say a recorded phrase), loudness or provider (default: voice with a --voice-model, else loudness)."`
	Handoff      string        `enum:"silent,line,message,none" default:"silent" help:"The source says nothing (silent), says a 2 s line first (line), or has a 2 s message (message); or callers only talk (none)."`
	Policy       string        `enum:"summary,transcript,none" default:"summary" help:"The context that crosses: ${enum}."`
	HandoffPause time.Duration `default:"0s" help:"The team's handoff_pause."`

	// Not serve's variables: a shell set up for a deployment must not fill its Redis with these calls.
	Redis       string `env:"CALLENGINE_BENCH_REDIS" placeholder:"URL" help:"A Redis for the engine (default: an embedded one, whose cost counts as the engine's)."`
	MaxCalls    int    `env:"CALLENGINE_BENCH_MAX_CALLS" placeholder:"N" help:"The engine's limit. Calls past it are placed while the others are measured."`
	EngineCores int    `placeholder:"N" help:"Hold the engine to N cores, which on Linux it has to itself (default: it shares all)."`
	VoiceModel  string `placeholder:"FILE" help:"A copy of silero_vad.onnx for the engine. It is never fetched."`

	Server      string `placeholder:"URL" help:"Load a running engine, which serves the team of --print-team."`
	APIKey      string `placeholder:"KEY" help:"That engine's key."`
	ModelListen string `placeholder:"HOST:PORT" help:"Where that engine reaches the scripted model on this machine (default: 127.0.0.1:8089)."`
	PrintTeam   bool   `help:"Print the team file for these flags, and exit."`

	JSON       bool   `name:"json" help:"Print JSON in place of the table."`
	HTML       string `name:"html" placeholder:"FILE" help:"Also write a report with charts."`
	CPUProfile string `name:"cpu-profile" placeholder:"FILE" help:"Save the engine's CPU profile, for go tool pprof."`

	checked bench.Options
}

func (c *benchCommand) options() (o bench.Options, err error) {
	o = bench.Options{
		Calls: c.Calls, Duration: c.Duration, Ramp: c.Ramp, Turns: c.Turns, SIP: c.Line == "sip",
		Profile: c.Profile, Detector: agents.Detector(c.Detector), Handoff: bench.Handoff(c.Handoff), Policy: c.Policy, Pause: c.HandoffPause,
		Redis: c.Redis, MaxCalls: c.MaxCalls, EngineCores: c.EngineCores, VoiceModel: c.VoiceModel,
		Server: c.Server, APIKey: strings.TrimSpace(c.APIKey), ModelListen: c.ModelListen, CPUProfile: c.CPUProfile,
	}
	if c.Server != "" || c.PrintTeam {
		o.ModelListen = cmp.Or(c.ModelListen, defaultModelListen)
	}
	if o.ModelListen != "" && !dialable(o.ModelListen) {
		return o, fmt.Errorf("--model-listen %q is not a HOST:PORT that an engine can dial, such as %s", o.ModelListen, defaultModelListen)
	}
	if o.Codec, err = media.ParseCodec(c.Codec); err != nil {
		return o, fmt.Errorf("--codec: %w", err)
	}
	if o.Measured, err = bench.ReadProfile(c.Profile); err != nil {
		return o, err
	}
	return o, o.Check()
}

func dialable(address string) bool {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	return host != "" && !net.ParseIP(host).IsUnspecified() && err == nil && port > 0
}

// Validate is called by the flag parser. It keeps the options, since --profile may be a pipe.
func (c *benchCommand) Validate() (err error) {
	c.checked, err = c.options()
	return err
}

func (c *benchCommand) Run() error {
	options := c.checked
	if c.PrintTeam {
		_, err := fmt.Print(bench.Team(options, options.ModelListen))
		return err
	}
	if err := errors.Join(checkWritable(c.HTML), checkWritable(c.CPUProfile)); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	progress := bench.NewProgress("")
	options.Progress = progress.Show
	result, err := bench.Run(ctx, options)
	progress.Clear()
	if result == nil {
		return err
	}
	return errors.Join(err, c.print(result), c.writeHTML(result), result.Err())
}

func (c *benchCommand) print(result *bench.Result) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	var table strings.Builder
	if err := result.WriteTable(&table); err != nil {
		return err
	}
	_, err := fmt.Print(safeLines(table.String())) // a failure may quote the server
	return err
}

func (c *benchCommand) writeHTML(result *bench.Result) error {
	if c.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := result.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(c.HTML, page.Bytes(), 0o644)
}

// benchChildCommand is how the benchmark starts its engine and its model.
type benchChildCommand struct {
	Role string `arg:""`
}

func (c benchChildCommand) Run() error { return bench.Child(c.Role) }
