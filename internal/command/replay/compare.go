package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// The kinds of difference.
const (
	kindRoute = "route"
	kindTool  = "tool"
	kindField = "field"
)

// Difference is the first place at which a call goes another way.
type Difference struct {
	Turn     int    `json:"turn"` // 0 is the start of the call
	Caller   string `json:"caller"`
	Kind     string `json:"kind"`
	Was      string `json:"was"`
	Now      string `json:"now"`
	Rerouted bool   `json:"rerouted"` // the turn's route differs, whatever differed first
	// What the agents said in the turn.
	SaidThen []string `json:"said_then"`
	SaidNow  []string `json:"said_now"`
}

// act is a thing that is compared.
type act struct {
	kind, what string
	value      any // nil if there is none, or the record has none
	tool       *event.ToolCalled
}

func (a act) String() string {
	if members, isObject := a.value.(map[string]any); a.value == nil || isObject && len(members) == 0 {
		return a.what
	}
	return a.what + ": " + template.Format(a.value)
}

// comparison follows one call, turn by turn.
type comparison struct {
	*bench
	gaps                  []string
	fieldsThen, fieldsNow map[string]any
	hadHeaders            bool
}

func newComparison(b *bench) *comparison {
	return &comparison{bench: b, fieldsThen: map[string]any{}, fieldsNow: map[string]any{}}
}

func (c *comparison) note(gap string) {
	if gap != "" && !slices.Contains(c.gaps, gap) {
		c.gaps = append(c.gaps, gap)
	}
}

// turn is nil if the turn went as it had. Tools and fields may come in any order within it.
func (c *comparison) turn(index int, stored teamtest.StoredTurn, replayed []event.Payload) *Difference {
	for _, p := range stored.Events {
		if c.note(c.gap(p)); c.lacksHeaders(p) {
			c.note("the team reads system_vars.headers, which are not stored")
		}
	}
	for _, p := range slices.Concat(stored.Events, replayed) {
		c.note(c.mcpGap(p))
	}
	then, now := c.acts(stored.Events, c.fieldsThen), c.acts(replayed, c.fieldsNow)
	var missing []act
	for _, was := range then {
		at := slices.IndexFunc(now, func(a act) bool { return a.what == was.what && alike(was.value, a.value) })
		if at < 0 {
			missing = append(missing, was)
			continue
		}
		if was.tool != nil && len(missing) == 0 {
			c.note(c.resultGap(was.tool, now[at].tool))
		}
		now = slices.Delete(now, at, at+1)
	}
	all := slices.Concat(missing, now)
	if len(all) == 0 {
		return nil
	}
	if index == 0 && spokeFirst(stored) {
		c.note("what was said on picking up is not replayed")
	}
	kind := all[0].kind
	first := func(acts []act) string {
		if at := slices.IndexFunc(acts, func(a act) bool { return a.kind == kind }); at >= 0 {
			return acts[at].String()
		} else if len(acts) > 0 {
			return acts[0].String()
		}
		return map[string]string{kindRoute: "the call stays where it is", kindTool: "no such call", kindField: "it is not set"}[kind]
	}
	return &Difference{
		Turn: index, Caller: inputOf(stored), Kind: kind, Was: first(missing), Now: first(now),
		Rerouted: slices.ContainsFunc(all, func(a act) bool { return a.kind == kindRoute }),
		SaidThen: agentsWords(stored.Events), SaidNow: agentsWords(replayed),
	}
}

func inputOf(turn teamtest.StoredTurn) string {
	if turn.Input == "type" || turn.Input == "" {
		return turn.Words
	}
	return "(" + turn.Input + ": " + turn.Words + ")"
}

func agentsWords(events []event.Payload) []string {
	lines := []string{}
	for _, p := range events {
		if m, ok := p.(*event.Message); ok && m.Role == llm.Agent {
			lines = append(lines, m.Agent+": "+cmp.Or(m.Text, "(no text)"))
		}
	}
	return lines
}

// acts keeps the fields up to date, since saving a value again changes nothing.
func (c *comparison) acts(events []event.Payload, fields map[string]any) (acts []act) {
	for _, p := range events {
		switch p := p.(type) {
		case *event.AgentHandoff:
			if acts = append(acts, act{kind: kindRoute, what: "the call goes to " + p.ToName}); c.remote[p.ToName] {
				return acts
			}
		case *event.CallTransfer:
			acts = append(acts, act{kind: kindRoute, what: "the call is transferred to " + p.To})
		case *event.CallEnded:
			if p.Reason == "agent_hangup" {
				acts = append(acts, act{kind: kindRoute, what: "the agent hangs up"})
			}
		case *event.ToolCalled:
			if a := (act{kind: kindTool, what: p.Agent + " calls " + p.Name, tool: p}); p.Name != agents.SaveFieldsTool {
				if p.Arguments != nil {
					a.value = map[string]any(p.Arguments)
				}
				acts = append(acts, a)
			}
		case *event.FieldsUpdated:
			for _, name := range slices.Sorted(maps.Keys(p.Fields)) {
				what, value := p.Agent+" has "+name, p.Fields[name]
				if old, set := fields[what]; !set || plain(old) != plain(value) {
					fields[what], acts = value, append(acts, act{kind: kindField, what: what, value: value})
				}
			}
		}
	}
	return acts
}

// alike takes a value that the record withholds for any.
func alike(stored, replayed any) bool {
	then, isObject := stored.(map[string]any)
	now, _ := replayed.(map[string]any)
	if !isObject {
		return stored == nil || teamtest.Withheld(stored) || plain(stored) == plain(replayed)
	}
	for key, value := range then {
		if _, given := now[key]; !given || !alike(value, now[key]) {
			return false
		}
	}
	return len(then) == len(now)
}

// plain leaves out what differs from one writing of a value to the next: letter
// case, spaces and a closing full stop.
func plain(value any) string {
	return strings.TrimRight(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, template.Format(value)), ".")
}
