// Package scripted is a server of OpenAI's Realtime protocol that follows a
// script. It understands nothing, but it refuses what the real service
// refuses, takes the time that a [Profile] says, and fails when told to.
//
// It waits only on channels and timers, so over memnet it runs in the virtual
// time of testing/synctest.
package scripted

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxViolations bounds the list of violations; later ones are not kept.
const maxViolations = 1000

// Options configure a [Server]. Hooks are called from many sessions at once,
// with no lock held. A session does nothing else until its hook returns.
type Options struct {
	Script  Script // default: Generic
	Profile Profile
	// Transcribe says what a caller's utterance means. The context does not yet
	// hold its item. Default: ToneText.
	Transcribe func(c Context, utterance []byte) string
	// ConnectFaults chooses the faults of each connection. It is told only
	// Session and Model.
	ConnectFaults func(Context) Faults
	// SetupFaults is asked at each session.update, when it is known which agent
	// a connection serves. Any answer but the zero one replaces its faults.
	SetupFaults func(Context) Faults
	Key         string // if set, the only API key accepted
	// If set, the only models and transcribers that exist. On a path under
	// /openai/ they are Azure's deployments, and are refused as Azure does.
	Models, Transcribers []string
	AnyVoice             bool // accept voices that OpenAI does not have
	// Record keeps closed sessions, and each session's client events, replies
	// and caller audio. Memory then grows for as long as the server lives.
	Record bool
}

// Server is an http.Handler that serves the protocol on every path.
type Server struct {
	options Options
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu           sync.Mutex
	connections  int
	sessions     []*Session
	violations   []string
	limitedUntil time.Time
}

// New returns a server. Under synctest, call it in the bubble.
func New(options Options) *Server {
	if options.Script == nil {
		options.Script = Generic
	}
	if options.Transcribe == nil {
		options.Transcribe = ToneText
	}
	s := &Server{options: options}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close drops every session and waits until their goroutines have ended.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.serving.Wait()
}

// Sessions lists the sessions in the order that they were accepted: all of
// them under Options.Record, and otherwise the live ones.
func (s *Server) Sessions() []*Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sessions)
}

// Connections counts the attempts to connect, refused ones included.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// Violations describes what clients did that a correct client never does. It
// leaves out the errors that a race with the server can cause, and is kept
// whether or not Options.Record is set.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

func (s *Server) violation(session int, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.violations) < maxViolations {
		s.violations = append(s.violations, fmt.Sprintf("session %d: %s", session, what))
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number, open := s.admit()
	if !open {
		refuseUpgrade(w, http.StatusServiceUnavailable, refuse("", "", "The server is closed."))
		return
	}
	defer s.serving.Done()

	model := r.URL.Query().Get("model")
	if model == "" || r.Header.Get("OpenAI-Beta") != "" {
		const rule = "Name a model in the query, and send no OpenAI-Beta header."
		s.violation(number, rule)
		refuseUpgrade(w, http.StatusBadRequest, refuse("", "", rule))
		return
	}
	var faults Faults
	if s.options.ConnectFaults != nil {
		faults = s.options.ConnectFaults(Context{Session: number, Config: Config{Model: model}})
	}
	select {
	case <-time.After(s.options.Profile.Connect + faults.ConnectDelay):
	case <-r.Context().Done():
		return
	case <-s.ctx.Done():
		faults.Status = http.StatusServiceUnavailable
	}
	azure, denied := strings.HasPrefix(r.URL.Path, "/openai/"), s.deny(r, model)
	if azure && denied != nil {
		refuseUpgrade(w, denied.azureStatus, denied.azure)
		return
	}
	if faults.Status != 0 {
		if faults.RetryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(faults.RetryAfter.Seconds())))
		}
		refuseUpgrade(w, faults.Status, refuse("", "", "%s", http.StatusText(faults.Status)))
		return
	}
	link, err := accept(s.ctx, w, r, s.options.Profile.Latency)
	if err != nil {
		return // accept has answered the request
	}
	session := newSession(s, link, number, model)
	session.azure, session.denied = azure, denied
	s.enter(session)
	defer s.leave(session)
	session.serve(faults)
}

func (s *Server) admit() (number int, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return 0, false
	}
	s.serving.Add(1)
	s.connections++
	return s.connections, true
}

func (s *Server) enter(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions = append(s.sessions, session)
}

func (s *Server) leave(session *Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.options.Record {
		s.sessions = slices.DeleteFunc(s.sessions, func(other *Session) bool { return other == session })
	}
}

func refuseUpgrade(w http.ResponseWriter, status int, r *refusal) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(object{"error": object{"type": "invalid_request_error", "code": orNull(r.code), "message": r.message}}))
}
