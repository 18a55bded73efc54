package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

// endpoint is a server's address and the key to it.
type endpoint struct {
	url    *url.URL
	model  string
	key    string
	header http.Header
	client *http.Client
	err    error // why no dial can succeed
}

func newEndpoint(config Config) *endpoint {
	e := &endpoint{
		key:    strings.TrimSpace(config.APIKey),
		header: http.Header{},
		client: config.HTTPClient,
	}
	u, err := socket.ParseURL(cmp.Or(strings.TrimSpace(config.URL), defaultURL))
	if err != nil {
		e.err = permanent(err)
		return e
	}
	query := u.Query()
	e.model = cmp.Or(query.Get("model"), config.Model, defaultModel)
	query.Set("model", e.model)
	u.RawQuery = query.Encode()
	e.url = u

	azure := isAzure(u.Hostname())
	if e.key == "" {
		if azure || u.Hostname() == "api.openai.com" {
			e.err = permanent(fmt.Errorf("%s needs an API key, and none is set", e.url.Host))
		}
		return e
	}
	// A gateway in front of Azure keeps its path, and may want either header.
	if azure || strings.HasPrefix(u.Path, "/openai/") {
		e.header.Set("api-key", e.key)
	}
	if !azure {
		e.header.Set("Authorization", "Bearer "+e.key)
	}
	return e
}

func isAzure(host string) bool {
	return slices.ContainsFunc([]string{".azure.com", ".azure.us", ".azure.cn"}, func(domain string) bool {
		return strings.HasSuffix(strings.ToLower(host), domain)
	})
}

// dial connects. The context bounds the handshake alone.
func (e *endpoint) dial(ctx context.Context) (*connection, error) {
	if e.err != nil {
		return nil, e.err
	}
	sock, err := socket.Dial(ctx, e.client, e.url, e.header)
	if refusal, ok := errors.AsType[*socket.Refusal](err); ok {
		return nil, e.explain(refusal)
	} else if err != nil {
		return nil, err
	}
	return &connection{Socket: sock, opened: time.Now()}, nil
}

func (e *endpoint) explain(refusal *socket.Refusal) error {
	status := fmt.Sprintf("HTTP %d %s", refusal.Status, http.StatusText(refusal.Status))
	if refusal.Status == http.StatusUnauthorized {
		// The body is left out: it quotes part of the key.
		return permanent(fmt.Errorf("%s refused the API key (%s)", e.url.Host, status))
	}
	var body struct{ Error *serverError }
	var err error = refusal
	if json.Unmarshal(refusal.Body, &body) == nil && body.Error != nil {
		err = fmt.Errorf("%w: %w", err, body.Error.err())
	}
	if refusal.Status == http.StatusForbidden && !errors.Is(err, llm.ErrPermanent) {
		return permanent(fmt.Errorf("%w: check that the API key may use the model %s", err, e.model))
	}
	return err
}

// redact returns err without the key, which a server may have echoed.
func (e *endpoint) redact(err error) error {
	if err == nil || e.key == "" || !strings.Contains(err.Error(), e.key) {
		return err
	}
	return redacted{strings.ReplaceAll(err.Error(), e.key, "[key]"), errors.Is(err, llm.ErrPermanent)}
}

// redacted does not wrap its source, which still holds the key.
type redacted struct {
	text      string
	permanent bool
}

func (r redacted) Error() string        { return r.text }
func (r redacted) Is(target error) bool { return r.permanent && target == llm.ErrPermanent }

func permanent(err error) error { return fmt.Errorf("%w (%w)", err, llm.ErrPermanent) }
