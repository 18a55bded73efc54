// Package destination says which addresses the engine may ring when a request or a
// call's values name them. It reads far less than SIP allows, so that an address
// cannot mean one thing here and another to a carrier.
package destination

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These say why an address is not rung.
var (
	ErrMalformed  = errors.New(`not an address such as "tel:+15550100" or "sip:desk@pbx.example.com"`)
	ErrNotAllowed = errors.New("--allow-destination does not cover that address")
)

const hostPattern = `(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9](?:[A-Za-z0-9.-]{0,251}[A-Za-z0-9])?)(?::([1-9][0-9]{0,4}))?`

var (
	punctuation = strings.NewReplacer(" ", "", "\u00a0", "", "-", "", ".", "", "(", "", ")", "")
	// number has no * or #, with which a switch can be told to forward its calls.
	number = regexp.MustCompile(`^(\+[0-9]{1,15}|[0-9]{1,20})$`)
	// outsideNumber is a SIP user that a carrier could route by, whatever the host.
	outsideNumber = regexp.MustCompile(`^\+|[0-9]{7}`)
	hostAndPort   = regexp.MustCompile(`^` + hostPattern + `$`)
	// sipRest leaves out passwords, escapes, headers, and parameters such as maddr that send a call elsewhere.
	sipRest = regexp.MustCompile(`^(?:([A-Za-z0-9+._~-]{1,128})@)?` + hostPattern + `(?i:;transport=(?:udp|tcp|tls)|;user=phone){0,2}$`)
)

// Address is one that has been read.
type Address struct {
	// URI is what to ring.
	URI string
	// Number is set for a tel: address.
	Number string

	user string
	host host
}

type host struct{ name, port string }

// Number is a phone number without its punctuation, if the text is one.
func Number(text string) (string, bool) {
	plain := punctuation.Replace(strings.TrimSpace(text))
	return plain, number.MatchString(plain)
}

// Parse reads a sip:, sips: or tel: address, or a bare number.
func Parse(text string) (Address, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), ":")
	if !found {
		scheme, rest = "tel", scheme
	}
	switch scheme = strings.ToLower(scheme); scheme {
	case "tel":
		if plain, ok := Number(rest); ok {
			return Address{URI: "tel:" + plain, Number: plain}, nil
		}
	case "sip", "sips":
		if parts := sipRest.FindStringSubmatch(rest); parts != nil {
			if h, ok := readHost(parts[2], parts[3]); ok {
				return Address{URI: scheme + ":" + rest, user: parts[1], host: h}, nil
			}
		}
	}
	return Address{}, ErrMalformed
}

func readHost(name, port string) (host, bool) {
	if _, err := strconv.ParseUint(port, 10, 16); port != "" && err != nil {
		return host{}, false
	}
	if inner, bracketed := strings.CutPrefix(name, "["); bracketed {
		ip, err := netip.ParseAddr(strings.TrimSuffix(inner, "]"))
		return host{ip.String(), port}, err == nil
	}
	return host{strings.ToLower(name), port}, true
}

// List is the allowed destinations. The zero List allows none.
type List struct {
	prefixes []string
	hosts    []host
}

// NewList takes the starts of numbers, and SIP hosts with or without a port.
func NewList(entries []string) (List, error) {
	var l List
	for _, entry := range entries {
		text := strings.ToLower(strings.TrimSpace(entry))
		for _, scheme := range []string{"tel:", "sip:", "sips:"} {
			text = strings.TrimPrefix(text, scheme)
		}
		ip, err := netip.ParseAddr(text)
		if err == nil {
			l.hosts = append(l.hosts, host{name: ip.String()})
			continue
		}
		if prefix, ok := Number(text); ok && (prefix[0] == '+' || !strings.Contains(text, ".")) { // 10.0.0 is a mistyped host
			l.prefixes = append(l.prefixes, prefix)
			continue
		} else if parts := hostAndPort.FindStringSubmatch(text); parts != nil && !ok {
			if h, ok := readHost(parts[1], parts[2]); ok {
				l.hosts = append(l.hosts, h)
				continue
			}
		}
		return List{}, fmt.Errorf("%.80q is neither the start of a number, such as +1415, nor a SIP host, such as pbx.example.com", entry)
	}
	return l, nil
}

// Admit is Parse for an address that the list must cover.
func (l List) Admit(text string) (Address, error) {
	a, err := Parse(text)
	switch {
	case len(l.prefixes)+len(l.hosts) == 0:
		return Address{}, fmt.Errorf("%w: the server was started with none", ErrNotAllowed)
	case err != nil:
		return Address{}, err
	case !l.covers(a):
		return Address{}, ErrNotAllowed
	}
	return a, nil
}

func (l List) covers(a Address) bool {
	if a.Number != "" {
		return l.coversNumber(a.Number)
	}
	if user := punctuation.Replace(a.user); len(l.prefixes) > 0 && outsideNumber.MatchString(user) && !l.coversNumber(user) {
		return false
	}
	return slices.ContainsFunc(l.hosts, func(h host) bool { return h.name == a.host.name && (h.port == "" || h.port == a.host.port) })
}

func (l List) coversNumber(text string) bool {
	return number.MatchString(text) && slices.ContainsFunc(l.prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Entries are what a [List] needs in order to cover the address, whatever else it has.
func (a Address) Entries() []string {
	if a.Number != "" {
		return []string{a.Number}
	}
	if user, ok := Number(a.user); ok && outsideNumber.MatchString(user) {
		return []string{a.host.name, user}
	}
	return []string{a.host.name}
}
