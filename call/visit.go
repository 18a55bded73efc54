package call

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/template"
	"github.com/callengine/callengine/llm"
)

// ownNotePrefix starts the IDs of the notes that an agent makes during its visit.
const ownNotePrefix = "note_"

// visit is one agent's time with the caller. It outlives the agent's sessions,
// and holds all that another would need.
type visit struct {
	handoff.Holdings
	briefing
	view     handoff.View
	previous string         // the agent before
	waiting  []waiter       // those who expect the caller back, the latest last
	envelope map[string]any // what a remote agent is told of that
	opening  string         // says how the agent came by the call
	// staged is what the edge writes to userdata and memory. The visit reads it
	// at once, but it is written only if the handoff happens.
	staged []handoff.Write

	entered   bool // on_enter has run, and the briefing is final
	owed      bool // the agent should speak without waiting for the caller
	mustSpeak bool // and call no tool
}

// briefing is an agent with its templates filled.
type briefing struct {
	instructions  string
	greeting      string
	tools         []llm.Tool
	edges         map[string]*agents.Edge // by tool name
	messages      map[*agents.Edge]string
	guardsSecrets bool // what the caller says may turn out to be sensitive
}

// waiter is an agent that left by an edge with `return`.
type waiter struct {
	visit *visit
	edge  *agents.Edge
}

func newVisit(team *agents.Team, agent *agents.Agent) *visit {
	return &visit{Holdings: handoff.NewHoldings(team, agent)}
}

// waiterAt is the place of an agent among those waiting, or -1.
func (v *visit) waiterAt(agent *agents.Agent) int {
	for i, w := range slices.Backward(v.waiting) {
		if w.visit.Agent == agent {
			return i
		}
	}
	return -1
}

// unfinished reports whether coming back to the agent should resume this visit.
func (v *visit) unfinished() bool { return len(v.waiting) > 0 && len(v.Missing()) > 0 }

// remember adds a note to the view.
func (v *visit) remember(text string) llm.Item {
	entry := handoff.NoteEntry(ownNotePrefix+strconv.Itoa(len(v.view)), text)
	subject, _, _ := strings.Cut(text, "\n")
	entry.Note.Brief = subject + " [The rest is left out for lack of room.]"
	v.view = append(v.view, entry)
	return entry.Note.Item
}

// brief fills the agent's templates.
func (v *visit) brief(scope *template.Scope, sensitive []string) {
	agent := v.Agent
	parts := []string{agent.Instructions.Fill(scope), agent.Knowledge, v.Briefing(), v.opening}
	if agent.Language != "" {
		parts = append(parts, "Open in this language: "+agent.Language+".")
	}
	v.briefing = briefing{
		instructions:  strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"),
		edges:         map[string]*agents.Edge{},
		messages:      map[*agents.Edge]string{},
		guardsSecrets: takesSecrets(agent, sensitive),
	}
	if v.previous == "" {
		v.greeting = strings.TrimSpace(agent.Greeting.Fill(scope))
	}
	for _, tool := range agent.Tools {
		v.tools = append(v.tools, llm.Tool{Name: tool.Name, Description: tool.Description.Fill(scope), Parameters: tool.Parameters})
		for _, operation := range tool.Operations {
			v.fillMessage(operation.Handoff, scope)
		}
	}
	if len(agent.Gather) > 0 {
		v.tools = append(v.tools, handoff.SaveTool(agent))
	}
	for _, edge := range v.exits() {
		v.fillMessage(edge, scope)
		if edge.Tool != "" {
			v.edges[edge.Tool] = edge
			v.tools = append(v.tools, handoff.Tool(agent, edge, scope))
		}
	}
}

// exits are the agent's edges, and the way back to the one who is waiting.
func (v *visit) exits() []*agents.Edge {
	edges := v.Agent.Handoffs
	if len(v.waiting) == 0 {
		return edges
	}
	back := v.waiting[len(v.waiting)-1].visit.Agent
	wayBack := handoff.ReturnEdge(back)
	if slices.ContainsFunc(edges, func(edge *agents.Edge) bool { return edge.To == back || edge.Tool == wayBack.Tool }) ||
		slices.ContainsFunc(v.Agent.Tools, func(tool *agents.Tool) bool { return tool.Name == wayBack.Tool }) {
		return edges
	}
	return append(slices.Clone(edges), wayBack)
}

// fillMessage leaves out a message that reads what a tool has yet to find.
func (v *visit) fillMessage(edge *agents.Edge, scope *template.Scope) {
	if edge != nil && !edge.Message.IsZero() && !reads(edge.Message.Refs(), template.RootArgs, template.RootResult, template.RootStatus) {
		v.messages[edge] = edge.Message.Fill(scope)
	}
}

func (v *visit) filledFields() []string {
	return names(slices.DeleteFunc(slices.Sorted(maps.Keys(v.Fields)), func(name string) bool { return !v.Filled(name) }))
}

func reads(refs []template.Ref, roots ...string) bool {
	return slices.ContainsFunc(refs, func(ref template.Ref) bool { return slices.Contains(roots, ref.Root) })
}

// enter runs the agent's on_enter and then fills its templates. The list's
// handoff or hang-up, if it came to one, is given to then.
func (c *Call) enter(v *visit, then func(exit *request)) {
	l := &list{visit: v, operations: v.Agent.OnEnter, name: "on_enter"}
	c.startList(l, func() {
		c.reportList(l)
		v.brief(c.scope(v), c.values.sensitive)
		v.entered = true
		then(c.exitOf(l))
	})
}
