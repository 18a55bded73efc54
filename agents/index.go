package agents

import (
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/yamlfile"
)

// index is what the readers note, with its place in the file, for the checks
// that need the whole team.
type index struct {
	agents map[*Agent]*notes
	routes []*route
	uses   []use
	writes []write
}

// notes are about one agent. Those of the nil agent are the team's.
type notes struct {
	at      *node
	ignored []string // codes of warnings
	tools   []offer
	digits  map[string]int    // the line of the edge that each key takes
	memory  map[string]access // the most that any visit could give it
}

// offer is a tool that an agent's model is given.
type offer struct {
	name   string
	origin string // such as `the handoff "Billing"`
	at     *node
}

// route is an edge, of an agent or of one of its operations. Each list of
// places matches the edge's own list.
type route struct {
	from                *Agent
	edge                *Edge
	at                  *node
	pass, infer, grants []*node
	mappings            []yamlfile.Pair
}

// use is a value that a template or an expression reads.
type use struct {
	site
	ref template.Ref
	at  *node
}

// write is a value that a `set` writes.
type write struct {
	by    *Agent // whose `set` it is
	owner *Agent // whose fields it writes: the target, on an edge
	to    Path
	at    *node
}

func (x *index) of(a *Agent) *notes {
	if x.agents == nil {
		x.agents = map[*Agent]*notes{}
	}
	if x.agents[a] == nil {
		x.agents[a] = &notes{digits: map[string]int{}, memory: map[string]access{}}
	}
	return x.agents[a]
}

func (x *index) offer(a *Agent, name, origin string, at *node) {
	x.of(a).tools = append(x.of(a).tools, offer{name, origin, at})
}

func (x *index) use(u use) {
	if len(u.ref.Path) > 0 {
		x.uses = append(x.uses, u)
	}
}
