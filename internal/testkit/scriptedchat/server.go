// Package scriptedchat is a scripted server of OpenAI's transcription, chat and
// speech routes, for tests. It is as strict as the strictest chat templates.
package scriptedchat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
)

const (
	// Format is that of the sound given to [Options.Transcribe].
	Format = audio.PCM24

	firstByte   = 100 * time.Millisecond // of every route
	tokenTime   = 20 * time.Millisecond
	speechChunk = 100 * time.Millisecond
	speechSpeed = 4                     // times as fast as it plays
	pace        = 50 * time.Millisecond // of a character, in a reply with no Length
)

// Options is what the server does.
type Options struct {
	Key        string // wanted of clients, if set
	Transcribe func(sound []byte, language string) string
	Chat       func(openai.ChatCompletionRequest) Reply
	// If set, the only models, of any route, and the only voices that exist.
	Models, Voices []string
}

// ToneText transcribes as [scripted.ToneText] does.
func ToneText(sound []byte, _ string) string {
	return scripted.ToneText(scripted.Context{Config: scripted.Config{Input: Format}}, sound)
}

// Reply is text, then tool calls.
type Reply struct {
	Text         string
	Tone         int           // of the text when it is spoken; by default the voice's
	Length       time.Duration // of all the text when it is spoken
	Calls        []openai.FunctionCall
	Fail         bool          // with HTTP 500
	BusyFor      time.Duration // if positive, refuse with HTTP 429 for so long
	FinishReason string        // in place of the usual one
}

// Server serves the routes under /v1.
type Server struct {
	options Options
	routes  *http.ServeMux

	mu      sync.Mutex
	replies []Reply
	dropped chan struct{}
}

// New returns a server.
func New(options Options) *Server {
	s := &Server{options: options, routes: http.NewServeMux(), dropped: make(chan struct{})}
	s.routes.HandleFunc("POST /v1/audio/transcriptions", s.transcribe)
	s.routes.HandleFunc("POST /v1/chat/completions", s.chat)
	s.routes.HandleFunc("POST /v1/audio/speech", s.speak)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if given := r.Header.Get("Authorization"); s.options.Key != "" && given != "Bearer "+s.options.Key {
		refuse(w, http.StatusUnauthorized, "Incorrect API key provided: "+given)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// Drop cuts the connection of every request under way.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.dropped)
	s.dropped = make(chan struct{})
}

// wait aborts the handler if the client leaves or is dropped.
func (s *Server) wait(r *http.Request, d time.Duration) {
	s.mu.Lock()
	dropped := s.dropped
	s.mu.Unlock()
	select {
	case <-time.After(d):
		return
	case <-dropped:
	case <-r.Context().Done():
	}
	panic(http.ErrAbortHandler)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(openai.ErrorResponse{Error: &openai.APIError{Message: message}})
}

// lacks refuses a model that does not exist.
func (s *Server) lacks(w http.ResponseWriter, model string) bool {
	lacking := s.options.Models != nil && !slices.Contains(s.options.Models, model)
	if lacking {
		refuse(w, http.StatusNotFound, "The model `"+model+"` does not exist or you do not have access to it.")
	}
	return lacking
}

func send(w http.ResponseWriter, data []byte) {
	_, _ = w.Write(data)
	_ = http.NewResponseController(w).Flush()
}

func (s *Server) transcribe(w http.ResponseWriter, r *http.Request) {
	file, _, err := r.FormFile("file")
	if err != nil || r.FormValue("model") == "" || len(r.FormValue("language")) > 3 {
		refuse(w, http.StatusBadRequest, "a file and a model are required, and a language has no region")
		return
	}
	if s.lacks(w, r.FormValue("model")) {
		return
	}
	sound, err := audio.ReadWAV(file, Format)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	s.wait(r, firstByte)
	_ = json.NewEncoder(w).Encode(map[string]string{"text": s.options.Transcribe(sound, r.FormValue("language"))})
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	var request openai.ChatCompletionRequest
	body, _ := io.ReadAll(r.Body) // a part of it does not parse
	if err := json.Unmarshal(body, &request); err != nil || !request.Stream || request.Model == "" {
		refuse(w, http.StatusBadRequest, "want a streamed request with a model")
		return
	}
	if err := cmp.Or(checkOrder(request.Messages), checkThoughts(body)); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if s.lacks(w, request.Model) {
		return
	}
	reply := s.options.Chat(request)
	s.mu.Lock()
	s.replies = append(s.replies, reply)
	s.mu.Unlock()
	if s.wait(r, firstByte); reply.Fail {
		refuse(w, http.StatusInternalServerError, "the script says to fail")
		return
	}
	if reply.BusyFor > 0 {
		refuse(w, http.StatusTooManyRequests, fmt.Sprintf("Rate limit reached. Please try again in %v.", reply.BusyFor))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range chunks(reply, len(request.Messages)) {
		data, _ := json.Marshal(chunk)
		send(w, fmt.Appendf(nil, ": working\n\ndata: %s\n\n", data))
		s.wait(r, tokenTime)
	}
	send(w, []byte("data: [DONE]\n\n"))
}

func (s *Server) speak(w http.ResponseWriter, r *http.Request) {
	var request openai.CreateSpeechRequest
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil || request.Model == "" || request.Voice == "" || strings.TrimSpace(request.Input) == "" || request.ResponseFormat != openai.SpeechResponseFormatPcm {
		refuse(w, http.StatusBadRequest, "want a model, a voice, an input and the format pcm")
		return
	}
	if s.lacks(w, string(request.Model)) {
		return
	}
	if s.options.Voices != nil && !slices.Contains(s.options.Voices, string(request.Voice)) {
		refuse(w, http.StatusBadRequest, fmt.Sprintf("voice must be one of the following voices: %v", s.options.Voices))
		return
	}
	s.wait(r, firstByte)
	w.Header().Set("Content-Type", "audio/pcm")
	// The odd size splits samples, as a network may.
	for chunk := range slices.Chunk(s.soundOf(request), Format.Size(speechChunk)+1) {
		send(w, chunk)
		s.wait(r, speechChunk/speechSpeed)
	}
}

// soundOf gives a sentence its share of the latest reply that held it.
func (s *Server) soundOf(request openai.CreateSpeechRequest) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, length := tone.ForVoice(string(request.Voice)), time.Duration(len(request.Input))*pace
	for _, reply := range slices.Backward(s.replies) {
		if strings.Contains(reply.Text, request.Input) {
			id = cmp.Or(reply.Tone, id)
			length = cmp.Or(reply.Length*time.Duration(len(request.Input))/time.Duration(len(reply.Text)), length)
			break
		}
	}
	return tone.Make(Format, id, max(audio.FrameDuration, length.Round(audio.FrameDuration)))
}
