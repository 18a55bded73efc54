package agents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

// readEdge reads an entry of `handoffs` or, within an operation, a `handoff`.
func (l *loader) readEdge(item setting, where site) *Edge {
	s := item.sectionOrName("a handoff")
	defer s.close()
	e := &Edge{Line: item.Line, Lines: map[string]int{}}
	s.lines("", e.Lines)
	rt := &route{from: where.agent, edge: e, at: item.node}
	l.index.routes = append(l.index.routes, rt)

	name := l.readTarget(e, s)
	e.When = l.readCondition(s.get("when"), where)
	if where.inOperation {
		s.refuse("auto", "belongs to an entry of `handoffs`: an operation is taken when its list reaches it; remove it")
	} else if e.Auto = s.get("auto").boolean(false); e.Auto {
		s.require("when", "`auto: true` takes the edge when that condition becomes true")
	}
	e.Digit = l.readDigit(s, where)
	byModel := !where.inOperation && !e.Auto
	if byModel {
		s.require("description", "it is all that the model routes on, so say which requests belong there")
		if e.Name != "" {
			e.Tool = HandoffTool(e.Name)
			l.index.offer(where.agent, e.Tool, "the handoff "+quote(e.Name), name.node)
		}
	}
	e.Description = l.readText(s.get("description"), where)
	l.readPolicy(e, s, where, byModel)
	e.Message = l.readText(s.get("message"), where)
	e.MessageAudio = l.files.sound(s.get("message_audio"))
	l.readValues(rt, s, where, byModel)
	l.readReturn(rt, s, where)
	return e
}

// readTarget returns the setting that names the edge.
func (l *loader) readTarget(e *Edge, s *section) setting {
	name, agent := s.get("name"), s.get("agent")
	if agent.given() && name.word("") != "" {
		e.Name, e.To = name.word(""), l.agents.find(agent, "agent")
		return name
	}
	if !agent.given() {
		agent = s.require("name", "the agent that takes the call")
	}
	if e.To = l.agents.find(agent, "agent"); e.To != nil {
		e.Name = e.To.Name
	}
	return agent
}

func (l *loader) readPolicy(e *Edge, s *section, where site, byModel bool) {
	e.Context = Policy(s.get("context").keyword(string(Transcript), string(Transcript), string(Summary), string(None)))
	e.Summary = l.readText(s.get("summary"), where)
	authored := s.get("summary").word("") != ""

	switch e.Context {
	case Transcript:
		s.refuse("recent_turns", "has no meaning under `context: transcript` (the default), which sends every turn; remove it, or choose summary or none")
	case Summary:
		e.RecentTurns = s.get("recent_turns").integer(2, 1, 10)
	default:
		e.RecentTurns = s.get("recent_turns").integer(0, 1, 10)
	}

	var why string // that no model writes a summary
	switch {
	case e.Context == Transcript || e.Context == None:
		why = fmt.Sprintf("applies only under `context: summary`, and this handoff has `context: %s`; remove it, or change the context", e.Context)
	case authored:
		why = "is for a summary that the model writes, and `summary` replaces that with your own; keep one of the two"
	case !byModel && e.Context == Summary:
		s.require("summary", "no model calls this one, so under `context: summary` you write it, as a template")
	}
	if why != "" {
		s.refuse("summary_prompt", why)
		if value := s.get("on_empty_summary"); value.keyword("", "transcript", "tail") != "" {
			value.warn(codeNoEffect, "`on_empty_summary` %s", why)
		}
		return
	}
	e.TailOnEmpty = s.get("on_empty_summary").keyword("", "transcript", "tail") == "tail"
	if e.SummaryPrompt = l.readText(s.get("summary_prompt"), where); e.SummaryPrompt.IsZero() && e.To != nil {
		e.SummaryPrompt = template.Literal("A summary for " + e.To.Name + ": what the caller wants, what has been done and what is still open.")
	}
}

// readValues reads what the edge carries besides conversation.
func (l *loader) readValues(rt *route, s *section, where site, byModel bool) {
	e := rt.edge
	e.Pass, rt.pass = readNames(s.get("pass"))
	if byModel {
		e.Infer, rt.infer = readNames(s.get("infer"))
	} else {
		s.refuse("infer", "asks the model for values, and no model calls this handoff; use `pass` or `set`")
	}
	if i := slices.Index(e.Infer, "summary"); i >= 0 && e.Context == Summary && e.Summary.IsZero() {
		l.fail(rt.infer[i], codeConflict, "under `context: summary` the tool already has an argument named summary; infer another name")
	}
	e.Set = l.readAssignments(s.get("set"), where, e.To)
	granted := nameSet{}
	for _, item := range s.get("grants").list() {
		switch grant, ok := l.readGrant(item); {
		case ok && granted[grant.Path]:
			item.fail(codeGrant, "this handoff grants %s twice; remove one", quote(grant.Path))
		case ok:
			granted[grant.Path] = true
			e.Grants, rt.grants = append(e.Grants, grant), append(rt.grants, item.node)
		}
	}
}

// readNames gives each name once, and its place in the file.
func readNames(s setting) (names []string, places []*node) {
	seen := map[string]bool{"": true}
	for _, item := range s.list() {
		if name := item.name(); !seen[name] {
			seen[name] = true
			names, places = append(names, name), append(places, item.node)
		}
	}
	return names, places
}

func (l *loader) readGrant(item setting) (Grant, bool) {
	s := item.section("a grant (path, access)")
	defer s.close()
	path, access := s.require("path", "the name of an entry of `memory`"), s.get("access")
	grant := Grant{Path: strings.TrimPrefix(path.word(""), "memory.")}
	switch word := fold(access.word("read")); word {
	case "read", "readwrite":
		grant.Writable = word == "readwrite"
	default:
		access.fail(codeGrantAccess, "`access` cannot be %s; write read or readwrite", quote(access.Text))
	}
	return grant, grant.Path != "" && l.checkMemoryDeclared(path, codeGrant, grant.Path)
}

func (l *loader) readReturn(rt *route, edge *section, where site) {
	e := rt.edge
	if e.Return = edge.get("return").boolean(false); !e.Return {
		edge.refuse("on_return", "applies when the target comes back; add `return: true`, or remove it")
	} else if e.To == rt.from {
		edge.get("return").fail(codeConflict, "an agent cannot wait for itself to return; remove `return`, or hand off to another agent")
	}
	s := edge.get("on_return").section("`on_return`")
	defer s.close()
	s.lines("on_return.", e.Lines)
	for _, m := range s.get("map").entries() {
		if m.value.given() {
			e.OnReturn.Map = append(e.OnReturn.Map, Mapping{From: m.key.name(), To: m.value.name()})
			rt.mappings = append(rt.mappings, yamlfile.Pair{Key: m.key.node, Value: m.value.node})
		}
	}
	// By the time of the return, an operation's args and result are gone.
	back := site{agent: where.agent, fieldsOf: e.To}
	e.OnReturn.Set = l.readAssignments(s.get("set"), back, where.agent)
	for _, item := range s.get("clear").list() {
		path := l.readPath(item, back)
		e.OnReturn.Clear = append(e.OnReturn.Clear, path)
		l.index.use(use{ref: template.Ref{Root: string(path.Root), Path: []string{path.Key}}, at: item.node, site: site{agent: where.agent}})
	}
}
