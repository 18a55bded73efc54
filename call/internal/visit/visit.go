// Package visit holds one agent's time with the caller, and the route that the
// call has taken.
package visit

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/mcptools"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// The IDs of notes start with these.
const (
	OwnNote     = "note_"    // made during the visit
	EarlierNote = "earlier_" // from the caller's earlier calls
)

// Visit outlives the agent's sessions, and holds all that another would need.
type Visit struct {
	handoff.Holdings
	Brief
	Debt     floor.Debt
	View     handoff.View
	Previous string         // the agent before
	First    bool           // no agent has spoken before it
	Rang     bool           // it opens a call that the engine placed
	Waiting  []Waiter       // those who expect the caller back, the latest last
	Envelope map[string]any // what a remote agent is told of the handoff
	Opening  string         // says how the agent came by the call
	// Staged is what the edge writes to userdata and memory. The visit reads it
	// at once, but it is written only if the handoff happens.
	Staged []handoff.Write
	// Entered says that on_enter has run, and the brief is final.
	Entered bool
	Running int // lists of operations

	room int // bytes of history that its model holds; 0 until its context has been full
}

// Brief is an agent with its templates filled.
type Brief struct {
	Instructions string
	Greeting     string
	Tools        []llm.Tool
	Lent         []*mcptools.Tool        // by MCP servers; they are among Tools
	Edges        map[string]*agents.Edge // by tool name
	Messages     map[*agents.Edge]string
	ToolMessages map[*agents.Tool]string // but for those that read the arguments
	TakesSecrets bool                    // what the caller says may turn out to be sensitive
}

// Waiter is an agent that left by an edge with `return`.
type Waiter struct {
	Visit *Visit
	Edge  *agents.Edge
}

// New makes a visit that knows nothing.
func New(team *agents.Team, agent *agents.Agent) *Visit {
	return &Visit{Holdings: handoff.NewHoldings(team, agent)}
}

// WaiterAt is the place of an agent among those waiting, or -1.
func (v *Visit) WaiterAt(agent *agents.Agent) int {
	for i, w := range slices.Backward(v.Waiting) {
		if w.Visit.Agent == agent {
			return i
		}
	}
	return -1
}

// Unfinished reports whether coming back to the agent should resume this visit.
func (v *Visit) Unfinished() bool { return len(v.Waiting) > 0 && len(v.Missing()) > 0 }

// Remember adds a note to the view.
func (v *Visit) Remember(text string) *handoff.Note {
	entry := handoff.NoteEntry(OwnNote+strconv.Itoa(len(v.View)), text)
	subject, _, _ := strings.Cut(text, "\n")
	entry.Note.Brief = subject + " [The rest is left out for lack of room.]"
	v.View = append(v.View, entry)
	return entry.Note
}

// History is the view, as far as it fits a model's limit and what its context has been found to hold.
func (v *Visit) History(limit int) handoff.View {
	if v.room > 0 && (limit <= 0 || v.room < limit) {
		limit = v.room
	}
	return v.View.Fit(limit)
}

// Shrink follows a context that was full. It reports whether the history will be any shorter.
func (v *Visit) Shrink(limit int) bool {
	size := func() (bytes int) {
		for _, item := range v.History(limit).Items(llm.Traits{}) {
			bytes += len(item.Text)
		}
		return bytes
	}
	before, first := size(), v.room == 0
	v.room = max(before/2, 1)
	// The first time, the text alone may fit where the sound and whole results did not.
	return size() < before || first
}

// Lend adds those of its servers' tools that the visit lacks, and reports whether
// there were any. One whose server has gone stays, since a session may yet call it.
func (v *Visit) Lend(tools []*mcptools.Tool) (gained bool) {
	for _, tool := range tools {
		if v.LentTool(tool.Name) == nil {
			v.Lent, gained = append(v.Lent, tool), true
			v.Tools = append(slices.Clip(v.Tools), llm.Tool{Name: tool.Name, Description: tool.Description.Source(), Parameters: tool.Parameters})
		}
	}
	return gained
}

// LentTool finds one of a server's, or returns nil.
func (v *Visit) LentTool(name string) *mcptools.Tool {
	if at := slices.IndexFunc(v.Lent, func(tool *mcptools.Tool) bool { return tool.Name == name }); at >= 0 {
		return v.Lent[at]
	}
	return nil
}

// Tool finds one of the agent's own or a server's, or returns nil.
func (v *Visit) Tool(name string) *agents.Tool {
	if at := slices.IndexFunc(v.Agent.Tools, func(tool *agents.Tool) bool { return tool.Name == name }); at >= 0 {
		return v.Agent.Tools[at]
	}
	if lent := v.LentTool(name); lent != nil {
		return lent.Tool
	}
	return nil
}

// EarlierCalls is what the agent was told of the caller's earlier calls.
func (v *Visit) EarlierCalls() handoff.View {
	return slices.DeleteFunc(slices.Clone(v.View), func(e handoff.Entry) bool { return e.Note == nil || !strings.HasPrefix(e.Note.ID, EarlierNote) })
}

// NewMessage makes one of the agent's, or of the caller's to the agent.
func (v *Visit) NewMessage(role llm.Role) *handoff.Message {
	return &handoff.Message{Role: role, Agent: v.Agent.Name, Private: v.Agent.Private}
}

const rangNote = "You have placed this call, so the other side does not know yet who you are or why you are ringing. Whatever they say on picking up, tell them that first."

// Fill fills the agent's templates.
func (v *Visit) Fill(scope *template.Scope) {
	agent := v.Agent
	parts := []string{agent.Instructions.Fill(scope), agent.Knowledge, v.Briefing(), v.Opening}
	if v.Rang {
		parts = append(parts, rangNote)
	}
	if agent.Language != "" {
		parts = append(parts, "Open in this language: "+agent.Language+".")
	}
	v.Brief = Brief{
		Instructions: strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"),
		Edges:        map[string]*agents.Edge{},
		Messages:     map[*agents.Edge]string{},
		ToolMessages: map[*agents.Tool]string{},
	}
	if v.First {
		v.Greeting = strings.TrimSpace(agent.Greeting.Fill(scope))
	}
	for _, tool := range agent.Tools {
		v.Tools = append(v.Tools, llm.Tool{Name: tool.Name, Description: tool.Description.Fill(scope), Parameters: tool.Parameters})
		if !Reads(tool.Message.Refs(), template.RootArgs) {
			v.ToolMessages[tool] = tool.Message.Fill(scope)
		}
		for _, operation := range tool.Operations {
			v.fillMessage(operation.Handoff, scope)
		}
	}
	if len(agent.Gather) > 0 {
		v.Tools = append(v.Tools, handoff.SaveTool(agent))
	}
	for _, edge := range v.exits() {
		v.fillMessage(edge, scope)
		if edge.Tool != "" {
			v.Edges[edge.Tool] = edge
			v.Tools = append(v.Tools, handoff.Tool(agent, edge, scope))
		}
	}
}

// exits are the agent's edges, and the way back to the one who is waiting.
func (v *Visit) exits() []*agents.Edge {
	edges := v.Agent.Handoffs
	if len(v.Waiting) == 0 {
		return edges
	}
	back := v.Waiting[len(v.Waiting)-1].Visit.Agent
	wayBack := handoff.ReturnEdge(back)
	if slices.ContainsFunc(edges, func(edge *agents.Edge) bool { return edge.To == back || edge.Tool == wayBack.Tool }) ||
		slices.ContainsFunc(v.Agent.Tools, func(tool *agents.Tool) bool { return tool.Name == wayBack.Tool }) {
		return edges
	}
	return append(slices.Clone(edges), wayBack)
}

// fillMessage leaves out a message that reads what a tool has yet to find.
func (v *Visit) fillMessage(edge *agents.Edge, scope *template.Scope) {
	if edge != nil && !edge.Message.IsZero() && !Reads(edge.Message.Refs(), template.RootArgs, template.RootResult, template.RootStatus) {
		v.Messages[edge] = edge.Message.Fill(scope)
	}
}

// FilledFields lists them in order.
func (v *Visit) FilledFields() []string {
	return slices.DeleteFunc(append([]string{}, slices.Sorted(maps.Keys(v.Fields))...), func(name string) bool { return !v.Filled(name) })
}

// Remote is what the agent's session is told if another service speaks for it, or nil.
func (v *Visit) Remote(sessionID string) *llm.Remote {
	remote := v.Agent.Remote
	if remote == nil {
		return nil
	}
	told := &llm.Remote{URL: remote.URL, TokenEnv: remote.TokenEnv, ContextID: sessionID, Metadata: v.Envelope}
	for _, edge := range v.exits() {
		if at := v.WaiterAt(edge.To); at >= 0 && at == len(v.Waiting)-1 {
			told.ReturnTool = cmp.Or(told.ReturnTool, edge.Tool)
		}
	}
	return told
}

// Reads reports whether a template reads any of the roots.
func Reads(refs []template.Ref, roots ...string) bool {
	return slices.ContainsFunc(refs, func(ref template.Ref) bool { return slices.Contains(roots, ref.Root) })
}
