package caller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxReply bounds what is read of the server's reply, in bytes.
const maxReply = 1 << 20

// Problem is the server's refusal of a call.
type Problem struct {
	Status int    `json:"-"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("the server refused the call (%d): %s", p.Status, cmp.Or(p.Detail, http.StatusText(p.Status)))
}

type callRequest struct {
	SDP      string         `json:"sdp"`
	Agent    string         `json:"agent,omitempty"`
	Userdata map[string]any `json:"userdata,omitempty"`
}

type callReply struct {
	SessionID string `json:"session_id"`
	SDP       string `json:"sdp"`
}

func parseServer(server string) (*url.URL, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("the server %q is not a URL such as http://127.0.0.1:8080", server)
	}
	return u, nil
}

func onLoopback(server *url.URL) bool {
	ip := net.ParseIP(server.Hostname())
	return strings.EqualFold(server.Hostname(), "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

func postOffer(ctx context.Context, route *url.URL, key string, offer callRequest) (reply callReply, err error) {
	body, err := json.Marshal(offer)
	if err != nil {
		return reply, fmt.Errorf("encoding userdata: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, route.String(), bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Close = true // the next, if there is one, must be free to reach another node
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, fmt.Errorf("cannot reach the server: %w", err)
	}
	defer func() { _ = response.Body.Close() }()

	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode != http.StatusCreated && response.StatusCode != http.StatusOK {
		problem := &Problem{Status: response.StatusCode}
		_ = decoder.Decode(problem) // a proxy's error page has no detail
		return reply, problem
	}
	if err := decoder.Decode(&reply); err != nil {
		return reply, fmt.Errorf("reading the server's answer: %w", err)
	}
	return reply, nil
}
