package agents

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/callengine/callengine/internal/template"
)

// requestNames take the caller's latest words when nothing else has the name.
var requestNames = []string{"request", "user_request", "customer_request", "query", "message", "utterance", "latest_user_utterance"}

type nameSet map[string]bool

// vocabulary is the names that a team gives to values.
type vocabulary struct {
	userdata nameSet            // declared, set or read anywhere
	fields   map[*Agent]nameSet // gathered or set
	mapped   map[*Agent]nameSet // filled by an `on_return.map`
	wanted   map[*Agent]nameSet // gathered, read or passed on
}

func (l *loader) vocabulary() vocabulary {
	v := vocabulary{nameSet{}, map[*Agent]nameSet{}, map[*Agent]nameSet{}, map[*Agent]nameSet{}}
	for key := range l.team.Userdata {
		v.userdata[key] = true
	}
	for _, a := range l.team.Agents {
		v.fields[a], v.mapped[a], v.wanted[a] = nameSet{}, nameSet{}, nameSet{}
		for _, f := range a.Gather {
			v.fields[a][f.Name], v.wanted[a][f.Name] = true, true
		}
	}
	for _, w := range l.index.writes {
		switch w.to.Root {
		case InUserdata:
			v.userdata[w.to.Key] = true
		case InFields:
			v.fields[w.owner][w.to.Key] = true
		}
	}
	for _, u := range l.index.uses {
		if u.ref.Root == template.RootUserdata {
			v.userdata[u.ref.Path[0]] = true
		}
		if u.agent != nil && (u.ref.Root == template.RootUserdata || u.ref.Root == template.RootFields) {
			v.wanted[u.agent][u.ref.Path[0]] = true
		}
	}
	for _, rt := range l.index.routes {
		for _, name := range rt.edge.Pass {
			v.wanted[rt.from][name] = true
		}
		for _, m := range rt.edge.OnReturn.Map {
			v.mapped[rt.from][m.To] = true
		}
	}
	return v
}

func (v vocabulary) hasField(a *Agent, name string) bool {
	return v.fields[a][name] || v.mapped[a][name]
}

// warnAboutTeam looks for what loads but cannot work as its author meant. It
// runs only on a team without errors.
func (l *loader) warnAboutTeam() {
	v := l.vocabulary()
	for _, rt := range l.index.routes {
		l.about(rt.from)
		l.warnAboutPass(rt, v)
		l.warnAboutMap(rt, v)
	}
	for _, u := range l.index.uses {
		l.about(u.agent)
		l.warnAboutUse(u, v)
	}
	for _, a := range l.team.Agents {
		l.about(a)
		l.warnAboutModels(a)
	}
	l.warnAboutMemoryWrites()
	l.warnAboutUnreachable()
}

// orMeant offers the nearest of some names ahead of another way out.
func (l *loader) orMeant(name, wayOut string, among ...nameSet) string {
	if l.outOfGuesses() {
		return wayOut
	}
	var known []string
	for _, names := range among {
		known = append(known, slices.Sorted(maps.Keys(names))...)
	}
	if guess := cmp.Or(l.nearest(name, known), sameStem(name, known)); guess != "" {
		return "did you mean " + quote(guess) + "? If not, " + wayOut
	}
	return wayOut
}

// sameStem finds a name that differs only in its last word, as policy_number does from policy_no.
func sameStem(name string, known []string) string {
	stem := name[:strings.LastIndexAny(name, "_-")+1]
	for _, other := range known {
		if stem != "" && other != name && strings.HasPrefix(other, stem) {
			return other
		}
	}
	return ""
}

func (l *loader) warnAboutPass(rt *route, v vocabulary) {
	from, to := rt.from, rt.edge.To
	warnIfUnused := func(name string, at *node) {
		if !v.wanted[to][name] && to.Remote == nil { // what a remote agent uses is not in the file
			l.warn(at, codePassUnused, "%s never uses %s, and sees it only as context; %s", quote(to.Name), quote(name),
				l.orMeant(name, "add it to that agent's `gather`, or stop sending it", v.fields[to]))
		}
	}
	inferred := nameSet{}
	for i, name := range rt.edge.Infer {
		inferred[name] = true
		warnIfUnused(name, rt.infer[i])
	}
	for i, name := range rt.edge.Pass {
		if v.hasField(from, name) || v.userdata[name] || inferred[name] || slices.Contains(requestNames, name) {
			warnIfUnused(name, rt.pass[i])
			continue
		}
		l.warn(rt.pass[i], codePassUnsupplied, "nothing supplies %s: it is not a field of %s or a known userdata key; %s", quote(name), quote(from.Name),
			l.orMeant(name, "gather it, or declare it under `userdata` if it comes with the call", v.fields[from], v.mapped[from], v.userdata, nameSet{"request": true}))
	}
}

func (l *loader) warnAboutMap(rt *route, v vocabulary) {
	from, to := rt.from, rt.edge.To
	for i, m := range rt.edge.OnReturn.Map {
		const wayOut = "add it to that agent's `gather` (`map` reads target's field: source's field)"
		if !v.hasField(to, m.From) {
			l.warn(rt.mappings[i].Key, codeUnknownField, "%s has no field %s to map from; %s", quote(to.Name), quote(m.From), l.orMeant(m.From, wayOut, v.fields[to]))
		}
		if !v.fields[from][m.To] {
			l.warn(rt.mappings[i].Value, codeUnknownField, "%s has no field %s to map to; %s", quote(from.Name), quote(m.To), l.orMeant(m.To, wayOut, v.fields[from]))
		}
	}
}

func (l *loader) warnAboutUse(u use, v vocabulary) {
	switch key := u.ref.Path[0]; u.ref.Root {
	case template.RootFields:
		if !v.hasField(u.agent, key) && !v.hasField(u.fieldsOf, key) {
			l.warn(u.at, codeUnknownField, "%s has no field %s, so it is always empty; %s", quote(u.agent.Name), quote(key),
				l.orMeant(key, "add it to that agent's `gather`", v.fields[u.agent]))
		}
	case template.RootMemory:
		if l.index.of(u.agent).memory[key] == noAccess && l.index.of(u.fieldsOf).memory[key] == noAccess {
			l.warn(u.at, codeMemoryAccess, "%s can never read %s; grant it on a handoff to that agent", quote(u.agent.Name), quote(u.ref.String()))
		}
	case template.RootArgs:
		l.warnAboutArgument(u, key)
	}
}

func (l *loader) warnAboutArgument(u use, key string) {
	if u.tool == nil {
		l.warn(u.at, codeUnknownArgument, "%s is always empty outside a tool; read userdata or fields instead", quote(u.ref.String()))
		return
	}
	properties, _ := u.tool.Parameters["properties"].(map[string]any)
	composed := slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"}, func(keyword string) bool {
		return u.tool.Parameters[keyword] != nil
	})
	if _, declared := properties[key]; !declared && !composed {
		l.warn(u.at, codeUnknownArgument, "the tool %s has no parameter %s; %s", quote(u.tool.Name), quote(key), suggestKey(l.report, key, properties))
	}
}

func (l *loader) warnAboutMemoryWrites() {
	for _, w := range l.index.writes {
		if w.to.Root == InMemory && l.index.of(w.owner).memory[w.to.Key] < writeAccess && l.index.of(w.by).memory[w.to.Key] < writeAccess {
			l.about(w.by)
			l.warn(w.at, codeMemoryAccess, "%s can never write %s; grant it readwrite on a handoff to that agent", quote(w.by.Name), quote(w.to.String()))
		}
	}
}

func (l *loader) warnAboutUnreachable() {
	targets := map[*Agent][]*Agent{}
	for _, rt := range l.index.routes {
		targets[rt.from] = append(targets[rt.from], rt.edge.To)
	}
	reached := map[*Agent]bool{}
	var visit func(*Agent)
	visit = func(a *Agent) {
		if !reached[a] {
			reached[a] = true
			for _, next := range targets[a] {
				visit(next)
			}
		}
	}
	visit(l.team.Entry)
	for _, a := range l.team.numbers {
		visit(a)
	}
	for _, a := range l.team.Agents {
		if !reached[a] {
			l.about(a)
			l.warn(l.index.of(a).at, codeUnreachableAgent, "no handoff leads from %s to %s, so only the API can put a call there; add a handoff to it, or remove it",
				quote(l.team.Entry.Name), quote(a.Name))
		}
	}
}
