package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/scripted"
)

// ChildCommand is the first argument with which a run starts its own program
// again. The program must then give the second to [Child].
const ChildCommand = "bench-child"

// notice is a line of a child's standard output. The first has its address.
type notice struct {
	Address  string    `json:"address,omitempty"`
	SIP      string    `json:"sip,omitempty"` // an engine's, beside its Address
	ToolCall *toolCall `json:"tool_call,omitempty"`
	Opening  *opening  `json:"opening,omitempty"`
}

// PeerConfig is the line of JSON that a peer reads on its standard input. It
// prints {"address": "HOST:PORT"}, answers POST /v1/calls and GET /metrics there
// as the engine does, and exits when its input ends.
type PeerConfig struct {
	ModelURL string `json:"model_url"`
}

type engineConfig struct {
	Team, Redis     string
	MaxCalls, Cores int
	SIP             bool
	VoiceModel      string
}

// Child plays a role until standard input ends, as it does however the parent dies.
func Child(role string) error {
	switch role {
	case "model":
		return runModel()
	case "engine":
		return runEngine()
	}
	return fmt.Errorf("the benchmark has no role %q", role)
}

// ServePeer is the main function of a peer written in Go.
func ServePeer(calls func(PeerConfig) (http.Handler, error)) error {
	var config PeerConfig
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return err
	}
	handler, err := calls(config)
	if err != nil {
		return err
	}
	return serve("127.0.0.1:0", handler)
}

func runModel() error {
	var config modelConfig
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return err
	}
	return serve(config.Listen, scripted.New(script{config, tellParent}.options()))
}

func serve(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/", handler)
	routes.Handle("/metrics", ownMetricsHandler())
	tellParent(notice{Address: listener.Addr().String()})
	go func() { _ = (&http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}).Serve(listener) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func runEngine() error {
	var config engineConfig
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return err
	}
	if config.Cores > 0 {
		runtime.GOMAXPROCS(config.Cores)
	}
	team, err := agents.Parse("bench.yaml", []byte(config.Team))
	if err != nil {
		return err
	}
	settings := server.Config{
		Team: team, Redis: config.Redis, Retention: 10 * time.Minute, MaxCalls: config.MaxCalls, Pprof: true,
		IdleTimeout: maxDuration, VoiceModel: config.VoiceModel, Getenv: func(string) string { return "" },
		Log: zerolog.New(os.Stderr).Level(zerolog.ErrorLevel),
	}
	if config.SIP {
		settings.SIP.Listen = "127.0.0.1:0"
	}
	node, err := server.Start(context.Background(), settings)
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // or calls would reuse what loading the voice model left, and seem to take less
	ready := notice{Address: strings.TrimPrefix(node.URL(), "http://")}
	if config.SIP {
		ready.SIP = node.SIPAddr().String()
	}
	tellParent(ready)
	_, _ = io.Copy(io.Discard, os.Stdin)
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return node.Shutdown(now)
}

var telling sync.Mutex

func tellParent(n notice) {
	telling.Lock()
	defer telling.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(n) // fails only when the parent has gone
}
