package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/llm"
)

// Config describes a node. Its zero value runs the example on free loopback
// ports, with an embedded Redis and no log.
type Config struct {
	Team   *agents.Team   // nil for the built-in example
	Others []*agents.Team // more teams, or versions of Team
	// Getenv reads the providers' keys. It is os.Getenv unless set.
	Getenv  func(name string) string
	Tools   map[string]call.ToolFunc
	Models  map[string]llm.Model // in place of the team's models of those names
	OnEvent func(call.Event)     // called on each call's goroutine, so it must not block

	VoiceModel string // a file, or voicemodel.Fetch; empty for none

	Listen       string // HOST:PORT of the API
	NoListener   bool   // Handler is the only way to the API
	RTCListen    string // UDP HOST:PORT of the media
	RTCTCPListen string // optional
	PublicIP     string
	ICEServers   []string // for browsers, as api.ParseICEServer reads them

	SIP sip.Config // its PublicIP and Log are the node's

	AllowDestinations []string
	DialRate          int // a minute

	Redis     string // a URL
	Retention time.Duration
	Record    string // a folder; empty for no recordings

	APIKey       string
	APIKeys      string // a file of keys with less power
	AllowOrigins []string

	TwilioAuthToken string
	PublicURL       string

	MaxCalls    int
	MaxDuration time.Duration
	IdleTimeout time.Duration
	HideValues  bool
	Pprof       bool

	Log     zerolog.Logger
	Version string

	iceServers     []api.ICEServer
	maxConnections int // of HTTP
}

// complete fills in the defaults, and checks what no other part would.
func (c *Config) complete() error {
	if c.NoListener && c.Listen != "" {
		return errors.New("set Listen or NoListener, not both")
	}
	c.maxConnections = connectionLimit(descriptorLimit())
	c.Listen, c.RTCListen = cmp.Or(c.Listen, "127.0.0.1:0"), cmp.Or(c.RTCListen, "127.0.0.1:0")
	c.MaxCalls, c.MaxDuration = cmp.Or(c.MaxCalls, DefaultMaxCalls()), cmp.Or(c.MaxDuration, 4*time.Hour)
	c.Retention, c.Version = cmp.Or(c.Retention, store.DefaultRetention), cmp.Or(c.Version, "(devel)")
	if c.Getenv == nil {
		c.Getenv = os.Getenv
	}
	c.APIKey = strings.TrimSpace(c.APIKey) // a key read from a file often ends in a line break

	if c.Retention < 0 || c.MaxCalls < 0 || c.MaxDuration < 0 || c.IdleTimeout < 0 {
		return errors.New("none of Retention, MaxCalls, MaxDuration and IdleTimeout can be negative; zero gives the default")
	}
	host, _, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return fmt.Errorf("--listen %q is not HOST:PORT, such as 127.0.0.1:8080", c.Listen)
	}
	if c.APIKey == "" && c.APIKeys == "" && !api.IsLoopback(host) {
		return fmt.Errorf("anyone who reaches %s could place calls at your cost: set --api-key (CALLENGINE_API_KEY) or --api-keys, or listen on 127.0.0.1", c.Listen)
	}
	for i, text := range c.ICEServers {
		server, err := api.ParseICEServer(text)
		if err != nil {
			return fmt.Errorf("--ice-servers, number %d: %w", i+1, err)
		}
		c.iceServers = append(c.iceServers, server)
	}
	c.AllowOrigins = slices.Clone(c.AllowOrigins)
	for i, origin := range c.AllowOrigins {
		if c.AllowOrigins[i], err = api.ParseOrigin(origin); err != nil {
			return fmt.Errorf("--allow-origin: %w", err)
		}
	}
	return nil
}
