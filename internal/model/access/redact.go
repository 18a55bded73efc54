package access

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/llm"
)

const (
	hidden = "[key]"
	// A shorter key is a placeholder, and a shorter header or part of one a
	// setting. To hide them would garble ordinary words.
	shortestKey, shortestHeader, shortestPart = 4, 8, 12
	// telltale is how much of a secret's start gives away a quote that is cut short.
	telltale = 10
)

// starred is how OpenAI and xAI quote a key that they refuse: its two ends.
var starred = regexp.MustCompile(`[\w-]+\*{3,}[\w-]+`)

var withScheme = regexp.MustCompile(`(?i)^(?:bearer|basic|token|(?:api-?)?key) +(\S+)$`)

// Hide returns a server's words without any key, token or added header's value.
func (c *Credentials) Hide(text string) string {
	secrets := c.secrets()
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	for _, secret := range secrets {
		if start := secret[:min(len(secret), telltale)]; strings.Contains(text, start) {
			text = regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(start, ""))+`[\w.*+/=-]*`).ReplaceAllLiteralString(text, hidden)
		}
	}
	if !strings.Contains(text, "***") { // the pattern is slow, and saved traffic is long
		return text
	}
	return starred.ReplaceAllLiteralString(text, hidden)
}

// secrets come longest first, since one may hold another.
func (c *Credentials) secrets() []string {
	c.mu.Lock()
	secrets := append(slices.Clone(c.tokens), c.key)
	c.mu.Unlock()
	secrets = slices.DeleteFunc(secrets, func(key string) bool { return len(key) < shortestKey })
	for _, values := range c.header {
		for _, value := range values {
			secrets = append(secrets, secretsIn(value)...)
		}
	}
	for _, secret := range secrets { // as a URL or a server's JSON may spell it
		for _, spelt := range []string{url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`), strings.ReplaceAll(secret, "+", `\u002B`)} {
			if spelt != secret {
				secrets = append(secrets, spelt)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets
}

// secretsIn gives a header's value, and the parts of it that a server may quote alone.
func secretsIn(value string) (secrets []string) {
	if found := withScheme.FindStringSubmatch(value); found != nil && len(found[1]) >= shortestKey {
		return found[1:] // the scheme is an ordinary word
	}
	if len(value) >= shortestHeader {
		secrets = append(secrets, value)
	}
	for _, part := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ;,="`, r) }) {
		if part != value && len(part) >= shortestPart {
			secrets = append(secrets, part)
		}
	}
	return secrets
}

// Redact is Hide for an error, which keeps the marks that package llm knows.
func (c *Credentials) Redact(err error) error {
	if err == nil {
		return nil
	}
	text := c.Hide(err.Error())
	if text == err.Error() {
		return err
	}
	clean := redacted{text, errors.Is(err, llm.ErrPermanent), errors.Is(err, llm.ErrContextFull)}
	if busy, ok := errors.AsType[*llm.BusyError](err); ok {
		return &llm.BusyError{Wait: busy.Wait, Err: clean}
	}
	return clean
}

// redacted does not wrap its source, which still holds the key.
type redacted struct {
	text            string
	permanent, full bool
}

func (r redacted) Error() string { return r.text }

func (r redacted) Is(target error) bool {
	return r.permanent && target == llm.ErrPermanent || r.full && target == llm.ErrContextFull
}
