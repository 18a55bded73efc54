// Package client is a Go client of the HTTP API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/node/relay"
	"github.com/callengine/callengine/internal/node/store"
)

const requestTimeout = 15 * time.Second

// Client talks to one server. It may be used by many goroutines.
type Client struct {
	base  string
	token string
}

// New takes the server's URL, in which http:// may be left out, and its API key
// or a ticket, which may be empty.
func New(server, token string) (*Client, error) {
	address := strings.TrimSpace(server)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.RawQuery != "" {
		return nil, errors.New("the server's URL should look like http://127.0.0.1:8080")
	}
	base.Fragment = "" // a link copied from the console
	return &Client{base: strings.TrimRight(base.String(), "/"), token: strings.TrimSpace(token)}, nil
}

// Problem is the server's refusal of a request.
type Problem struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("the server answered %d %s: %s", p.Status, http.StatusText(p.Status), p.Detail)
}

// URL is the server's base URL.
func (c *Client) URL() string { return c.base }

// Call returns the record of a call, live or ended.
func (c *Client) Call(ctx context.Context, sessionID string) (record store.Record, err error) {
	err = c.do(ctx, http.MethodGet, callPath(sessionID), nil, &record)
	return record, err
}

// EndedCalls lists up to limit wanted calls that started since a time, newest first.
func (c *Client) EndedCalls(ctx context.Context, since time.Time, limit int, wanted func(store.Summary) bool) (calls []store.Summary, err error) {
	query := url.Values{"status": {store.StatusEnded}, "limit": {"500"}}
	for {
		var page api.CallPage
		if err := c.do(ctx, http.MethodGet, "/v1/calls?"+query.Encode(), nil, &page); err != nil {
			return nil, err
		}
		for _, call := range page.Calls {
			if call.StartedAt.Before(since) || len(calls) == limit {
				return calls, nil
			}
			if wanted(call) {
				calls = append(calls, call)
			}
		}
		if page.Next == nil || len(calls) == limit {
			return calls, nil
		}
		query.Set("cursor", *page.Next)
	}
}

// Team describes the team that new calls get.
func (c *Client) Team(ctx context.Context) (team api.Team, err error) {
	err = c.do(ctx, http.MethodGet, "/v1/team", nil, &team)
	return team, err
}

// Stats counts the calls that started within a length of time, by "edge" or "team_version".
func (c *Client) Stats(ctx context.Context, since time.Duration, by string) (stats store.Stats, err error) {
	query := url.Values{"since": {since.String()}, "by": {by}}
	err = c.doWithin(ctx, api.StatsTimeout+requestTimeout, http.MethodGet, "/v1/stats?"+query.Encode(), http.Header{}, nil, &stats)
	return stats, err
}

// Dial places an outgoing call, and returns its session_id. The key may be empty.
func (c *Client) Dial(ctx context.Context, idempotencyKey string, offer api.Offer) (string, error) {
	var answer api.Answer
	err := c.doWithin(ctx, requestTimeout, http.MethodPost, "/v1/calls", http.Header{"Idempotency-Key": {idempotencyKey}}, offer, &answer)
	return answer.SessionID, err
}

// Say types a turn as the caller.
func (c *Client) Say(ctx context.Context, sessionID, text string) error {
	return c.do(ctx, http.MethodPost, callPath(sessionID)+"/messages", relay.Turn{Text: text}, nil)
}

// Handoff asks for a handoff, and does not wait for its outcome.
func (c *Client) Handoff(ctx context.Context, sessionID string, handoff relay.Handoff) error {
	return c.do(ctx, http.MethodPost, callPath(sessionID)+"/handoff", handoff, nil)
}

// HangUp ends a call.
func (c *Client) HangUp(ctx context.Context, sessionID string) error {
	return c.do(ctx, http.MethodDelete, callPath(sessionID), nil, nil)
}

func callPath(sessionID string) string { return "/v1/calls/" + url.PathEscape(sessionID) }

func (c *Client) do(ctx context.Context, method, path string, in, out any) error {
	return c.doWithin(ctx, requestTimeout, method, path, http.Header{}, in, out)
}

func (c *Client) doWithin(ctx context.Context, timeout time.Duration, method, path string, header http.Header, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	header.Set("Content-Type", "application/json")
	reply, err := c.send(ctx, method, path, header, body)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if out == nil {
		return nil
	}
	decoder := json.NewDecoder(reply.Body)
	decoder.UseNumber()
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("the reply to %s %s is not callengine's: %w", method, path, err)
	}
	return nil
}

// send returns a reply that is a success.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer func() { _ = reply.Body.Close() }()
	problem := &Problem{Detail: "it gave no reason; is this a callengine server?"}
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(problem)
	problem.Status = reply.StatusCode
	return nil, problem
}
