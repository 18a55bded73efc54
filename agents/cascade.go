package agents

import (
	"net/url"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// Cascade is the three stages of a model whose provider is cascade.
type Cascade struct {
	STT, LLM, TTS Stage
	Voice         *Model // the realtime model that `tts` names, if it names one
}

// Stage is an OpenAI-compatible server, and a model on it.
type Stage struct {
	URL       string // the base of its routes, perhaps with a query; empty for OpenAI's
	Model     string
	APIKeyEnv string // empty for a server that is sent no key
	Access
}

// stageRoutes are what users paste after a base URL.
var stageRoutes = []string{"/audio/transcriptions", "/chat/completions", "/audio/speech"}

func (l *loader) readCascade(m *Model, s *section) {
	m.Cascade = &Cascade{
		STT: l.readStage(s.require("stt", "the `url` and `model` that transcribe the caller"), transcriptionOptions),
		LLM: l.readStage(s.require("llm", "the `url` and `model` that write the replies"), chatOptions),
	}
	m.Model = m.Cascade.LLM.Model
	if tts := s.require("tts", "the `url` and `model` that speak, or the name of a realtime model"); !namesModel(tts) {
		m.Cascade.TTS = l.readStage(tts, speechOptions)
	}
}

func namesModel(tts setting) bool { return tts.given() && tts.Kind == yamlfile.Scalar }

func (l *loader) readStage(value setting, reserved []reservation) Stage {
	s := value.section("a stage of a cascade")
	defer s.close()
	address := s.get("url")
	stage := Stage{
		URL:   withoutRoute(readEndpoint(address, "https", "http")),
		Model: readUntemplated(s.require("model", "the server's name for it"), ""),
	}
	if strings.Contains(stage.URL, "#") {
		address.fail(codeValue, "a stage's `url` is the base of its routes, such as http://localhost:8000/v1; remove what follows #")
	}
	// OpenAI's key goes to nobody else unless the file says so.
	if u, err := url.Parse(stage.URL); stage.URL == "" || err == nil && strings.EqualFold(u.Hostname(), "api.openai.com") {
		stage.APIKeyEnv = "OPENAI_API_KEY"
	}
	stage.Access, stage.APIKeyEnv = l.readAccess(s, stage.APIKeyEnv, reserved)
	return stage
}

// withoutRoute keeps the query, in which Azure takes its API's version.
func withoutRoute(address string) string {
	base, query, _ := strings.Cut(address, "?")
	base = strings.TrimRight(base, "/")
	for _, route := range stageRoutes {
		base = strings.TrimSuffix(base, route)
	}
	return strings.TrimSuffix(base+"?"+query, "?")
}

// linkVoice runs once all models are known.
func (l *loader) linkVoice(m *Model, s *section) {
	if m.Cascade == nil || !namesModel(s.get("tts")) {
		return
	}
	voice := l.models.find(s.get("tts"), "model")
	if voice != nil && voice.Cascade != nil {
		s.get("tts").fail(codeValue, "%s is a cascade; name a realtime model, or give a speech server's `url` and `model`", quote(voice.Name))
		return
	}
	m.Cascade.Voice = voice
}
