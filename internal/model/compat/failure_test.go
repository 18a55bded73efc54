package compat

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

const (
	testKey    = "sk-test-0123456789abcdef"
	testHeader = "a-gateways-own-secret"
)

type canned struct {
	status int
	body   string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func chatWith(t *testing.T, answer canned) (text string, err error) {
	server := &Server{
		Name: "llm", URL: "http://models.test/v1", Model: "m", HTTPClient: &http.Client{Transport: answer},
		Credentials: access.New(testKey, "", http.Header{"X-Gateway": {testHeader}}),
	}
	_, err = server.Chat(t.Context(), ChatRequest{}, func(piece Piece) error {
		text += piece.Text
		return nil
	})
	return text, err
}

func kindOf(err error) string {
	busy, isBusy := errors.AsType[*llm.BusyError](err)
	switch {
	case isBusy:
		return fmt.Sprint("busy ", busy.Wait)
	case errors.Is(err, llm.ErrContextFull):
		return "full"
	case errors.Is(err, llm.ErrPermanent):
		return "permanent"
	}
	return "other"
}

func TestRefusalsInEachServersForm(t *testing.T) {
	const (
		nested  = `{"error":{"message":%q,"code":null}}`
		flat    = `{"object":"error","message":%q,"code":400}`
		bare    = `{"code":"Client specified an invalid argument","error":%q}`
		google  = `[{"error":{"code":400,"message":%q,"status":"INVALID_ARGUMENT"}}]`
		frame   = "data: {\"choices\":[]}\n\nevent: error\ndata: {\"error\":{\"message\":%q,\"status_code\":400}}\n\n"
		inChunk = ": PROCESSING\n\ndata: {\"id\":\"g\",\"choices\":[{\"delta\":{}}],\"error\":{\"code\":429,\"message\":\"Provider returned error\",\"metadata\":{\"raw\":%q}}}\n\n"
	)
	for _, c := range []struct {
		status            int
		form, words, want string
	}{
		{400, nested, "This model's maximum context length is 8192 tokens.", "full"},
		{400, nested, "Your input exceeds the context window of this model.", "full"},
		{400, `{"error":{"message":%q,"code":"context_length_exceeded"}}`, "Too much.", "full"},
		{400, nested, "Please reduce the length of the messages or completion.", "full"},
		{413, nested, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000", "full"},
		{400, flat, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", "full"},
		{400, flat, "The decoder prompt (length 9000) is longer than the maximum model length of 8192.", "full"},
		{400, bare, "This model's maximum prompt length is 131072 but the request contains 140000 tokens.", "full"},
		{400, google, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", "full"},
		{400, nested, "the request exceeds the available context size, try increasing it", "full"},
		{200, frame, "prompt is too long: 210000 tokens > 200000 maximum", "full"},
		{429, nested, "Rate limit reached. Please try again in 1m5.2s.", "busy 1m5.2s"},
		{429, nested, "Requests have exceeded the token rate limit. Please retry after 6 seconds.", "busy 6s"},
		{429, `[{"error":{"message":%q,"status":"RESOURCE_EXHAUSTED","details":[{},{"retryDelay":"7s"}]}}]`, "You exceeded your current quota.", "busy 7s"},
		{503, `{"error":%q}`, "server busy", "busy 0s"},
		{200, inChunk, "m is limited upstream.", "busy 0s"},
		{429, `{"error":{"message":%q,"code":"insufficient_quota"}}`, "You exceeded your current quota.", "permanent"},
		{402, nested, "Insufficient Balance", "permanent"},
		{400, google, "API key not valid.", "permanent"},
		{401, `{"detail":%q}`, "Unauthorized here", "permanent"},
		{200, frame, "Tool call validation failed", "other"},
		{200, nested, "No such deployment", "other"},
		{400, nested, "Unsupported parameter: 'speed'", "other"},
	} {
		_, err := chatWith(t, canned{c.status, fmt.Sprintf(c.form, c.words+" "+testKey+" "+testHeader)})
		if err == nil || kindOf(err) != c.want || !strings.HasSuffix(err.Error(), c.words+" [key] [key]") {
			t.Errorf("%q: want %s, got %s: %v", c.words, c.want, kindOf(err), err)
		}
	}
}

func TestStreamsAsServersFrameThem(t *testing.T) {
	const piece = `{"choices":[{"delta":{"content":"Hi"}}],"error":null}`
	for _, body := range []string{
		strings.Repeat(": still thinking\n\n", 1000) + "data: " + piece + "\n\ndata:" + piece + "\n\ndata: [DONE]\n\ndata: " + piece,
		"data: " + piece + "\r\ndata: " + piece,
		`{"choices":[{"message":{"content":"HiHi"}}]}`,
		"\n \n" + `{"choices":[{"message":{"content":"HiHi"}}]}`, // OpenRouter keeps the line open so
	} {
		if text, err := chatWith(t, canned{200, body}); text != "HiHi" || err != nil {
			t.Errorf("%.80q: got %q and %v", body, text, err)
		}
	}
	if _, err := chatWith(t, canned{200, "<html>Sign in</html>"}); err == nil {
		t.Error("a page was taken for a silent reply")
	}
}
