// Package compat is a client of the HTTP routes that OpenAI defined and many
// servers copy, each with its own slips. A cascade's stages and the summaries
// of calls use it.
package compat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/template"
)

const (
	defaultURL  = "https://api.openai.com/v1"
	maxResponse = 32 << 20
	maxRefusal  = 64 << 10
)

// Server is a model on a server. It is safe for concurrent use.
type Server struct {
	Name        string // its key in a team file, which starts each error
	URL         string // the base of its routes, perhaps with a query; empty for OpenAI's
	Model       string
	Credentials *access.Credentials
	Bearer      bool           // even to Azure, which takes a key in a header of its own
	Options     map[string]any // laid over each request's body; a null takes a key out
	HTTPClient  *http.Client   // nil for the default
}

// Routes gives the audio routes. Their errors are for [Server.Explain].
func (s *Server) Routes() *openai.Client {
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = "", s
	return openai.NewClientWithConfig(config)
}

// Do sends a request whose URL is only a route. Any status but 2xx is a [*Failure].
func (s *Server) Do(route *http.Request) (*http.Response, error) {
	request, err := s.address(route)
	if err != nil {
		return nil, err
	}
	client := *cmp.Or(s.HTTPClient, http.DefaultClient)
	// The caller's words go only where the config says.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status alone will do
		return nil, s.refusal(response.StatusCode, response.Header, body, route.URL.Path == chatRoute)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponse)
	return response, nil
}

func (s *Server) base() (*url.URL, error) {
	base, err := url.Parse(cmp.Or(strings.TrimSpace(s.URL), defaultURL))
	if err != nil || base.Host == "" {
		return nil, s.Fail(BadConfig, "the URL is not of the form https://host/v1")
	}
	return base, nil
}

func (s *Server) address(route *http.Request) (*http.Request, error) {
	base, err := s.base()
	if err != nil {
		return nil, err
	}
	header, err := s.header(base)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(route.Body)
	if err == nil && len(s.Options) > 0 {
		body, err = s.withOptions(body, route.Header.Get("Content-Type"))
	}
	if err != nil {
		return nil, s.Fail(BadConfig, "the options cannot be sent: %v", err)
	}
	request, err := http.NewRequestWithContext(route.Context(), route.Method, base.JoinPath(route.URL.Path).String(), bytes.NewReader(body))
	if err == nil {
		request.Header = route.Header.Clone()
		maps.Copy(request.Header, header)
	}
	return request, err
}

func (s *Server) header(base *url.URL) (http.Header, error) {
	header, err := s.Credentials.Header("Authorization")
	switch {
	case err != nil, s.Bearer, strings.HasPrefix(header.Get("Authorization"), "Bearer eyJ"): // an Entra token works only so
		return header, err
	case access.IsAzure(base.Hostname()):
		return s.Credentials.Header("Api-Key")
	case base.Query().Has("api-version"): // a gateway in front of Azure may want either
		return s.Credentials.Header("Api-Key", "Authorization")
	}
	return header, nil
}

func (s *Server) withOptions(body []byte, contentType string) ([]byte, error) {
	if _, parameters, _ := mime.ParseMediaType(contentType); parameters["boundary"] != "" {
		return s.formWithOptions(body, parameters["boundary"])
	}
	var request map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&request); err != nil {
		return nil, err
	}
	request = access.Merge(request, s.Options)
	if request["stream"] == nil {
		delete(request, "stream_options") // the summaries may share a stage's options
	}
	maps.DeleteFunc(request, func(_ string, value any) bool { return value == nil })
	return json.Marshal(request)
}

func (s *Server) formWithOptions(body []byte, boundary string) ([]byte, error) {
	var merged bytes.Buffer
	from, to := multipart.NewReader(bytes.NewReader(body), boundary), multipart.NewWriter(&merged)
	if err := to.SetBoundary(boundary); err != nil {
		return nil, err
	}
	for name, value := range s.Options {
		writeField(to, name, value)
	}
	for {
		part, err := from.NextRawPart()
		if errors.Is(err, io.EOF) {
			err = to.Close()
			return merged.Bytes(), err
		}
		if err != nil {
			return nil, err
		}
		if _, replaced := s.Options[part.FormName()]; !replaced {
			copied, _ := to.CreatePart(part.Header) // a buffer takes all
			_, _ = io.Copy(copied, part)
		}
	}
}

// writeField spells lists and mappings with brackets, as OpenAI's SDKs do.
func writeField(form *multipart.Writer, name string, value any) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			writeField(form, strings.TrimSuffix(name, "[]")+"[]", item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			writeField(form, name+"["+key+"]", value[key])
		}
	default:
		_ = form.WriteField(name, template.Format(value)) // a buffer takes all
	}
}
