package sip

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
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

// parseServer also takes a bare HOST:PORT, as providers give their proxies.
func parseServer(text string) (sip.Uri, error) {
	if scheme, _, _ := strings.Cut(strings.ToLower(text), ":"); scheme != "sip" && scheme != "sips" && !strings.Contains(text, "/") {
		text = "sip:" + text
	}
	uri, err := parseURI(text)
	uri.User, uri.Password = "", ""
	return uri, err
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

// ipOf is the address in a header's host, or zero if that is a name.
func ipOf(host string) netip.Addr {
	ip, _ := netip.ParseAddr(strings.Trim(host, "[]"))
	return ip.Unmap()
}

// hop is the neighbour that a dialog's messages go to.
type hop struct {
	transport  string
	addr       netip.AddrPort
	redial     netip.AddrPort // for a new connection, if there is none to addr
	name       string         // that a certificate must be for, if not the address
	translated bool           // NAT lies between, however near it seems
}

// sourceOf is where a message came from.
func sourceOf(message sip.Message) netip.AddrPort {
	source, _ := netip.ParseAddrPort(message.Source())
	return unmap(source)
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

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
