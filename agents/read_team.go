package agents

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/callengine/callengine/internal/text/yamlfile"
)

func (l *loader) readTeam(root *node) {
	// Keys that start with x- only hold anchors.
	root.Pairs = slices.DeleteFunc(root.Pairs, func(p yamlfile.Pair) bool { return strings.HasPrefix(p.Key.Text, "x-") })
	top := setting{node: root, key: "the team file", report: l.report}.section("a team")
	defer top.close()
	l.index.of(nil).ignored = readIgnored(top.get("ignore_warnings"), nil)
	l.about(nil)

	l.readName(top)
	items := top.require("agents", "a list of at least one agent").list()
	if len(items) > maxAgents {
		items[maxAgents].fail(codeLimit, "the team has %d agents, and the limit is %d; split it", len(items), maxAgents)
		top.node = nil
		return
	}
	if all := top.get("agents"); all.given() && all.Kind == yamlfile.List && len(items) == 0 {
		all.fail(codeMissingKey, "`agents` is empty; add at least one agent")
	}
	// Names come first, so that anything may refer to anything.
	sections := make([]*section, len(items))
	for i, item := range items {
		sections[i] = item.section("an agent")
		l.team.Agents = append(l.team.Agents, l.declareAgent(sections[i]))
	}
	l.team.Entry = l.agents.find(top.get("entry"), "agent")
	if l.team.Entry == nil && len(items) > 0 {
		l.team.Entry = l.team.Agents[0]
	}
	l.readNumbers(top.get("numbers"))
	l.team.Vars = readVars(top.get("vars"))
	l.readModels(top.get("models"))
	l.team.Limits = readLimits(top.get("limits"))
	l.readTeamTurns(top.get("turns"))
	l.waitAudio = l.files.waitAudio(top.get("wait_audio"))
	l.team.Userdata = readUserdata(top.get("userdata"))
	l.team.Memory = l.readMemory(top.get("memory"))
	for i, a := range l.team.Agents {
		l.readAgent(a, sections[i])
	}
	l.team.OnFailure = l.readOperations(top.get("on_failure"), site{})
	l.team.OnEnd = l.readOnEnd(top.get("on_end"))
	l.team.Webhooks = l.readWebhooks(top.get("webhooks"))
	l.team.Summaries = l.readSummaries(top.get("summaries"))
	l.rules = l.readRules(top.get("rules"))

	l.checkToolNames()
	l.checkGrants()
}

func (l *loader) declareAgent(s *section) *Agent {
	name := s.require("name", "what handoffs and events call it")
	a := &Agent{Name: name.word(""), Team: l.team.Name}
	if a.Name == "" {
		return a
	}
	a.Line = s.Line
	if strings.ContainsFunc(a.Name, unicode.IsControl) {
		name.fail(codeValue, "an agent's name must be one line of text, not %s", quote(a.Name))
	}
	l.agents.add(name, "agent", a)
	return a
}

func readVars(s setting) map[string]any {
	vars := map[string]any{}
	for _, e := range s.entries() {
		if e.value.given() {
			vars[e.key.Text] = e.value.Data()
			warnOfTemplate(e.value)
		}
	}
	return vars
}

// warnOfTemplate is for text that is used as it stands.
func warnOfTemplate(s setting) {
	if s.given() && strings.Contains(s.Text, "{{") {
		s.warn(codeNoEffect, "%s is not a template, so its {{…}} stays as written; write the value itself", quote(s.key))
	}
}

func readLimits(value setting) Limits {
	s := value.section("the limits")
	defer s.close()
	return Limits{
		MaxHandoffs:    s.get("max_handoffs").integer(25, 0, 1_000_000),
		HandoffTimeout: s.get("handoff_timeout").duration(5*time.Second, time.Millisecond, 10*time.Minute),
		HandoffPause:   s.get("handoff_pause").duration(150*time.Millisecond, 0, time.Minute),
		TranscriptWait: s.get("transcript_wait").duration(time.Second, 0, time.Minute),
		ModelWait:      s.get("model_wait").duration(20*time.Second, 0, 10*time.Minute),
	}
}

func readUserdata(value setting) map[string]Declaration {
	declared := map[string]Declaration{}
	for _, e := range value.entries() {
		s := e.value.section("a userdata declaration (readonly, sensitive)")
		declared[e.key.Text] = readDeclaration(s)
		s.close()
	}
	return declared
}

func readDeclaration(s *section) Declaration {
	return Declaration{ReadOnly: s.get("readonly").boolean(false), Sensitive: s.get("sensitive").boolean(false)}
}

func (l *loader) readMemory(value setting) map[string]Memory {
	declared := map[string]Memory{}
	for _, e := range value.entries() {
		if !e.value.given() {
			continue
		}
		s := e.value.section("a memory declaration")
		memory := Memory{Owner: l.agents.find(s.require("owner", "the agent that may read, write and lend it"), "agent")}
		if initial := s.get("default"); initial.given() {
			memory.Default = initial.Data()
			warnOfTemplate(initial)
		}
		s.close()
		declared[e.key.name()] = memory
	}
	return declared
}
