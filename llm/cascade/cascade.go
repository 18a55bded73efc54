// Package cascade makes a speech-to-speech model of three OpenAI-compatible
// routes: transcription, chat completions and speech. It speaks each sentence as
// soon as it is written, and finds the caller's turns unless the engine does.
package cascade

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/callengine/callengine/internal/model/access"
	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

// historyLimit is about 4,000 tokens: half the context of the smallest models.
const historyLimit = 16 << 10

// Config says where the three stages are.
type Config struct {
	// Each URL is the base of the routes, such as http://localhost:8000/v1; the
	// default is OpenAI's. APIKey may be empty for a server that wants none.
	// A TTS model named gpt-realtime… is reached at the route /realtime.
	STT, LLM, TTS struct{ URL, Model, APIKey string }
	// Voice, if set, is a realtime model that reads the sentences out in place of TTS.
	Voice llm.Model
	// HTTPClient makes the requests. The default is [http.DefaultClient].
	HTTPClient *http.Client
	// Each stage's further settings. They may be nil.
	STTAccess, LLMAccess, TTSAccess *llm.Access
}

// Model makes sessions. It is safe for concurrent use.
type Model struct {
	stt, chat *compat.Server
	voice     voice
}

// New returns a model. No server is asked anything until a session needs it, so
// what is wrong with the config is reported then, as [llm.Lost].
func New(config Config) *Model {
	stage := func(name string, at struct{ URL, Model, APIKey string }, extra *llm.Access) *compat.Server {
		extra = cmp.Or(extra, &llm.Access{})
		return &compat.Server{
			Name: name, URL: at.URL, Model: at.Model, HTTPClient: config.HTTPClient,
			Credentials: access.New(at.APIKey, extra.APIKeyFile, extra.Header), Bearer: extra.Bearer, Options: extra.Options,
		}
	}
	m := &Model{stt: stage("stt", config.STT, config.STTAccess), chat: stage("llm", config.LLM, config.LLMAccess)}
	switch {
	case config.Voice != nil:
		m.voice = realtimeVoice{config.Voice}
	case strings.HasPrefix(config.TTS.Model, "gpt-realtime"): // the speech route does not serve these
		m.voice = realtimeVoice{openai.New(config.realtimeTTS())}
	default:
		m.voice = speechRoute{stage("tts", config.TTS, config.TTSAccess)}
	}
	return m
}

func (c Config) realtimeTTS() openai.Config {
	realtime := openai.Config{
		Model: c.TTS.Model, APIKey: c.TTS.APIKey, Access: c.TTSAccess, HTTPClient: c.HTTPClient, Warm: -1,
	}
	if base, query, hasQuery := strings.Cut(strings.TrimSpace(c.TTS.URL), "?"); base != "" {
		if realtime.URL = strings.TrimRight(base, "/") + "/realtime"; hasQuery {
			realtime.URL += "?" + query
		}
	}
	return realtime
}

// Open starts a session.
func (m *Model) Open(emit func(llm.Event)) llm.Session { return newSession(m, emit) }

// Traits reports what a history may hold, and that the engine may find the turns.
func (m *Model) Traits() llm.Traits {
	return llm.Traits{AudioHistory: true, HistoryLimit: historyLimit, Follows: true, Forgets: true, WordsFirst: true}
}
