package agents

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

func (l *loader) readAgent(a *Agent, s *section) {
	if !s.given() {
		return
	}
	defer s.close()
	l.index.of(a).at = s.node
	here := site{agent: a}
	a.Model = l.readAgentModel(s)
	a.Voices = l.readVoices(s.get("voice"), a.Model)
	a.Language = readLanguage(s.get("language"))
	a.Instructions = l.readText(s.get("instructions"), here)
	a.Greeting = l.readText(s.get("greeting"), here)
	a.Knowledge = l.files.knowledge(s.get("knowledge"))
	a.Private = s.get("private").boolean(false)
	a.Turns = l.readAgentTurns(s.get("turns"))
	a.WaitAudio = cmp.Or(l.files.waitAudio(s.get("wait_audio")), l.waitAudio)
	a.Remote = readRemote(s)
	a.Conversation = readConversation(s.get("conversation"))
	if a.Gather = readFields(s.get("gather")); len(a.Gather) > 0 {
		l.index.offer(a, SaveFieldsTool, "the tool that `gather` adds", s.get("gather").node)
	}
	a.OnEnter = l.readOperations(s.get("on_enter"), here)
	for _, item := range s.get("tools").list() {
		a.Tools = append(a.Tools, l.readTool(item, a))
	}
	for _, item := range s.get("handoffs").list() {
		a.Handoffs = append(a.Handoffs, l.readEdge(item, here))
	}
}

func (l *loader) readAgentModel(s *section) *Model {
	if len(l.team.Models) == 1 && !s.get("model").given() {
		return l.team.Models[0]
	}
	return l.models.find(s.require("model", "the team has several, so name one of `models`"), "model")
}

// readVoices gives a single voice to the agent's model and to those of its
// fallbacks that have the same provider: another would not know the voice.
func (l *loader) readVoices(s setting, model *Model) map[string]string {
	voices := map[string]string{}
	assign := func(m *Model, value setting) {
		if voice := readVoice(value, m); voice != "" {
			voices[m.Name] = voice
		}
	}
	if s.given() && s.Kind == yamlfile.Map {
		for _, e := range s.entries() {
			if m := l.models.find(e.key, "model"); m != nil {
				assign(m, e.value)
			}
		}
		return voices
	}
	for m := model; m != nil; m = m.Fallback {
		if m.Provider == model.Provider {
			assign(m, s)
		}
	}
	return voices
}

var openAIVoices = []string{"alloy", "ash", "ballad", "cedar", "coral", "echo", "marin", "sage", "shimmer", "verse"}

// readVoice takes any name, since providers add voices and servers have their own.
func readVoice(s setting, m *Model) string {
	voice := readUntemplated(s, "")
	if voice == "" || m.Provider != "openai" && m.Provider != "scripted" {
		return voice
	}
	if slices.Contains(openAIVoices, fold(voice)) {
		return fold(voice)
	}
	if guess := s.report.nearest(voice, openAIVoices); guess != "" && m.URL == "" {
		s.warn(codeMisspelt, "%s is not a known OpenAI voice; did you mean %s?", quote(voice), quote(guess))
	}
	return voice
}

func readLanguage(s setting) string {
	code := s.word("")
	if code == "" {
		return ""
	}
	tag, err := language.Raw.Parse(strings.ReplaceAll(code, "_", "-"))
	if err != nil {
		s.fail(codeValue, "%s is not a language code; write one such as en, no or pt-BR", quote(code))
		return ""
	}
	return tag.String()
}
