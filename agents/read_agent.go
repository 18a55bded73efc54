package agents

import (
	"cmp"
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
	l.index.of(a).ignored = readIgnored(s.get("ignore_warnings"), l.index.of(nil).ignored)
	l.about(a)
	defer l.about(nil)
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
	a.OnVoicemail = phoneReader{l, here}.onVoicemail(s.get("on_voicemail"))
	for _, item := range s.get("tools").list() {
		a.Tools = append(a.Tools, l.readTool(item, a))
	}
	for _, item := range s.get("mcp").list() {
		a.MCP = append(a.MCP, readMCP(l, item, a))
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
		if voice := l.readVoice(value, m); voice != "" {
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
