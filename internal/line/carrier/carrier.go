// Package carrier is what a call and the phone network tell each other besides
// sound: the headers that come in, and the orders that go out.
package carrier

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	// MaxHeaders bounds the headers of one call, in either direction.
	MaxHeaders = 64
	// MaxValue bounds a header's name, and its value, in bytes.
	MaxValue = 1024
)

// Order says whom to ring or refer to, and what to tell them. The SIP endpoint
// takes one as DialOrder(Order, audio.Format) call.Leg, and a SIP leg as
// ReferOrder(Order). They are as Dial and Refer, which take only addresses.
type Order struct {
	// To is a sip: or tel: address. Headers after a ? in it are sent as Headers are.
	To string
	// From is the caller on whose behalf it is placed. --sip-caller-id overrides it.
	From string
	// CallerID, if set, is shown whatever From and --sip-caller-id say.
	CallerID string
	// CallID is the Call-ID of the INVITE. It is made up if empty.
	CallID string
	// Headers have names that pass [CheckName]. Those with no value are left out.
	Headers map[string]string
}

var token = regexp.MustCompile("^[A-Za-z0-9.!%*_+`'~-]+$")

// CheckName refuses a header that a team may not send.
func CheckName(name string) error {
	if !token.MatchString(name) || len(name) > MaxValue || !isCustom(strings.ToLower(name)) {
		return fmt.Errorf("the header %.40q is not User-to-User or a name such as X-Account", name)
	}
	return nil
}

func isCustom(name string) bool {
	return name == "user-to-user" || len(name) > 2 && strings.HasPrefix(name, "x-")
}

// IsClaim reports whether a SIP header that comes in is given to the call.
func IsClaim(name string) bool {
	name = strings.ToLower(name)
	return token.MatchString(name) && (isCustom(name) || name == "p-asserted-identity" || name == "diversion")
}

// OneLine makes a value valid UTF-8 with a space in place of whatever could end a line.
func OneLine(value string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, value))
}

// Claims are the headers of a call that has come in, by lower-case name.
type Claims map[string]string

// Add joins a repeated header with commas. It leaves out what would pass the
// limits, since a part of a value could be taken for the whole.
func (c Claims) Add(name, value string) {
	name, value = strings.ToLower(OneLine(name)), OneLine(value)
	before, repeated := c[name]
	if repeated {
		value = before + ", " + value
	}
	if len(name) <= MaxValue && len(value) <= MaxValue && (repeated || len(c) < MaxHeaders) {
		c[name] = value
	}
}
