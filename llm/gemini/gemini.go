// Package gemini speaks the Gemini Live API over WebSocket.
//
// Gemini reports no speech and names no turns, so a session tells Gemini where
// each starts and ends, as the engine says or as it finds by itself. Gemini cannot
// forget: Cut has no effect, and a history is fixed once the conversation has begun.
package gemini

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/callengine/callengine/llm"
)

const (
	defaultURL   = "wss://generativelanguage.googleapis.com" + livePath
	livePath     = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
	defaultModel = "gemini-3.8-live"
)

// Config says where a model is and how to reach it.
type Config struct {
	// URL is a wss:// or ws:// address. One with no path is given Google's path.
	// The default is Google's.
	URL string
	// Model is a model's name. The default is gemini-3.8-live.
	Model string
	// APIKey may be empty for a server that wants none.
	APIKey string
	// HTTPClient makes the connections. The default is [http.DefaultClient].
	HTTPClient *http.Client
}

// Model makes Live sessions. It is safe for concurrent use.
type Model struct {
	endpoint endpoint
	name     string
}

// New returns a model. What is wrong with the config is reported by each session,
// as [llm.Lost].
func New(config Config) *Model {
	name := cmp.Or(strings.TrimSpace(config.Model), defaultModel)
	if !strings.Contains(name, "/") {
		name = "models/" + name
	}
	return &Model{endpoint: newEndpoint(config), name: name}
}

// Open starts a session.
func (m *Model) Open(emit func(llm.Event)) llm.Session {
	s := newSession(m, emit)
	go s.run()
	return s
}

// Traits reports what a history may hold. The limit leaves about half of the
// model's context for the instructions and the rest of the call.
func (m *Model) Traits() llm.Traits {
	return llm.Traits{LateUsage: true, HistoryLimit: 256 << 10, Follows: true}
}
