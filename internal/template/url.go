package template

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// URL is a template for an address whose scheme and host no caller or model
// can choose.
type URL struct {
	text   Text
	origin int // how many parts come before the path can be sure to have begun
}

const maxURLBytes = 8192

var errNotHTTP = errors.New("the URL must start with http:// or https:// and a host")

// ParseURL compiles a URL template.
func ParseURL(source string) (URL, error) {
	if len(source) > maxURLBytes {
		return URL{}, fmt.Errorf("the URL is longer than %d bytes; send the rest in `body`", maxURLBytes)
	}
	text, err := ParseText(strings.TrimSpace(source))
	if err != nil {
		return URL{}, err
	}
	u := URL{text: text}
	for _, p := range text.parts {
		if p.isRef() && !p.ref.fixed() {
			return URL{}, fmt.Errorf("{{%s}} could choose the URL's scheme or host, which only vars and env may; put it after a / or a ?", p.ref)
		}
		if strings.ContainsAny(strings.Replace(p.words, "://", "", 1), "/?#") {
			break
		}
		u.origin++
	}
	if len(text.parts) == 0 {
		return URL{}, errNotHTTP
	}
	if first := text.parts[0]; !first.isRef() {
		start := strings.ToLower(first.words)
		if !strings.HasPrefix(start, "http://") && !strings.HasPrefix(start, "https://") {
			return URL{}, errNotHTTP
		}
	}
	return u, nil
}

// fixed reports whether only the team's author or operator can set r.
func (r Ref) fixed() bool { return r.Root == RootVars || r.Root == RootEnv }

// Refs lists what the URL reads.
func (u URL) Refs() []Ref { return u.text.Refs() }

// Check finds what is wrong with the URL whatever the call. An origin that
// comes from the environment is left until it is used.
func (u URL) Check(vars map[string]any) error {
	if slices.ContainsFunc(u.text.parts[:u.origin], func(p part) bool { return p.ref.Root == RootEnv }) {
		return nil
	}
	_, err := u.build(func(r Ref) (any, error) {
		if r.Root == RootVars {
			return r.Value(&Scope{Vars: vars}), nil
		}
		return "x", nil
	})
	return err
}

// build never quotes the URL in an error: it may hold a key.
func (u URL) build(read reader) (*url.URL, error) {
	var built string
	var inPath []int // where each value in the path starts
	for i, p := range u.text.parts {
		if !p.isRef() {
			built += p.words
			continue
		}
		value, err := read(p.ref)
		if err != nil {
			return nil, err
		}
		switch words := Format(value); {
		case i < u.origin:
			built += strings.TrimSpace(words)
		case originLength(built) == len(built):
			return nil, errNotHTTP
		case strings.ContainsAny(built, "?#"):
			built += url.QueryEscape(words)
		default:
			inPath = append(inPath, len(built))
			built += url.PathEscape(words)
		}
	}
	for _, at := range inPath {
		// Servers and proxies resolve these even when they are percent-encoded.
		if segment := segmentAt(built, at); segment == "." || segment == ".." {
			return nil, errors.New(`a value in the URL's path cannot be "." or ".."`)
		}
	}
	n := originLength(built)
	parsed, err := url.Parse(built[:n] + escapeStrays(built[n:]))
	if err != nil {
		return nil, errors.New("the URL is not valid; check its host, its port and each %")
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errNotHTTP
	}
	return parsed, nil
}

// originLength is how much of an address precedes its path, query or fragment.
func originLength(address string) int {
	_, afterScheme, _ := strings.Cut(address, "://")
	if i := strings.IndexAny(afterScheme, "/?#"); i >= 0 {
		return len(address) - len(afterScheme) + i
	}
	return len(address)
}

func segmentAt(address string, at int) string {
	segment := address[strings.LastIndexByte(address[:at], '/')+1:]
	if end := strings.IndexAny(segment, "/?#"); end >= 0 {
		return segment[:end]
	}
	return segment
}

// escapeStrays encodes the spaces, accents and the like that an author typed.
// One of them in a path would make net/url encode it afresh, and turn a
// value's %2F back into a slash.
func escapeStrays(s string) string {
	var out strings.Builder
	for _, b := range []byte(s) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"<>\\^`{|}", b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
