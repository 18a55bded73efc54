package openai

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

func wantError(t *testing.T, err error, text string, permanent bool) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, llm.ErrPermanent) != permanent {
		t.Fatalf("got the error %v, want one with %q and permanent %v", err, text, permanent)
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if strings.Contains(cause.Error(), testKey[:10]) {
			t.Errorf("the key shows in %q", cause)
		}
	}
}

func TestAddressAndHeaders(t *testing.T) {
	for _, test := range []struct {
		config              Config
		url, bearer, apiKey string
	}{
		{Config{APIKey: " k\n"}, "wss://api.openai.com/v1/realtime?model=gpt-realtime-2.1", "Bearer k", ""},
		{Config{URL: "ws://model.test:9/rt?a=1", Model: "my model&x"}, "ws://model.test:9/rt?a=1&model=my+model%26x", "", ""},
		{Config{URL: "wss://r.openai.azure.com/openai/v1/realtime?model=dep", Model: "other", APIKey: "k"},
			"wss://r.openai.azure.com/openai/v1/realtime?model=dep", "", "k"},
		{Config{URL: "wss://r.openai.azure.com/openai/v1/realtime", Model: "dep", APIKey: "k", Access: &llm.Access{Bearer: true}},
			"wss://r.openai.azure.com/openai/v1/realtime?model=dep", "Bearer k", ""},
		{Config{URL: "wss://model.test/openai/v1/realtime", Model: "dep", APIKey: "k"},
			"wss://model.test/openai/v1/realtime?model=dep", "Bearer k", "k"},
	} {
		e := newEndpoint(test.config)
		header, err := e.credentials.Header(e.keyHeaders...)
		want(t, "error", cmp.Or(e.err, err), nil)
		want(t, "URL", e.url.String(), test.url)
		want(t, "Authorization", header.Get("Authorization"), test.bearer)
		want(t, "api-key", header.Get("api-key"), test.apiKey)
	}
	wantError(t, newEndpoint(Config{}).err, "needs an API key", true)
}

func refusing(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "http://other.test/")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"error":{"code":%q,"message":"About %s."}}`, code, testKey)
	}
}

func answering(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, body)
	}
}

func errorEvent(code, eventID string) string {
	return fmt.Sprintf(`{"type":"error","error":{"code":%q,"event_id":%q,"message":"About %s."}}`, code, eventID, testKey)
}

func TestFailuresAreClearAndHideTheKey(t *testing.T) {
	for name, test := range map[string]struct {
		url       string
		server    http.Handler
		text      string
		permanent bool
	}{
		"401":          {"", refusing(401, ""), "refused the API key (HTTP 401", true},
		"403":          {"", refusing(403, "region"), "may use the model gpt-realtime-2.1", true},
		"429":          {"", refusing(429, "rate_limit_exceeded"), "HTTP 429 Too Many Requests): About [key].", false},
		"429 for good": {"", refusing(429, "insufficient_quota"), "out of credit", true},
		"404":          {"", refusing(404, "DeploymentNotFound"), "HTTP 404 Not Found): About [key]. (DeploymentNotFound)", true},
		"xAI's 400":    {"", answering(400, "application/json", `{"code":"Bad","error":"Incorrect API key provided: sk***89."}`), "refused the API key (HTTP 400 Bad Request): Incorrect API key provided: [key].", true},
		"a gateway":    {"", answering(401, "application/json", `{"statusCode":401,"message":"Audience is incorrect."}`), "Audience is incorrect.", true},
		"a proxy":      {"", answering(502, "text/plain", "no healthy\nupstream"), "no healthy upstream", false},
		"503":          {"", refusing(503, ""), "HTTP 503", false},
		"redirect":     {"", refusing(307, ""), "HTTP 307", false},
		"bad key":      {"", sending(errorEvent("invalid_api_key", "")), "refused the API key", true},
		"no quota":     {"", sending(errorEvent("insufficient_quota", "")), "out of credit", true},
		"bad setup":    {"", sending(errorEvent("invalid_value", "")), "refused the setup: About [key]. (invalid_value)", false},
		"no answer":    {"", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), "deadline exceeded", false},
		"nobody there": {"ws://absent.test/?token=" + testKey[:12], nil, "connect to absent.test", false},
		"no scheme":    {"model.test/v1/realtime", nil, "wss://host/path", true},
	} {
		bubble(t, name, func(t *testing.T) {
			s := sessiontest.Open(t, modelOf(t, test.server, Config{URL: test.url, APIKey: testKey, Warm: cold}))
			s.Prepare(setupOf())
			wantError(t, sessiontest.Await[llm.Lost](s).Err, test.text, test.permanent)
		})
	}
}
