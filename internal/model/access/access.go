// Package access is what every client of a hosted model needs to be let in,
// and to tell of a refusal: keys, extra headers and options, and rate limits.
package access

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	maxKeyFile = 64 << 10
	// keptTokens is how many of a file's keys are still hidden. A connection
	// may outlive the token that opened it.
	keptTokens = 16
)

// Credentials are what one model or stage sends to be let in. They are safe
// for concurrent use.
type Credentials struct {
	key, keyFile string
	header       http.Header

	mu     sync.Mutex
	tokens []string // read from keyFile, oldest first
}

// New takes a key, or a file that holds one, and headers to add. All may be empty.
func New(key, keyFile string, header http.Header) *Credentials {
	return &Credentials{key: strings.TrimSpace(key), keyFile: keyFile, header: header.Clone()}
}

// Empty reports that nothing is sent that could be a key.
func (c *Credentials) Empty() bool { return c.key == "" && c.keyFile == "" && len(c.header) == 0 }

// Header returns the headers of one connection or request, with the key in each
// of keyHeaders: in Authorization as a bearer token. A key's file is read anew.
// An added header takes the place of a key's of the same name.
func (c *Credentials) Header(keyHeaders ...string) (http.Header, error) {
	key, err := c.currentKey()
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for _, name := range keyHeaders {
		switch {
		case key == "":
		case strings.EqualFold(name, "Authorization"):
			header.Set(name, "Bearer "+key)
		default:
			header.Set(name, key)
		}
	}
	for name, values := range c.header {
		header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return header, nil
}

func (c *Credentials) currentKey() (string, error) {
	if c.keyFile == "" {
		return c.key, nil
	}
	key, err := ReadKey(c.keyFile)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.tokens, key) {
		c.tokens = append(c.tokens[max(0, len(c.tokens)+1-keptTokens):], key)
	}
	return key, nil
}

// ReadKey reads a file that holds one key or token. Its errors quote none of it.
func ReadKey(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the API key's file: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the API key's file: %w", err)
	}
	key := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	key = strings.TrimPrefix(key, "Bearer ")
	switch {
	case key == "":
		err = errors.New("is empty")
	case len(data) > maxKeyFile || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' }):
		err = errors.New("must hold the key or token alone, on one line of UTF-8, with no quotes")
	default:
		return key, nil
	}
	return "", fmt.Errorf("the API key's file %s %w", path, err)
}

// Merge returns a request with options laid over it, mapping by mapping. It
// changes neither.
func Merge(request, options map[string]any) map[string]any {
	merged := make(map[string]any, len(request)+len(options))
	maps.Copy(merged, request)
	for name, value := range options {
		if more, ok := value.(map[string]any); ok {
			own, _ := merged[name].(map[string]any)
			value = Merge(own, more)
		}
		merged[name] = value
	}
	return merged
}
