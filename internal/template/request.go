package template

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Request is an `http` operation.
type Request struct {
	Method  string
	URL     URL
	Headers map[string]Text
	Body    Value // zero for none
	Timeout time.Duration
	// SecretEnv names the variable with the secret that its sender signs it with, if any.
	SecretEnv string
}

// Refs lists what the request reads.
func (r *Request) Refs() []Ref {
	refs := r.URL.Refs()
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		refs = append(refs, r.Headers[name].Refs()...)
	}
	return append(refs, r.Body.Refs()...)
}

// Build fills the request, escaping each value for where it lands. It does no
// I/O, and the result keeps no reference to s. Its errors quote no value.
func (r *Request) Build(s *Scope) (*http.Request, error) {
	address, err := r.URL.build(s.readWithSecrets)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, text := range r.Headers {
		value, err := text.fill(s.readWithSecrets, asText)
		if err != nil {
			return nil, err
		}
		header.Set(name, oneLine(value))
	}
	var body io.Reader
	if !r.Body.IsZero() {
		if header.Get("Content-Type") == "" {
			header.Set("Content-Type", defaultContentType(r.Body))
		}
		encoded, err := encodeBody(r.Body, header.Get("Content-Type"), s)
		if err != nil {
			return nil, err
		}
		body = strings.NewReader(encoded)
	}
	request, err := http.NewRequest(r.Method, address.String(), body)
	if err != nil {
		return nil, errors.New("the request's method or URL is not valid") // err quotes the URL
	}
	request.Header = header
	if host := header.Get("Host"); host != "" {
		request.Host = host // net/http ignores the header
	}
	return request, nil
}

// FillHeader fills a header's value outside a call. Its errors quote no value.
func (t Text) FillHeader(s *Scope, getenv func(string) string) (string, error) {
	value, err := t.fill(func(r Ref) (any, error) {
		if r.Root != RootEnv || len(r.Path) != 1 {
			return r.Value(s), nil
		}
		if value := getenv(r.Path[0]); value != "" {
			return value, nil
		}
		return nil, fmt.Errorf("the environment variable %s is not set", r.Path[0])
	}, asText)
	return oneLine(value), err
}

// oneLine turns control characters into spaces: a header has no way to escape them.
func oneLine(value string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, value))
}
