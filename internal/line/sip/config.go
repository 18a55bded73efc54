// Package sip makes a call's line of a SIP dialog and its RTP, in either
// direction. sipgo supplies the transports and transactions.
package sip

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
)

// Config describes an [Endpoint]. Errors name the flags that set these fields.
type Config struct {
	Listen    string // HOST:PORT for UDP and TCP; if empty, they take no calls
	TLSListen string
	TLSCert   string // PEM files
	TLSKey    string
	RTPPorts  string // FIRST-LAST; any free ports if empty
	PublicIP  string

	// A caller gets in from one of these networks, or with this user and password.
	Allow          []string
	User, Password string

	Trunk                    string   // a sip: or sips: URI, which may hold the credentials
	MoreTrunks               []string // tried in order when Trunk cannot be reached
	TrunkUser, TrunkPassword string
	AuthUser                 string // for challenges, if not TrunkUser
	OutboundProxy            string // a URI that calls and registrations go through first
	Register                 bool   // with the trunk, if there are credentials and a listener
	CallerID                 string // of outgoing calls, in place of the caller's number

	Trace string // a file that gets every message
	Log   zerolog.Logger
	// LostAfter is how long a call may be dead; 15 seconds if zero.
	LostAfter time.Duration

	minSession  time.Duration // the shortest session interval; tests lower it
	dialTLS     *tls.Config   // nil for the system's roots
	dnsServer   string        // HOST:PORT; empty for the system's
	patience    time.Duration // with a server that says nothing, if there is another to try
	reportEvery time.Duration // in RTCP, on average
}

// Enabled reports whether the configuration asks for SIP at all.
func (c Config) Enabled() bool { return c.listens() || c.Trunk != "" || c.OutboundProxy != "" }

func (c Config) listens() bool { return c.Listen != "" || c.TLSListen != "" }

func (c *Config) complete() error {
	c.LostAfter = cmp.Or(c.LostAfter, 15*time.Second)
	c.minSession = cmp.Or(c.minSession, 90*time.Second)
	c.patience, c.reportEvery = cmp.Or(c.patience, 2*time.Second), cmp.Or(c.reportEvery, 5*time.Second)
	for _, value := range []*string{&c.AuthUser, &c.OutboundProxy, &c.PublicIP, &c.User, &c.Password, &c.Trunk, &c.TrunkUser, &c.TrunkPassword, &c.CallerID} {
		*value = strings.TrimSpace(*value) // a secret read from a file often ends in a line break
	}
	switch {
	case (c.User == "") != (c.Password == ""):
		return errors.New("--sip-user and --sip-password go together")
	case c.TLSListen != "" && (c.TLSCert == "" || c.TLSKey == ""):
		return errors.New("--sip-tls-listen needs --sip-tls-cert and --sip-tls-key")
	}
	for _, listener := range [][2]string{{"--sip-listen", c.Listen}, {"--sip-tls-listen", c.TLSListen}} {
		flag, address := listener[0], listener[1]
		if address == "" {
			continue
		}
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return fmt.Errorf("%s %q is not HOST:PORT, such as 127.0.0.1:5060", flag, address)
		}
		if !isLoopback(host) && len(c.Allow) == 0 && c.User == "" {
			return fmt.Errorf("anyone who reaches %s could place calls at your cost: set --sip-allow, or --sip-user and --sip-password, or listen on 127.0.0.1", address)
		}
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// parseNetworks reads CIDR blocks and bare addresses.
func parseNetworks(texts []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range texts {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
			network, err = ip.Unmap().Prefix(ip.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--sip-allow %q is not an address or a network, such as 192.0.2.0/24", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// parsePorts reads FIRST-LAST.
func parsePorts(text string) (*portRange, error) {
	if text == "" {
		return &portRange{}, nil
	}
	from, to, _ := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	first += first % 2
	if firstErr != nil || lastErr != nil || first == 0 || first > last {
		return nil, fmt.Errorf("--sip-rtp-ports %q is not a range with an even port in it, such as 10000-19999", text)
	}
	return &portRange{first: int(first), count: int(last-first)/2 + 1}, nil
}
