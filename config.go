package callengine

import (
	"cmp"
	"maps"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sound/voicemodel"
	"github.com/callengine/callengine/llm"
)

// Config describes a server. With only a Team it listens on free loopback ports,
// keeps calls in memory and logs nothing.
type Config struct {
	Team *agents.Team // required
	// Others are more teams, or versions of Team, as a repeated --team gives.
	Others []*agents.Team
	// Tools gives tools that the team declares a Go function, by their names.
	Tools map[string]call.ToolFunc
	// Models take the place of the team's models of the same names.
	Models map[string]llm.Model
	// OnEvent is given the events of this server's calls, in order and one at a
	// time. It may use the server, and never slows a call: when 4,096 events are
	// waiting for it, it misses the next, which leaves a gap in their Seq.
	OnEvent func(call.Event)
	// Log never slows a call either: when 4,096 lines are waiting for it, it
	// misses the next, and is told how many.
	Log zerolog.Logger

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

	RTCTCPListen    string
	ICEServers      []string
	SIP             SIPConfig
	TwilioAuthToken string
	PublicURL       string // where Twilio reaches the server, with the prefix of a mounted Handler
	APIKeys         string // a file of keys with less power
	MaxDuration     time.Duration
	IdleTimeout     time.Duration
	HideValues      bool // as --trace-values=false
	Pprof           bool

	AllowDestinations []string // what outgoing calls may ring; none if empty
	DialRate          int      // outgoing calls a minute

	// NoListener opens no HTTP port, for a program that mounts [Server.Handler] or needs none.
	NoListener bool
}

// SIPConfig is as the --sip flags of `callengine serve`. A listener takes calls,
// and a listener or a trunk lets `transfer` operations ring a person.
type SIPConfig struct {
	Listen          string // HOST:PORT for UDP and TCP; off loopback it needs Allow or User
	TLSListen       string
	TLSCert, TLSKey string // PEM files
	RTPPorts        string // FIRST-LAST; any free ports if empty

	Allow          []string // networks that may call with no password
	User, Password string

	Trunk                    string   // a sip: or sips: URI
	MoreTrunks               []string // as a repeated --sip-trunk gives
	AuthUser, OutboundProxy  string
	TrunkUser, TrunkPassword string
	NoRegister               bool // as --sip-register=false
	CallerID                 string

	Trace string // a file
}

// node leaves out OnEvent and Log, which need their queues.
func (c Config) node() server.Config {
	return server.Config{
		Team: c.Team, Others: c.Others, Tools: maps.Clone(c.Tools), Models: maps.Clone(c.Models),
		Listen: c.Listen, NoListener: c.NoListener, APIKey: c.APIKey, APIKeys: c.APIKeys, AllowOrigins: c.AllowOrigins, Pprof: c.Pprof,
		RTCListen: c.RTCListen, RTCTCPListen: c.RTCTCPListen, PublicIP: c.PublicIP, ICEServers: c.ICEServers,
		SIP: c.SIP.endpoint(), TwilioAuthToken: c.TwilioAuthToken, PublicURL: c.PublicURL,
		Redis: c.Redis, Retention: c.Retention, Record: c.Record, HideValues: c.HideValues,
		MaxCalls: c.MaxCalls, MaxDuration: c.MaxDuration, IdleTimeout: c.IdleTimeout,
		AllowDestinations: c.AllowDestinations, DialRate: c.DialRate,
		VoiceModel: cmp.Or(c.VoiceModel, voicemodel.Fetch),
	}
}

func (c SIPConfig) endpoint() sip.Config {
	return sip.Config{
		Listen: c.Listen, TLSListen: c.TLSListen, TLSCert: c.TLSCert, TLSKey: c.TLSKey, RTPPorts: c.RTPPorts,
		Allow: c.Allow, User: c.User, Password: c.Password,
		Trunk: c.Trunk, TrunkUser: c.TrunkUser, TrunkPassword: c.TrunkPassword, Register: !c.NoRegister, CallerID: c.CallerID,
		MoreTrunks: c.MoreTrunks, AuthUser: c.AuthUser, OutboundProxy: c.OutboundProxy, Trace: c.Trace,
	}
}
