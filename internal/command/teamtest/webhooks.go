package teamtest

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// webhook is the answer to one request.
type webhook struct {
	line        int
	tool        string // whose request it is for; empty for any
	afterTurns  int    // how many more turns begin before it comes
	method, url string // which request it is for; url is a part of its address
	sent        any    // a part of that request's body, or nil
	status      int
	body        string
	fail        string
}

// switchboard answers every request of a call's operations, so none leaves the process.
type switchboard struct {
	pulse    *pulse
	failures *failures
	waiting  atomic.Int64 // requests that are being left to time out

	mu     sync.Mutex
	line   int // of the turn
	unused []webhook
	held   []*heldAnswer
}

// heldAnswer is one that comes in a later turn.
type heldAnswer struct {
	turnsLeft int
	due       chan struct{}
}

// release gives the held answers whose turn this is, and reports whether there were any.
func (s *switchboard) release() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.held)
	s.held = slices.DeleteFunc(s.held, func(h *heldAnswer) bool {
		if h.turnsLeft == 0 {
			close(h.due)
		}
		return h.turnsLeft == 0
	})
	return len(s.held) < before
}

// hold lets the turn end while a request waits.
func (s *switchboard) hold(request *http.Request, turns int) error {
	h := &heldAnswer{turns, make(chan struct{})}
	s.mu.Lock()
	s.held = append(s.held, h)
	s.mu.Unlock()
	s.waiting.Add(-1)
	defer s.waiting.Add(1)
	select {
	case <-h.due:
	case <-request.Context().Done():
	}
	return request.Context().Err()
}

func (s *switchboard) cue(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.line, s.unused = t.line, slices.Clone(t.webhooks)
	for _, h := range s.held {
		h.turnsLeft--
	}
}

func (s *switchboard) take(request *http.Request) (webhook, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.unused, func(w webhook) bool {
		return (w.tool == "" || w.tool == request.Header.Get(toolHeader)) &&
			(w.method == "" || strings.EqualFold(w.method, request.Method)) && strings.Contains(request.URL.String(), w.url)
	})
	if at < 0 {
		s.failures.add(s.line, nil, "no `webhook` step of this turn answers %s %s", request.Method, request.URL.Redacted())
		return webhook{}, false
	}
	w := s.unused[at]
	s.unused = slices.Delete(s.unused, at, at+1)
	return w, true
}

func (s *switchboard) RoundTrip(request *http.Request) (*http.Response, error) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	defer s.pulse.beat(lull)
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body) // it is in memory
		_ = request.Body.Close()
	}
	w, found := s.take(request)
	if !found {
		return nil, errors.New("no answer is scripted")
	}
	if w.sent != nil {
		sent := decode[any](body)
		if sent == nil {
			sent = string(body)
		}
		if !matches(w.sent, sent) {
			s.failures.add(w.line, sideBySide(w.sent, sent), "the request's body does not match")
		}
	}
	time.Sleep(thinking) // so that the reply that made the request has ended
	if w.afterTurns > 0 {
		if err := s.hold(request, w.afterTurns); err != nil {
			return nil, err
		}
	}
	switch w.fail {
	case "timeout":
		<-request.Context().Done()
		return nil, request.Context().Err()
	case "error":
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: w.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(w.body)), Request: request}, nil
}

func (s *switchboard) reportUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.unused {
		s.failures.add(w.line, nil, "no request came for this answer")
	}
	s.unused = nil
}
