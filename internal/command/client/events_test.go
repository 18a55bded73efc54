package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/callengine/callengine/call"
)

func event(id string, seq int) string {
	return fmt.Sprintf("id: %s\ndata: {\"seq\":%d,\"session_id\":\"a\",\"type\":\"message\",\"payload\":{}}\n\n", id, seq)
}

// connection is what a server expects of one request, and what it answers.
type connection struct {
	lastID string
	status int
	body   string
}

func serve(t *testing.T, connections ...connection) *Client {
	var made atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := connections[min(int(made.Add(1)), len(connections))-1]
		if got := r.Header.Get("Last-Event-ID"); got != c.lastID {
			t.Errorf("connection %d resumed from %q, want %q", made.Load(), got, c.lastID)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.WriteHeader(c.status)
		_, _ = io.WriteString(w, c.body)
	}))
	t.Cleanup(server.Close)
	client, err := New(strings.TrimPrefix(server.URL, "http://")+"/", "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestFollowingLosesAndRepeatsNothing(t *testing.T) {
	client := serve(t,
		connection{"", 200, ": connected\nid: 5-0\n\n"},
		connection{"5-0", 200, event("6-0", 1) + strings.TrimSuffix(event("7-0", 2), "\n")},
		connection{"6-0", 503, ""},
		connection{"6-0", 200, event("7-0", 2) + event("8-0", 2) + "event: gap\ndata: {}\n\n" + event("9-0", 7) + "event: end\ndata:\n\n"},
	)
	var got []int
	query := Query{Follow: true, OnGap: func() { got = append(got, -1) }}
	err := client.Events(t.Context(), query, func(e call.Event) error {
		got = append(got, e.Seq)
		return nil
	})
	if want := []int{1, 2, -1, 7}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestEventsStopAtWhatRetryingCannotMend(t *testing.T) {
	errOwn := errors.New("the handler's own")
	for want, c := range map[string]struct {
		follow      bool
		connections []connection
	}{
		"the API key is wrong":    {true, []connection{{"", 200, ""}, {"", 401, `{"detail":"the API key is wrong"}`}}},
		"503":                     {true, []connection{{"", 503, ""}}},
		"closed the event stream": {false, []connection{{"", 200, ": connected\n\n"}}},
		errOwn.Error():            {true, []connection{{"", 200, event("1-0", 1)}}},
	} {
		err := serve(t, c.connections...).Events(t.Context(), Query{Follow: c.follow}, func(call.Event) error { return errOwn })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
