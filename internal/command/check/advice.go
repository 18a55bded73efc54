package check

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// cause is the setting that a failure points to.
type cause int

const (
	unknown cause = iota
	noCredit
	badKey
	busy
	tooLong
	badVoice
	badTranscriber
	noToolParser
	cutShort
	badModel
	stalled
	badAddress
	slow
)

// Providers share no error codes, so their words are all there is to go by. The first match stands.
var symptoms = []struct {
	cause cause
	words *regexp.Regexp
}{
	{badAddress, regexp.MustCompile(`dial tcp|connection refused|tls: `)}, // first, since a host may have any name
	{noCredit, regexp.MustCompile(`(?i)out of credit|insufficient_quota|HTTP 402`)},
	{badKey, regexp.MustCompile(`(?i)(refused the|wants another|needs an|incorrect|invalid|valid) API key|API key (not valid|expired)|API key's file|authentication credentials`)},
	{badVoice, regexp.MustCompile(`(?i)(^|[^-\w])voices?($|[^-\w.:]|[.:]($|\W))|voice_?name`)},
	{badTranscriber, regexp.MustCompile(`(?i)transcription`)},
	{noToolParser, regexp.MustCompile(`(?i)tool_call_as_text|tool-call-parser|not support tool|support tool use`)},
	{cutShort, regexp.MustCompile(`cut the reply short`)},
	{badModel, regexp.MustCompile(`(?i)deployment|invalid[_ ]model|model_not_found|(check|use) the model|model.{0,100} (not found|not exist|not supported)`)},
	{stalled, regexp.MustCompile(`stopped answering|connection dropped|deadline exceeded`)},
	{badAddress, regexp.MustCompile(`(?i)connect to |refused the connection|URL`)},
	{slow, regexp.MustCompile(`(?i)timeout|did not come within`)},
}

// transcriptionError is a turn that got no text, whatever the provider says of it.
type transcriptionError struct{ error }

func (e transcriptionError) Unwrap() error { return e.error }

func causeOf(err error) cause {
	_, isBusy := errors.AsType[*llm.BusyError](err)
	_, noText := errors.AsType[transcriptionError](err)
	switch {
	case isBusy:
		return busy
	case errors.Is(err, llm.ErrContextFull):
		return tooLong
	case noText && stageOf(err) == "":
		return badTranscriber
	}
	for _, symptom := range symptoms {
		if symptom.words.MatchString(err.Error()) {
			return symptom.cause
		}
	}
	return unknown
}

var stageName = regexp.MustCompile(`(?:^|: )(stt|llm|tts): `)

// stageOf is the part of a cascade that an error is from, or empty.
func stageOf(err error) string {
	if found := stageName.FindStringSubmatch(err.Error()); found != nil {
		return found[1]
	}
	return ""
}

// settings is the part of a team file that configures one server.
type settings struct {
	path, model, keyEnv string
	agents.Access
}

func (s subject) settingsOf(stage string) settings {
	entry := s.entry
	if c := entry.Cascade; c != nil && stage == "tts" && c.Voice != nil {
		entry = c.Voice
	} else if c != nil && stage != "" {
		at := map[string]agents.Stage{"stt": c.STT, "llm": c.LLM, "tts": c.TTS}[stage]
		return settings{"models." + entry.Name + "." + stage, at.Model, at.APIKeyEnv, at.Access}
	}
	return settings{"models." + entry.Name, entry.Model, entry.APIKeyEnv, entry.Access}
}

// advise names the edit that mends a failure. The agent is nil unless its configuration was in use.
func (s subject) advise(err error, agent *agents.Agent) string {
	at, whose := s.settingsOf(stageOf(err)), "the agents"
	if agent != nil {
		whose = fmt.Sprintf("%s (%s:%d)", agent.Name, s.team.File, agent.Line)
	}
	switch causeOf(err) {
	case noCredit:
		return "Add credit to the key's account, or raise its spending limit."
	case badKey:
		return at.keyAdvice()
	case busy:
		return fmt.Sprintf("Raise the account's rate limit, or give models.%s a `fallback`.", s.entry.Name)
	case tooLong:
		return fmt.Sprintf("Shorten the `instructions` and `knowledge` of %s, or give the model a longer context.", whose)
	case badVoice:
		return fmt.Sprintf("Set the `voice` of %s to one that %s has.", whose, at.path)
	case badTranscriber:
		return s.transcriberAdvice()
	case noToolParser:
		return "Choose a model that calls tools, and turn on the server's tool parser: for vLLM, --enable-auto-tool-choice and --tool-call-parser."
	case cutShort:
		return fmt.Sprintf("Raise any limit on tokens in %s.options, or look at the provider's content filter.", at.path)
	case badModel:
		return fmt.Sprintf("Set %s.model, now %q, to a model that this key may use at this `url`. On Azure it is the name of a deployment.", at.path, at.model)
	case stalled:
		return fmt.Sprintf("See that the server at %s.url can be reached, and is not overloaded. One that has just started may still be loading: try again.", at.path)
	case badAddress:
		return fmt.Sprintf("Correct %s.url, and see that the server is running and can be reached from here.", at.path)
	case slow:
		return fmt.Sprintf("If the model is only slow, raise `limits.handoff_timeout`, now %v.", s.team.Limits.HandoffTimeout)
	}
	switch {
	case agent != nil:
		return fmt.Sprintf("A bare session works, so look at the `voice`, `language` and `tools` of %s.", whose)
	case len(at.Options()) > 0:
		return fmt.Sprintf("Try without %s.options.", at.path)
	}
	return fmt.Sprintf("Compare %s with the provider's documentation. --save keeps what was sent.", at.path)
}

func (at settings) keyAdvice() string {
	switch {
	case at.APIKeyFile != "" && !at.Bearer:
		return fmt.Sprintf("Put a valid key in %s. If it is an Entra or Vertex token, set `auth: bearer` in %s.", at.APIKeyFile, at.path)
	case at.APIKeyFile != "":
		return fmt.Sprintf("Put a fresh token in %s.", at.APIKeyFile)
	case at.keyEnv == "":
		return fmt.Sprintf("Set %s.api_key_env to the name of a variable that holds the key.", at.path)
	}
	return fmt.Sprintf("Set the environment variable %s to a valid key for %s.", at.keyEnv, at.path)
}

func (s subject) transcriberAdvice() string {
	path := "models." + s.entry.Name
	switch {
	case s.entry.Cascade != nil:
		return fmt.Sprintf("Set %s.stt.model, now %q, to a transcription model that its server has.", path, s.entry.Cascade.STT.Model)
	case s.entry.Provider == "gemini":
		return fmt.Sprintf("Gemini transcribes by itself, so try another %s.model, and no `options`.", path)
	}
	return fmt.Sprintf("Set %s.transcription, now %q, to a transcription model that this key may use. On Azure, deploy one and give the deployment's name.", path, s.entry.Transcription)
}
