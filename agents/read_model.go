package agents

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

// providers holds the reader of each provider's own keys.
var providers = map[string]func(*loader, *Model, *section){
	"cascade":  (*loader).readCascade,
	"gemini":   (*loader).readGemini,
	"openai":   (*loader).readOpenAI,
	"scripted": (*loader).readScripted,
	"xai":      (*loader).readXAI,
}

const defaultTranscription = "gpt-transcribe"

func (l *loader) readModels(value setting) {
	sections := map[*Model]*section{}
	entries := value.entries()
	if len(entries) > maxModels {
		entries[maxModels].key.fail(codeLimit, "the team has %d models, and the limit is %d; let agents share them", len(entries), maxModels)
		entries = entries[:maxModels]
	}
	for _, e := range entries {
		if !e.value.given() {
			continue
		}
		m := &Model{Name: strings.TrimSpace(e.key.Text)}
		s := e.value.section("a model")
		sections[m] = s
		s.get("fallback")                                   // read below, once all models are known
		if m.Provider = readProvider(s); m.Provider != "" { // else nobody knows which keys belong
			providers[m.Provider](l, m, s)
			m.Prices = readPrices(s.get("prices"))
			s.close()
		}
		l.models.add(e.key, "model", m)
		l.team.Models = append(l.team.Models, m)
	}
	if len(l.team.Models) == 0 {
		m := &Model{Name: "main", Provider: "openai"}
		l.readOpenAI(m, value.at("main", nil).section("a model"))
		l.models.add(value.at("models", &node{Kind: yamlfile.Scalar, Text: m.Name}), "model", m)
		l.team.Models, l.hosting[m] = []*Model{m}, hosting{vendor: openAI}
	}
	for _, m := range l.team.Models {
		if s := sections[m]; s != nil && s.given() {
			l.linkFallback(m, s.get("fallback"))
			l.linkVoice(m, s)
			l.hosting[m] = hostingOf(m, s.node)
		}
	}
}

func readProvider(s *section) string {
	known := slices.Sorted(maps.Keys(providers))
	return s.require("provider", strings.Join(known, " or ")).keyword("", known...)
}

func (l *loader) linkFallback(m *Model, name setting) {
	next := l.models.find(name, "model")
	for step := next; step != nil; step = step.Fallback {
		if step == m {
			name.fail(codeValue, "falling back to %s leads back to %s; end the chain with a model that has no `fallback`", quote(next.Name), quote(m.Name))
			return
		}
	}
	m.Fallback = next
}

func (l *loader) readOpenAI(m *Model, s *section) {
	m.Model = readUntemplated(s.get("model"), "gpt-realtime-2.1")
	m.URL = readEndpoint(s.get("url"), "wss", "ws")
	m.Access, m.APIKeyEnv = l.readAccess(s, "OPENAI_API_KEY", realtimeOptions)
	m.Transcription = readUntemplated(s.get("transcription"), defaultTranscription)
}

func (l *loader) readXAI(m *Model, s *section) {
	m.Model = readUntemplated(s.get("model"), "grok-voice-latest")
	m.URL = readEndpoint(s.get("url"), "wss", "ws")
	m.Access, m.APIKeyEnv = l.readAccess(s, "XAI_API_KEY", realtimeOptions)
	m.Transcription = readUntemplated(s.get("transcription"), "grok-transcribe")
}

func (l *loader) readGemini(m *Model, s *section) {
	m.Model = readUntemplated(s.get("model"), "gemini-3.8-live")
	m.URL = readEndpoint(s.get("url"), "wss", "ws")
	m.Access, m.APIKeyEnv = l.readAccess(s, "GEMINI_API_KEY", geminiOptions)
	if value := s.get("transcription"); value.given() {
		value.warn(codeNoEffect, "Gemini transcribes the caller itself; remove `transcription`")
	}
}

// readScripted takes openai's keys, so that changing one word tries a team without a key.
func (l *loader) readScripted(m *Model, s *section) {
	m.Model = readUntemplated(s.get("model"), "scripted")
	m.Transcription = readUntemplated(s.get("transcription"), defaultTranscription)
	l.readAccess(s, "", realtimeOptions)
	for _, key := range []string{"url", "api_key_env", "api_key_file", "auth", "headers", "options"} {
		if value := s.get(key); value.given() {
			value.warn(codeNoEffect, "a scripted model runs inside the engine and has no use for `%s`; remove it, or change the provider", key)
		}
	}
}

func readUntemplated(s setting, fallback string) string {
	word := s.word(fallback)
	if strings.Contains(word, "{{") || strings.Contains(word, "${") {
		s.fail(codeValue, "%s is not a template; write the value itself", quote(s.key))
		return fallback
	}
	return word
}

// readEndpoint never quotes the URL, which may hold a key.
func readEndpoint(s setting, schemes ...string) string {
	address := readUntemplated(s, "")
	if address == "" {
		return ""
	}
	u, err := url.Parse(address)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" {
		s.fail(codeValue, "a model's `url` must start with %s:// and a host", strings.Join(schemes, ":// or "))
		return ""
	}
	if u.User != nil || slices.ContainsFunc(slices.Collect(maps.Keys(u.Query())), isSecretKey) {
		s.fail(codeSecret, "this URL holds a key or password; put the key in an environment variable, and name that in `api_key_env`")
	}
	return address
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// Some keys are legal names too, but no name has so long a run without _.
	keyLike = regexp.MustCompile(`[A-Za-z0-9]{28}|^AIza`)
)

func readKeyVariable(s setting, fallback string) string {
	name := s.word(fallback)
	if name != fallback && (!variableName.MatchString(name) || keyLike.MatchString(name)) {
		s.fail(codeSecret, "`api_key_env` takes the bare name of an environment variable, such as OPENAI_API_KEY; a key is never written in the team file")
		return fallback
	}
	return name
}
