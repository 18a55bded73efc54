package sip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/emiago/sipgo/sip"
)

// The transports, as sipgo names them.
const (
	overUDP = "UDP"
	overTCP = "TCP"
	overTLS = "TLS"
)

const maxNumber = 128 // bytes

var (
	// uriText leaves out all that could end a URI inside a header.
	uriText     = regexp.MustCompile(`^[A-Za-z0-9\-_.!~*'()%;/?:@&=+$,\[\]#]+$`)
	phoneNumber = regexp.MustCompile(`^\+?[0-9*#]+$`)
	separators  = strings.NewReplacer("-", "", ".", "", "(", "", ")", "", " ", "")
	userEscapes = strings.NewReplacer("@", "%40", ":", "%3A")
)

// parseURI reads a sip: or sips: URI. Its errors never quote it, since it may
// hold a password.
func parseURI(text string) (uri sip.Uri, err error) {
	if !uriText.MatchString(text) || sip.ParseUri(text, &uri) != nil || uri.Host == "" || uri.Port < 0 || uri.Port > 65535 {
		return uri, errors.New("not a SIP address, such as sip:name@example.com:5060")
	}
	if transport := transportOf(uri); transport != overUDP && transport != overTCP && transport != overTLS {
		return uri, errors.New("its transport is not udp, tcp or tls")
	}
	return uri, nil
}

// telNumber is the number in a tel: address, as a phone would dial it.
func telNumber(address string) (number string, ok bool) {
	scheme, rest, _ := strings.Cut(address, ":")
	rest, _, _ = strings.Cut(rest, ";")
	number = separators.Replace(rest)
	return number, strings.EqualFold(scheme, "tel") && phoneNumber.MatchString(number)
}

// numberOf is the number or name in a URI from the far end.
func numberOf(uri sip.Uri) string {
	user := uri.User
	if uri.Scheme == "tel" {
		user = separators.Replace(uri.Raw())
	}
	user, _, _ = strings.Cut(user, ";")
	if plain, err := url.PathUnescape(user); err == nil {
		user = plain
	}
	// It reaches prompts and logs, so it keeps only what a number or login has.
	return strings.Map(func(r rune) rune {
		if r < 128 && (r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z' || strings.ContainsRune("+*#-_.@", r)) {
			return r
		}
		return -1
	}, user[:min(len(user), maxNumber)])
}

func transportOf(uri sip.Uri) string {
	if uri.IsEncrypted() {
		return overTLS
	}
	return strings.ToUpper(uri.UriParams.GetOr("transport", overUDP))
}

func hostOf(uri sip.Uri) string { return strings.Trim(uri.Host, "[]") }

// hop is the neighbour that a dialog's messages go to.
type hop struct {
	transport string
	addr      netip.AddrPort
	// redial is the HOST:PORT for a new connection. TLS checks the host's name.
	redial string
}

// sourceOf is where a message came from.
func sourceOf(message sip.Message) netip.AddrPort {
	source, _ := netip.ParseAddrPort(message.Source())
	return unmap(source)
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// resolve finds the server of a URI: by SRV record if it has no port, and
// otherwise by address, IPv4 first.
func resolve(ctx context.Context, uri sip.Uri) (hop, error) {
	transport, host, port := transportOf(uri), hostOf(uri), uri.Port
	if _, err := netip.ParseAddr(host); err != nil && port == 0 && !isLoopback(host) {
		service, protocol := "sip", strings.ToLower(transport)
		if transport == overTLS {
			service, protocol = "sips", "tcp"
		}
		if _, records, _ := net.DefaultResolver.LookupSRV(ctx, service, protocol, host); len(records) > 0 {
			port = int(records[0].Port)
			if transport != overTLS { // whose certificate must be for the name that was asked for
				host = records[0].Target
			}
		}
	}
	if port == 0 {
		port = sip.DefaultPort(transport)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return hop{}, fmt.Errorf("finding the SIP server: %w", err)
	}
	ip := ips[0]
	for _, other := range ips {
		if other.Unmap().Is4() {
			ip = other.Unmap()
			break
		}
	}
	return hop{transport, netip.AddrPortFrom(ip, uint16(port)), net.JoinHostPort(host, strconv.Itoa(port))}, nil
}

// plausible reports whether a peer can really be reached at an address that it
// has named. One behind NAT names an address of its own network, and a hostile
// one could aim packets at ours.
func plausible(named, peer netip.Addr) bool {
	switch {
	case named == peer:
		return true
	case named.Is4() != peer.Is4():
		return false
	case peer.IsLoopback():
		return named.IsLoopback()
	}
	return named.IsGlobalUnicast() && (isPrivate(peer) || !isPrivate(named))
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(ip netip.Addr) bool { return ip.IsPrivate() || carrierNAT.Contains(ip) }
