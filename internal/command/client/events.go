package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/api"
)

const (
	maxEventBytes = 64 << 20
	firstRetry    = 100 * time.Millisecond
	slowestRetry  = 5 * time.Second
	// A connection that misses three keep-alives is dead, though no packet says so.
	deadAfter = 3 * api.KeepAlive
)

// Query chooses events.
type Query struct {
	Types     []string
	SessionID string
	FromStart bool // begin with the stored events; with a SessionID it always does
	Follow    bool // wait for more, and reconnect for as long as it takes

	OnGap   func()      // optional: some events were trimmed away before they were read
	OnRetry func(error) // optional: the connection broke, and will be made again
}

func (q Query) path() string {
	values := url.Values{"follow": {strconv.FormatBool(q.Follow)}}
	if len(q.Types) > 0 {
		values.Set("type", strings.Join(q.Types, ","))
	}
	if q.SessionID != "" {
		values.Set("session_id", q.SessionID)
	}
	if q.FromStart {
		values.Set("from", "start")
	}
	return "/v1/events?" + values.Encode()
}

// Events gives each event to handle, once and in order. It returns when there
// will be no more, when ctx ends, or with handle's error.
func (c *Client) Events(ctx context.Context, query Query, handle func(call.Event) error) error {
	f := feed{client: c, query: query, handle: handle}
	wait := firstRetry
	for {
		before := f.lastID
		err := f.read(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A first connection that fails is more likely a wrong address than an outage.
		if _, ok := errors.AsType[brokenError](err); !ok || !query.Follow || !f.connected {
			return err
		}
		if query.OnRetry != nil {
			query.OnRetry(err)
		}
		if f.lastID != before {
			wait = firstRetry
		}
		select {
		case <-time.After(wait):
			wait = min(2*wait, slowestRetry)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// brokenError is a failure that a new connection may mend.
type brokenError struct{ error }

// feed is a reader's place in the stream, which outlives its connections.
type feed struct {
	client    *Client
	query     Query
	handle    func(call.Event) error
	connected bool
	lastID    string
	seen      repeats
}

// read makes one connection. It returns nil when the server says that the stream is complete.
func (f *feed) read(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(deadAfter, cancel)
	defer watchdog.Stop()

	header := http.Header{"Accept": {"text/event-stream"}}
	if f.lastID != "" {
		header.Set("Last-Event-ID", f.lastID)
	}
	reply, err := f.client.send(ctx, http.MethodGet, f.query.path(), header, nil)
	if problem, ok := errors.AsType[*Problem](err); ok && problem.Status < http.StatusInternalServerError {
		return err
	} else if err != nil {
		return brokenError{err}
	}
	defer func() { _ = reply.Body.Close() }()
	if !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream") {
		return errors.New("the server sent no event stream; is this a callengine server?")
	}
	f.connected = true

	for message, err := range sse.Read(watchedReader{reply.Body, watchdog}, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		if err != nil {
			return brokenError{fmt.Errorf("the event stream broke: %w", err)}
		}
		if message.Type == "end" {
			return nil
		}
		if err := f.take(message); err != nil {
			return err
		}
	}
	return brokenError{errors.New("the server closed the event stream")}
}

func (f *feed) take(message sse.Event) error {
	if message.LastEventID != "" {
		f.lastID = message.LastEventID
	}
	if message.Type == "gap" && f.query.OnGap != nil {
		f.query.OnGap()
	}
	if message.Type != "" || message.Data == "" {
		return nil
	}
	var event call.Event
	if err := json.Unmarshal([]byte(message.Data), &event); err != nil {
		return fmt.Errorf("event %s is not an envelope: %w", message.LastEventID, err)
	}
	if f.seen.isRepeat(event) {
		return nil
	}
	return f.handle(event)
}

// watchedReader runs a watchdog while it waits for bytes, and not while a slow
// handler holds up the reading.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.watchdog.Reset(deadAfter)
	defer r.watchdog.Stop()
	return r.Reader.Read(p)
}

// repeats knows the latest seq of recent calls, since the stream of all calls
// may hold an event twice. It forgets the older half when it is full.
type repeats struct{ recent, older map[string]int }

func (r *repeats) isRepeat(event call.Event) bool {
	const callsPerHalf = 50_000
	if event.Seq <= max(r.recent[event.SessionID], r.older[event.SessionID]) {
		return true
	}
	if r.recent == nil || len(r.recent) >= callsPerHalf {
		r.older, r.recent = r.recent, map[string]int{}
	}
	r.recent[event.SessionID] = event.Seq
	return false
}
