package agents

// maxToolName is the longest name that providers accept.
const maxToolName = 64

func (l *loader) checkToolNames() {
	l.offerReturns()
	for _, a := range l.team.Agents {
		taken := map[string]offer{}
		for _, tool := range l.index.of(a).tools {
			if first, clash := taken[tool.name]; clash {
				l.fail(tool.at, codeToolName, "%s and %s (line %d) both give agent %s a tool named %s; rename one (a handoff keeps its target in `agent:`)",
					tool.origin, first.origin, first.at.Line, quote(a.Name), quote(tool.name))
				continue
			}
			taken[tool.name] = tool
			if len(tool.name) > maxToolName {
				l.fail(tool.at, codeToolName, "%s gives agent %s the tool %s, which has %d characters, and the limit is %d; use a shorter name (a handoff keeps its target in `agent:`)",
					tool.origin, quote(a.Name), quote(tool.name), len(tool.name), maxToolName)
			}
		}
	}
}

// offerReturns notes the tool by which the target of a `return: true` edge goes
// back, unless an edge of its own serves as that.
func (l *loader) offerReturns() {
	type way struct{ from, to *Agent }
	exists := map[way]bool{}
	for _, rt := range l.index.routes {
		if rt.edge.Tool != "" {
			exists[way{rt.from, rt.edge.To}] = true
		}
	}
	for _, rt := range l.index.routes {
		if back := (way{rt.edge.To, rt.from}); rt.edge.Return && back.from != nil && back.from != back.to && !exists[back] {
			exists[back] = true
			l.index.offer(back.from, HandoffTool(back.to.Name), "the return to "+quote(back.to.Name), rt.at)
		}
	}
}

// access is what an agent may do with an entry of memory.
type access int

const (
	noAccess access = iota
	readAccess
	writeAccess
)

func (g Grant) access() access {
	if g.Writable {
		return writeAccess
	}
	return readAccess
}

// traceMemory follows each entry from its owner along the grants, so that two
// agents cannot lend each other what neither has.
func (l *loader) traceMemory() {
	type holder struct {
		agent *Agent
		path  string
	}
	type loan struct {
		to   *Agent
		most access
	}
	loans := map[holder][]loan{}
	for _, rt := range l.index.routes {
		for _, g := range rt.edge.Grants {
			from := holder{rt.from, g.Path}
			loans[from] = append(loans[from], loan{rt.edge.To, g.access()})
		}
	}
	var give func(holder, access)
	give = func(h holder, level access) {
		if held := l.index.of(h.agent).memory; level > held[h.path] {
			held[h.path] = level
			for _, next := range loans[h] {
				give(holder{next.to, h.path}, min(level, next.most))
			}
		}
	}
	for path, memory := range l.team.Memory {
		give(holder{memory.Owner, path}, writeAccess)
	}
}

func (l *loader) checkGrants() {
	l.traceMemory()
	for _, rt := range l.index.routes {
		for i, g := range rt.edge.Grants {
			owner, held := l.team.Memory[g.Path].Owner, l.index.of(rt.from).memory[g.Path]
			switch {
			case owner == nil: // already reported
			case held == noAccess:
				l.fail(rt.grants[i], codeGrant, "%s cannot grant %s, which belongs to %s; grant it on a handoff to %[1]s first, or change its owner",
					quote(rt.from.Name), quote(g.Path), quote(owner.Name))
			case held < g.access():
				l.fail(rt.grants[i], codeGrantAccess, "%s may only read %s, so it cannot grant readwrite; grant read, or give %[1]s readwrite first",
					quote(rt.from.Name), quote(g.Path))
			}
		}
	}
}
