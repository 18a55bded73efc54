// Package cascade makes a speech-to-speech model of three OpenAI-compatible
// routes: transcription, chat completions and speech. It speaks each sentence as
// soon as it is written, and finds the caller's turns unless the engine does.
package cascade

import (
	"cmp"
	"net/http"
	"strings"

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
}

// Model makes sessions. It is safe for concurrent use.
type Model struct {
	stt, chat *stage
	voice     voice
}

// New returns a model. No server is asked anything until a session needs it, so
// what is wrong with the config is reported then, as [llm.Lost].
func New(config Config) *Model {
	client := cmp.Or(config.HTTPClient, http.DefaultClient)
	m := &Model{stt: newStage("stt", config.STT, client), chat: newStage("llm", config.LLM, client)}
	switch tts := config.TTS; {
	case config.Voice != nil:
		m.voice = realtimeVoice{config.Voice}
	case strings.HasPrefix(tts.Model, "gpt-realtime"): // the speech route does not serve these
		realtime := openai.Config{Model: tts.Model, APIKey: tts.APIKey, HTTPClient: client, Warm: -1}
		if base := strings.TrimSpace(tts.URL); base != "" {
			realtime.URL = strings.TrimRight(base, "/") + "/realtime"
		}
		m.voice = realtimeVoice{openai.New(realtime)}
	default:
		m.voice = speechRoute{newStage("tts", config.TTS, client)}
	}
	return m
}

// Open starts a session.
func (m *Model) Open(emit func(llm.Event)) llm.Session { return newSession(m, emit) }

// Traits reports what a history may hold, and that the engine may find the turns.
func (m *Model) Traits() llm.Traits {
	return llm.Traits{AudioHistory: true, HistoryLimit: historyLimit, Follows: true, Forgets: true, WordsFirst: true}
}
