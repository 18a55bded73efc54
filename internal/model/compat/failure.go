package compat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/llm"
)

const maxErrorText = 380 // characters

// Severity says how much an error has spoilt.
type Severity int

// The severities, from the least.
const (
	BadRequest Severity = iota // the server will not take this request
	BadMoment                  // it may take the same request later
	BadSession                 // it is gone, or makes no sense
	BadConfig                  // trying again will not help
)

// Failure does not wrap its source, which may hold the key.
type Failure struct {
	Text     string
	Severity Severity
	Status   int // HTTP's, if the server gave one
	Full     bool
}

func (f *Failure) Error() string { return f.Text }

// Is gives the marks that package llm knows.
func (f *Failure) Is(target error) bool {
	return f.Severity == BadConfig && target == llm.ErrPermanent || f.Full && target == llm.ErrContextFull
}

// SeverityOf takes an error of any other kind for [BadSession].
func SeverityOf(err error) Severity {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Severity
	}
	return BadSession
}

// StatusOf is the HTTP status of a refusal, or 0.
func StatusOf(err error) int {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Status
	}
	return 0
}

// Fail words a failure on one short line, with no secret in it.
func (s *Server) Fail(level Severity, format string, args ...any) *Failure {
	text := strings.Join(strings.Fields(s.Credentials.Hide(fmt.Sprintf(format, args...))), " ")
	return &Failure{Text: fmt.Sprintf("%s: %.*s", s.Name, maxErrorText, text), Severity: level}
}

// Explain turns an error of a request's into a [*Failure], which an [*llm.BusyError] may wrap.
func (s *Server) Explain(err error) error {
	if _, explained := errors.AsType[*Failure](err); explained {
		return err
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may hold a secret
	}
	return s.Fail(BadSession, "%v", err)
}

var (
	// contextFull has the words of OpenAI, Azure, DeepSeek and OpenRouter; Groq; Mistral; xAI;
	// Gemini; Anthropic's models and Ollama; vLLM; and llama.cpp. A request that is larger than
	// a minute's allowance of tokens counts too, since no wait would get it through.
	contextFull = regexp.MustCompile(`(?i)context[_ ]length[_ ]exceeded|maximum context length|exceeds? .{0,30}context[_ ](window|length|size)` +
		`|reduce the length of the messages|too large for model|maximum prompt length|input token count.{0,30} exceeds` +
		`|prompt (is )?too long|longer than the maximum model length|exceed_context_size|request too large`)
	busyWords = regexp.MustCompile(`(?i)rate.?limit|RESOURCE_EXHAUSTED|overloaded|too many requests`)
	// Gemini and xAI answer a wrong key with 400, and OpenAI an empty account with 429.
	hopeless = regexp.MustCompile(`(?i)API key (not valid|expired)|(incorrect|valid) API key|insufficient_quota`)
)

const (
	statusAtCapacity = 498 // Groq's
	statusOverloaded = 529 // Anthropic's, which gateways pass on
)

// refusal takes a status of 0 for an error in the middle of a stream.
func (s *Server) refusal(status int, header http.Header, body []byte, isChat bool) error {
	c := readComplaint(body)
	all, words := fmt.Sprint(c.Message, " ", c.Code, " ", c.Type, " ", c.Status), c.Message
	if status != 0 {
		words = strings.TrimSuffix(fmt.Sprintf("HTTP %d %s: %s", status, http.StatusText(status), words), ": ")
	} else if code, ok := cmp.Or(c.StatusCode, c.Code).(float64); ok {
		status = int(code)
	}
	fail := func(level Severity, advice string) *Failure {
		f := s.Fail(level, "%s%s", advice, words)
		f.Status = status
		return f
	}
	switch {
	case status == http.StatusUnauthorized:
		return fail(BadConfig, "the server wants another API key: ")
	case status == http.StatusPaymentRequired || hopeless.MatchString(all):
		return fail(BadConfig, "")
	case isChat && (contextFull.MatchString(all) || status == http.StatusRequestEntityTooLarge):
		f := fail(BadRequest, "")
		f.Full = true
		return f
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable,
		status == statusAtCapacity, status == statusOverloaded, busyWords.MatchString(all):
		busy := access.Busy(errors.New(c.Message+c.retryHint()), header) // the whole message, which may end in the wait
		busy.Err = fail(BadMoment, "")
		return busy
	case header == nil, status == http.StatusRequestTimeout, status == http.StatusConflict, status >= http.StatusInternalServerError:
		return fail(BadMoment, "")
	case status == http.StatusForbidden:
		return fail(BadConfig, fmt.Sprintf("check that the API key may use the model %q: ", s.Model))
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		return fail(BadConfig, fmt.Sprintf("check the model %q and the URL, which usually ends in /v1: ", s.Model))
	}
	return fail(BadRequest, "")
}

// complaint is what any server says of an error.
type complaint struct {
	Message            string
	Code, Type, Status any
	StatusCode         any                           `json:"status_code"` // Groq's, within a stream
	Metadata           struct{ Raw any }             // OpenRouter's, from the provider behind it
	Details            []struct{ RetryDelay string } // Google's
}

func (c complaint) retryHint() string {
	for _, detail := range c.Details {
		if detail.RetryDelay != "" {
			return " retry in " + detail.RetryDelay
		}
	}
	return ""
}

// readComplaint falls back on the body as it is.
func readComplaint(body []byte) (c complaint) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 { // Google's
		body = list[0]
	}
	var outer struct{ Error, Detail json.RawMessage }
	_ = json.Unmarshal(body, &outer) // here and below, what does not fit is left empty
	for _, inner := range [][]byte{body, outer.Detail, outer.Error} {
		_, _ = json.Unmarshal(inner, &c), json.Unmarshal(inner, &c.Message)
	}
	if raw, ok := c.Metadata.Raw.(string); ok {
		c.Message += ": " + raw
	}
	c.Message = cmp.Or(c.Message, string(body))
	return c
}
