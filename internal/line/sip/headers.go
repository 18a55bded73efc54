package sip

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/internal/line/carrier"
)

var callIDText = regexp.MustCompile(`^[A-Za-z0-9._~+@-]{0,256}$`)

// claimsOf are the headers of an INVITE that the call may read.
func claimsOf(invite *sip.Request) carrier.Claims {
	claims := carrier.Claims{}
	for _, header := range invite.Headers() {
		if carrier.IsClaim(header.Name()) {
			claims.Add(header.Name(), header.Value())
		}
	}
	return claims
}

// splitOrder gives an order's bare address, and the headers that go with it. Those
// of the order take the place of those in the address (RFC 3261, 19.1.5).
func splitOrder(order carrier.Order) (address string, headers []sip.Header, err error) {
	if !callIDText.MatchString(order.CallID) {
		return "", nil, errors.New("the Call-ID has a character that it may not")
	}
	address, query, _ := strings.Cut(strings.TrimSpace(order.To), "?")
	var wanted [][2]string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, nameErr := url.PathUnescape(name)
		value, valueErr := url.PathUnescape(value)
		if nameErr != nil || valueErr != nil {
			return "", nil, errors.New("write a % in an address's header as %25")
		}
		wanted = append(wanted, [2]string{name, value})
	}
	for _, name := range slices.Sorted(maps.Keys(order.Headers)) {
		wanted = slices.DeleteFunc(wanted, func(h [2]string) bool { return strings.EqualFold(h[0], name) })
		wanted = append(wanted, [2]string{name, order.Headers[name]})
	}
	for _, h := range wanted {
		name, value := h[0], carrier.OneLine(h[1])
		if err := carrier.CheckName(name); err != nil {
			return "", nil, err
		} else if len(value) > carrier.MaxValue || len(wanted) > carrier.MaxHeaders {
			return "", nil, fmt.Errorf("the header %s is past the limit of %d headers of %d bytes", name, carrier.MaxHeaders, carrier.MaxValue)
		} else if value != "" {
			headers = append(headers, sip.NewHeader(name, value))
		}
	}
	return address, headers, nil
}

// asQuery writes headers as the end of a URI.
func asQuery(headers []sip.Header) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	query, mark := "", "?"
	for _, header := range headers {
		query += mark + escape(header.Name()) + "=" + escape(header.Value())
		mark = "&"
	}
	return query
}
