// Package geminitest is a server of the Gemini Live protocol that follows a
// [scripted.Script]. Like the service, it closes the socket on a client's mistake.
// It takes only clients that signal the caller's activity themselves. It has the
// habits of Vertex AI, or of an extended-thinking model, if the model's name says so.
//
// It waits only on channels and timers, so over memnet it runs in the virtual
// time of testing/synctest.
package geminitest

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/internal/sim/scripted"
)

// Options configure a [Server]. Hooks are called from many sessions at once.
type Options struct {
	Script scripted.Script // default: scripted.Generic
	// Profile gives Connect, Latency, FirstAudio, Transcription and AudioSpeed.
	Profile    scripted.Profile
	Transcribe func(c scripted.Context, utterance []byte) string // default: scripted.ToneText
	Key        string                                            // if set, the only API key accepted
	// If set, the only models, as in models/NAME, and the only voices that exist.
	Models, Voices []string
	// Lifetime, if set, is how long a connection lasts. goAway comes half way.
	Lifetime time.Duration
}

// Server is an http.Handler that serves the protocol on every path.
type Server struct {
	options Options
	serving sync.WaitGroup

	mu          sync.Mutex
	live        context.Context // of the connections made since the last Drop
	drop        context.CancelFunc
	closed      bool
	connections int
	asked       []scripted.Context
	violations  []string
}

// New returns a server. Under synctest, call it in the bubble.
func New(options Options) *Server {
	if options.Script == nil {
		options.Script = scripted.Generic
	}
	if options.Transcribe == nil {
		options.Transcribe = scripted.ToneText
	}
	s := &Server{options: options}
	s.live, s.drop = context.WithCancel(context.Background())
	return s
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Drop cuts every connection, with no goodbye.
func (s *Server) Drop() {
	s.locked(func() {
		s.drop()
		s.live, s.drop = context.WithCancel(context.Background())
	})
}

// Close drops every connection, takes no more, and waits for their ends.
func (s *Server) Close() {
	s.locked(func() { s.closed = true })
	s.Drop()
	s.serving.Wait()
}

// Connections counts the connections made.
func (s *Server) Connections() (count int) {
	s.locked(func() { count = s.connections })
	return count
}

// Asked lists what the script was told for each reply.
func (s *Server) Asked() (asked []scripted.Context) {
	s.locked(func() { asked = slices.Clone(s.asked) })
	return asked
}

// Violations describes the mistakes for which connections were closed.
func (s *Server) Violations() (violations []string) {
	s.locked(func() { violations = slices.Clone(s.violations) })
	return violations
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var live context.Context
	var number int
	s.locked(func() {
		if !s.closed {
			s.serving.Add(1)
			s.connections++
			live, number = s.live, s.connections
		}
	})
	if live == nil {
		http.Error(w, "The server is closed.", http.StatusServiceUnavailable)
		return
	}
	defer s.serving.Done()
	select {
	case <-time.After(s.options.Profile.Connect):
	case <-live.Done():
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(32 << 20)
	keyOK := s.options.Key == "" || r.Header.Get("x-goog-api-key") == s.options.Key || r.Header.Get("Authorization") == "Bearer "+s.options.Key
	(&session{server: s, conn: conn, keyOK: keyOK, known: scripted.Context{Session: number}}).run(live)
}
