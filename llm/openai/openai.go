// Package openai speaks the OpenAI Realtime API over WebSocket, to OpenAI,
// Azure, xAI, a proxy or a local server.
package openai

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/callengine/callengine/llm"
)

const (
	defaultURL           = "wss://api.openai.com/v1/realtime"
	defaultModel         = "gpt-realtime-2.1"
	defaultTranscription = "gpt-transcribe"
	defaultWarm          = 2
)

// Config says where a model is and how to reach it.
type Config struct {
	// URL is a wss:// or ws:// address. The default is OpenAI's.
	URL string
	// Model is a model's name, or on Azure a deployment's. It is added to a URL
	// that names none. The default is gpt-realtime-2.1.
	Model string
	// APIKey may be empty for a server that wants none.
	APIKey string
	// Access may be nil.
	Access *llm.Access
	// Transcription names the model that writes down the caller's words. The
	// default is gpt-transcribe.
	Transcription string
	// HTTPClient makes the connections. The default is [http.DefaultClient].
	HTTPClient *http.Client
	// Warm is the least number of idle connections to keep ready: 2 if zero,
	// none at all if negative. Under load there is one for each open session,
	// up to 64.
	Warm int
}

func (c Config) access() llm.Access { return *cmp.Or(c.Access, &llm.Access{}) }

// Model makes Realtime sessions. It is safe for concurrent use.
type Model struct {
	endpoint *endpoint
	pool     *pool
	dialect  *dialect    // a pointer keeps Model comparable, as released
	ownTurns atomic.Bool // the server has shown that its detection cannot be turned off
}

// New returns a model and starts to warm its connections. What is wrong with
// the config is reported by each session, as [llm.Lost].
func New(config Config) *Model {
	endpoint := newEndpoint(config)
	return &Model{
		endpoint: endpoint,
		pool:     newPool(endpoint, cmp.Or(config.Warm, defaultWarm)),
		dialect:  &dialect{transcription: cmp.Or(config.Transcription, defaultTranscription), options: config.access().Options},
	}
}

// Open starts a session, on a warm connection if there is one.
func (m *Model) Open(emit func(llm.Event)) llm.Session {
	s := newSession(m, emit)
	go s.run(m.pool.enter())
	return s
}

// Traits reports what a history may hold. The limit leaves about half of the
// model's context for the instructions and the rest of the call.
//
// A session whose server goes on finding turns against its setup is lost, and
// from then on the model does not follow.
func (m *Model) Traits() llm.Traits {
	limit := 64 << 10 // for 32,000 tokens, the smallest context of any model
	if strings.HasPrefix(m.endpoint.model, "gpt-realtime-2.") {
		limit = 256 << 10
	}
	if m.dialect.xai {
		// It takes no audio as history, and may never end a response that is
		// cancelled before it speaks.
		return llm.Traits{HistoryLimit: limit, Follows: true}
	}
	follows := !m.ownTurns.Load()
	return llm.Traits{AudioHistory: true, HistoryLimit: limit, Follows: follows, Forgets: follows}
}

// Close closes the idle connections and keeps no more. Sessions go on.
func (m *Model) Close() { m.pool.close() }
