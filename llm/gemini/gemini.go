// Package gemini speaks the Gemini Live API over WebSocket.
//
// Gemini reports no speech and names no turns, so a session tells Gemini where
// each starts and ends, as the engine says or as it finds by itself. Gemini cannot
// forget: Cut has no effect, and a history is fixed once the conversation has begun.
package gemini

import (
	"cmp"
	"net/http"

	"github.com/callengine/callengine/llm"
)

// Config says where a model is and how to reach it.
type Config struct {
	// URL is a wss:// or ws:// address. One with no path is given the Developer
	// API's or, for a host or a model of Vertex AI, that one's. The default is the
	// Developer API.
	URL string
	// Model is a model's name. The default is gemini-3.8-live.
	Model string
	// APIKey may be empty for a server that wants none.
	APIKey string
	// Access may be nil.
	Access *llm.Access
	// HTTPClient makes the connections. The default is [http.DefaultClient].
	HTTPClient *http.Client
}

func (c Config) access() llm.Access { return *cmp.Or(c.Access, &llm.Access{}) }

// Model makes Live sessions. It is safe for concurrent use.
type Model struct {
	endpoint endpoint
	options  *object // a pointer, so that models can be compared
}

// New returns a model. What is wrong with the config is reported by each session,
// as [llm.Lost].
func New(config Config) *Model {
	return &Model{endpoint: newEndpoint(config), options: new(camelKeys(config.access().Options))}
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
