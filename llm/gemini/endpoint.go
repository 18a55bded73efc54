package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

const (
	defaultURL    = "wss://generativelanguage.googleapis.com"
	developerPath = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
	vertexPath    = "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent"
	defaultModel  = "gemini-3.8-live"
)

// endpoint is a model's address and the key to it.
type endpoint struct {
	url         *url.URL
	model       string // as the setup names it
	google      bool
	credentials *access.Credentials
	keyHeader   string
	client      *http.Client
	err         error // why no dial can succeed
}

func newEndpoint(config Config) endpoint {
	e := endpoint{
		model: cmp.Or(strings.TrimSpace(config.Model), defaultModel), client: config.HTTPClient,
		credentials: access.New(config.APIKey, config.access().APIKeyFile, config.access().Header), keyHeader: "X-Goog-Api-Key",
	}
	if config.access().Bearer {
		e.keyHeader = "Authorization"
	}
	if e.url, e.err = socket.ParseURL(cmp.Or(strings.TrimSpace(config.URL), defaultURL)); e.err != nil {
		return e
	}
	host := strings.ToLower(e.url.Hostname())
	if e.google = strings.HasSuffix(host, ".googleapis.com"); e.google && e.credentials.Empty() && e.url.RawQuery == "" {
		e.err = fmt.Errorf("%s needs an API key, and none is set", e.url.Host)
	}
	path, family := developerPath, "models/"
	if e.google && strings.Contains(host, "aiplatform") || strings.Contains(e.url.Path, "aiplatform") || strings.Contains(e.model, "publishers/") {
		path, family = vertexPath, "publishers/google/models/"
	}
	if strings.Trim(e.url.Path, "/") == "" {
		e.url.Path = path
	}
	if !strings.Contains(e.model, "/") {
		e.model = family + e.model
	}
	return e
}

func (e endpoint) dial(ctx context.Context) (*socket.Socket, error) {
	if e.err != nil {
		return nil, permanent(e.err)
	}
	header, err := e.credentials.Header(e.keyHeader)
	if err != nil {
		return nil, err
	}
	return socket.Dial(ctx, e.client, e.url, header)
}

// Gemini has no error codes to speak of: it closes with a reason, and uses the
// same close code for a wrong key as for a history that it dislikes.
var (
	busyWords     = regexp.MustCompile(`(?i)resource.{1,10}exhausted|quota|rate.?limit|overloaded|too many|try again later`)
	fullWords     = regexp.MustCompile(`(?i)token count.{0,30} exceeds|context.{0,30}(exceed|exhaust)|exceed.{0,40}context`)
	hopelessWords = regexp.MustCompile(`(?i)api key|(is|was) not found|authentication credentials|permission.{0,60} denied`)
)

const closeTryLater = 1013

// explain words the end of a session, with no secret in it.
func (e endpoint) explain(err error) error {
	if refusal, ok := errors.AsType[*socket.Refusal](err); ok {
		return e.credentials.Redact(e.explainRefusal(refusal))
	}
	closed, isClosed := errors.AsType[*socket.Closed](err)
	_, isSaid := errors.AsType[*serverError](err)
	switch words := err.Error(); {
	case errors.Is(err, socket.ErrSilent):
		err = fmt.Errorf("the connection to Gemini broke: %w", err)
	case !isClosed && !isSaid:
	case fullWords.MatchString(words):
		err = fmt.Errorf("%w (%w)", err, llm.ErrContextFull)
	case busyWords.MatchString(words) || isClosed && closed.Code == closeTryLater:
		err = access.Busy(err, nil)
	case hopelessWords.MatchString(words):
		err = permanent(err)
	}
	return e.credentials.Redact(err)
}

func (e endpoint) explainRefusal(refusal *socket.Refusal) error {
	var body struct{ Error serverError }
	words := ""
	if _ = json.Unmarshal(refusal.Body, &body); body.Error.Message != "" { // a proxy's page says nothing of use
		words = ": " + body.Error.words()
	}
	err := errors.New(refusal.Error() + words)
	switch refusal.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return permanent(fmt.Errorf("%s refused the API key (HTTP %d)%s", refusal.Host, refusal.Status, words))
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		// One that is unavailable and names no wait is down, and the engine had better look elsewhere.
		if busy := access.Busy(err, refusal.Header); busy.Wait > 0 || refusal.Status == http.StatusTooManyRequests {
			return busy
		}
	}
	if hopelessWords.MatchString(words) {
		return permanent(err)
	}
	return err
}

func permanent(err error) error { return fmt.Errorf("%w (%w)", err, llm.ErrPermanent) }
