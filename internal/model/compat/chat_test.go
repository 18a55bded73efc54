package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/callengine/callengine/internal/model/access"
)

// reading is a server that keeps the body of a request, and says nothing.
type reading map[string]any

func (r *reading) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := json.NewDecoder(request.Body).Decode(r); err != nil {
		return nil, err
	}
	return canned{200, `data: {"choices":[]}`}.RoundTrip(request)
}

func TestARequestSuitsItsModelAndServer(t *testing.T) {
	for _, c := range []struct {
		url, model string
		options    map[string]any
		want       string // reasoning_effort and stream_options
	}{
		{"", "gpt-6-sol", nil, "none map[include_usage:true]"},
		{"", "gpt-6-luna", nil, "none map[include_usage:true]"},
		{"", "gpt-6-luna", map[string]any{"reasoning_effort": "low"}, "low map[include_usage:true]"},
		{"", "gpt-4.1", nil, "<nil> map[include_usage:true]"},
		{"https://api.mistral.ai/v1", "mistral-small", nil, "<nil> <nil>"},
	} {
		var body reading
		server := &Server{URL: c.url, Model: c.model, Options: c.options, Credentials: access.New("", "", nil), HTTPClient: &http.Client{Transport: &body}}
		_, err := server.Chat(t.Context(), ChatRequest{}, func(Piece) error { return nil })
		if got := fmt.Sprintf("%v %v", body["reasoning_effort"], body["stream_options"]); got != c.want || err != nil {
			t.Errorf("%+v: got %s and %v", c, got, err)
		}
	}
}

func TestContentMayBeAListWhoseThoughtsAreNotSaid(t *testing.T) {
	const parts = `[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"Hi"}]`
	if text, err := chatWith(t, canned{200, `data: {"choices":[{"delta":{"content":` + parts + `}}]}`}); text != "Hi" || err != nil {
		t.Errorf("got %q and %v", text, err)
	}
}
