package main

import (
	"strings"

	"github.com/alecthomas/kong"

	"github.com/callengine/callengine/internal/line/sip"
)

// sipFlags are serve's flags for SIP.
type sipFlags struct {
	Listen    string `name:"sip-listen" placeholder:"HOST:PORT" help:"Take SIP calls here, over UDP and TCP. Off loopback it needs --sip-allow or --sip-user."`
	TLSListen string `name:"sip-tls-listen" placeholder:"HOST:PORT" help:"Take SIP calls over TLS here."`
	TLSCert   string `name:"sip-tls-cert" placeholder:"FILE" help:"The PEM certificate chain for --sip-tls-listen."`
	TLSKey    string `name:"sip-tls-key" placeholder:"FILE" help:"The PEM key of that certificate."`
	RTPPorts  string `name:"sip-rtp-ports" default:"10000-19999" help:"The UDP ports for audio; each call takes two."`

	Allow    networks `name:"sip-allow" placeholder:"CIDR" help:"The networks that may call with no password."`
	User     string   `name:"sip-user" placeholder:"NAME" help:"The digest user that lets a caller in from any address."`
	Password string   `name:"sip-password" placeholder:"SECRET" help:"That user's password."`

	Trunks        []string `name:"sip-trunk" sep:"none" placeholder:"URI" help:"The server that outgoing calls go through, such as sip:trunk.example.com. Repeat it for others to fall back on."`
	TrunkUser     string   `name:"sip-trunk-user" placeholder:"NAME" help:"The account at the trunk."`
	TrunkPassword string   `name:"sip-trunk-password" placeholder:"SECRET" help:"That account's password."`
	AuthUser      string   `name:"sip-auth-user" placeholder:"NAME" help:"The name that goes with the password, if it is not the account's."`
	OutboundProxy string   `name:"sip-outbound-proxy" placeholder:"URI" help:"A proxy that outgoing calls and registrations go through first."`
	Register      bool     `name:"sip-register" default:"true" help:"Register with the trunk, given a password and a listener; =false does not."`
	CallerID      string   `name:"sip-caller-id" placeholder:"NUMBER" help:"The number that outgoing calls come from (default: the caller's)."`

	Trace string `name:"sip-trace" placeholder:"FILE" help:"Append every SIP message to this file, without credentials."`
}

func (f sipFlags) config() sip.Config {
	config := sip.Config{
		Listen: f.Listen, TLSListen: f.TLSListen, TLSCert: f.TLSCert, TLSKey: f.TLSKey, RTPPorts: f.RTPPorts,
		Allow: f.Allow, User: f.User, Password: f.Password,
		TrunkUser: f.TrunkUser, TrunkPassword: f.TrunkPassword, Register: f.Register, CallerID: f.CallerID,
		AuthUser: f.AuthUser, OutboundProxy: f.OutboundProxy, Trace: f.Trace,
	}
	// A variable has spaces between its trunks, since a password may hold a comma.
	if trunks := strings.Fields(strings.Join(f.Trunks, " ")); len(trunks) > 0 {
		config.Trunk, config.MoreTrunks = trunks[0], trunks[1:]
	}
	return config
}

// networks is a flag that may be repeated, with spaces or commas between its values.
type networks []string

// Decode is called by the flag parser.
func (n *networks) Decode(ctx *kong.DecodeContext) error {
	for more := true; more; more = ctx.Scan.Peek().IsValue() {
		var text string
		if err := ctx.Scan.PopValueInto("network", &text); err != nil {
			return err
		}
		*n = append(*n, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
	}
	return nil
}
