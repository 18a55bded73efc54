package switcher

import (
	"crypto/rand"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

// The ways in which a handoff is asked for.
const (
	ViaEdge      = "handoffs"
	ViaOperation = "operation"
	ViaAPI       = "api"
	ViaTransfer  = "transfer"
	viaReturn    = "return"
)

// Why a handoff did not happen.
const (
	failedTimeout     = "timeout"
	failedModel       = "model_error"
	failedInterrupted = "interrupted"
	failedLimit       = "limit"
	failedCondition   = "condition"
	failedBusy        = "busy"
	failedHangup      = "hangup"
)

// Request asks that the active agent give up the call. Each ends in exactly one
// of agent.handoff, agent.handoff_failed, call.transfer and hanging up.
type Request struct {
	Edge     *agents.Edge // nil to transfer or hang up
	Transfer *agents.Transfer
	Call     *session.ToolCall // nil if no model asked
	List     *ops.List         // for an operation

	id        string
	order     int
	via       string
	by        string // the operator who asked
	arguments handoff.Arguments
	key       byte // that the caller pressed, for a `digit` edge
	summary   string
	author    handoff.Author
	said      *handoff.Message // the edge's message, if it was played
}

func (p *Parts) newRequest(edge *agents.Edge, via string) *Request {
	return &Request{id: strings.ToLower(rand.Text()[:12]), order: p.Seats.NextOrder(), Edge: edge, via: via}
}

// exitOf is the request that a finished list came to, or nil.
func (p *Parts) exitOf(l *ops.List) *Request {
	if l.Exit == nil {
		return nil
	}
	r := p.newRequest(l.Exit.Handoff, ViaOperation)
	if r.List, r.Transfer, r.Call = l, l.Exit.Transfer, l.Call; l.Call != nil {
		r.order = l.Call.Order
	}
	return r
}

// autoEdge returns a request for the first auto edge that has turned true.
func (p *Parts) autoEdge(v *visit.Visit) *Request {
	p.Values.Written = false
	for _, edge := range v.Agent.Handoffs {
		if !edge.Auto {
			continue
		}
		held, tried := p.Route.Autos[edge]
		holds, err := edge.When.Holds(p.Values.Scope(v))
		p.Route.Autos[edge] = holds
		if holds && !held {
			return p.newRequest(edge, ViaEdge)
		}
		if !holds && (held || !tried) {
			p.traceCondition(p.newRequest(edge, ViaEdge), v, false, err)
		}
	}
	return nil
}

// Scope is what a request's templates and conditions can read now.
func (p *Parts) Scope(r *Request) *template.Scope {
	if r.List != nil {
		return p.Runner.Scope(r.List)
	}
	return p.Values.Scope(p.Seats.Active.Visit)
}

// result is that of the tool which the request ended, or nil.
func (r *Request) result() any {
	if r.List == nil {
		return nil
	}
	return r.List.Result
}

// sayMessage plays an edge's message, unless the agent or the caller has the word.
func (p *Parts) sayMessage(r *Request) {
	s, edge := p.Seats.Active, r.Edge
	var reply *session.Reply // that brought the handoff about
	if r.Call != nil {
		reply = r.Call.Reply
	} else if latest := s.Replies.Latest; edge.Auto && r.key == 0 && latest != nil && latest.Called {
		reply = latest
	}
	if r.said != nil {
		return
	}
	text, filled := s.Visit.Messages[edge]
	if !filled {
		text = edge.Message.Fill(p.Scope(r))
	}
	r.said = p.Voice.Say(reply, text, edge.MessageAudio)
}

// mentionMessage tells a session that stays what was said in its name.
func (p *Parts) mentionMessage(r *Request) {
	if m := r.said; m != nil && !m.Unheard && m.Text != "" {
		p.Seats.Active.Tell(llm.Item{ID: "said_" + r.id, Role: llm.Note, Text: "The caller has already heard you say:\n" + quote.Block(m.Text)})
	}
}

// sayToolMessage plays a tool's message, unless the agent has said something since the call.
func (p *Parts) sayToolMessage(call *session.ToolCall) {
	seat := p.Seats.Active
	if call == nil || call.Reply != seat.Replies.Latest || call.Reply.Answered() {
		return
	}
	tool := seat.Visit.Tool(call.Name)
	if tool == nil {
		return
	}
	text, filled := seat.Visit.ToolMessages[tool]
	if !filled {
		args, err := tool.Check(call.Arguments)
		if !call.Finished() || err != nil {
			return
		}
		scope := p.Values.Scope(seat.Visit)
		scope.Args = args
		text = tool.Message.Fill(scope)
	}
	p.Voice.Say(call.Reply, text, tool.MessageAudio)
}
