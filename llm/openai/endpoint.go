package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

// endpoint is a server's address and the key to it.
type endpoint struct {
	url         *url.URL
	model       string
	credentials *access.Credentials
	keyHeaders  []string
	client      *http.Client
	err         error // why no dial can succeed
}

func newEndpoint(config Config) *endpoint {
	e := &endpoint{credentials: access.New(config.APIKey, config.access().APIKeyFile, config.access().Header), client: config.HTTPClient}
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

	azure := access.IsAzure(u.Hostname())
	if e.credentials.Empty() && (azure || u.Hostname() == "api.openai.com" || u.Hostname() == "api.x.ai") {
		e.err = permanent(fmt.Errorf("%s needs an API key, and none is set", u.Host))
	}
	// A gateway in front of Azure keeps its path, and may want either header.
	if !config.access().Bearer && (azure || strings.HasPrefix(u.Path, "/openai/")) {
		e.keyHeaders = append(e.keyHeaders, "api-key")
	}
	if config.access().Bearer || !azure {
		e.keyHeaders = append(e.keyHeaders, "Authorization")
	}
	return e
}

// dial connects. The context bounds the handshake alone.
func (e *endpoint) dial(ctx context.Context) (*connection, error) {
	if e.err != nil {
		return nil, e.err
	}
	header, err := e.credentials.Header(e.keyHeaders...)
	if err != nil {
		return nil, err
	}
	sock, err := socket.Dial(ctx, e.client, e.url, header)
	if refusal, ok := errors.AsType[*socket.Refusal](err); ok {
		return nil, e.explain(refusal)
	} else if err != nil {
		return nil, err
	}
	return &connection{Socket: sock, opened: time.Now()}, nil
}

func (e *endpoint) explain(refusal *socket.Refusal) error {
	said, words := readRefusal(refusal), ""
	if said.Message != "" || said.Code != "" {
		words = ": " + said.words()
	}
	err := errors.New(refusal.Error() + words)
	switch status := refusal.Status; {
	case status == http.StatusUnauthorized || said.badKey():
		return permanent(fmt.Errorf("%s refused the API key (HTTP %d %s)%s", refusal.Host, status, http.StatusText(status), words))
	case said.noCredit() || said.noSuchModel():
		return fmt.Errorf("%s: %w", refusal.Error(), said.err())
	case status == http.StatusForbidden:
		return permanent(fmt.Errorf("%w: check that the API key may use the model %s", err, e.model))
	case status == http.StatusTooManyRequests:
		return access.Busy(err, refusal.Header)
	case status == http.StatusServiceUnavailable:
		// One that names no wait is down, and the engine had better look elsewhere.
		if busy := access.Busy(err, refusal.Header); busy.Wait > 0 {
			return busy
		}
	}
	return err
}

// readRefusal takes OpenAI's and Azure's error object, xAI's error string, and
// a gateway's message or plain text.
func readRefusal(refusal *socket.Refusal) (said serverError) {
	var body struct {
		Error   json.RawMessage
		Message string
	}
	if json.Unmarshal(refusal.Body, &body) != nil && strings.HasPrefix(refusal.Header.Get("Content-Type"), "text/plain") {
		body.Message = strings.Join(strings.Fields(string(refusal.Body)), " ")
	}
	if json.Unmarshal(body.Error, &said.Message) != nil {
		_ = json.Unmarshal(body.Error, &said) // it keeps the members that it can read
	}
	said.Message = cmp.Or(said.Message, body.Message)
	return said
}

// redact hides the key, which a server may have echoed.
func (e *endpoint) redact(event llm.Event) llm.Event {
	switch event := event.(type) {
	case llm.Lost:
		return llm.Lost{Err: e.credentials.Redact(event.Err)}
	case llm.Problem:
		return llm.Problem{Err: e.credentials.Redact(event.Err)}
	case llm.ReplyDone:
		event.Err = e.credentials.Redact(event.Err)
		return event
	}
	return event
}
