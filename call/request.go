package call

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/template"
)

// The ways in which a handoff is asked for.
const (
	viaEdge      = "handoffs"
	viaOperation = "operation"
	viaAPI       = "api"
	viaReturn    = "return"
	viaTransfer  = "transfer"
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

// replyLull is how long a decision waits for the end of a reply that has made its
// call and gone quiet.
const replyLull = 500 * time.Millisecond

// request asks that the active agent give up the call. Each ends in exactly one
// of agent.handoff, agent.handoff_failed, call.transfer and hanging up.
type request struct {
	id       string
	order    int
	edge     *agents.Edge // nil to transfer or hang up
	transfer *agents.Transfer
	via      string

	call      *toolCall // nil if no model asked
	arguments handoff.Arguments
	key       byte  // that the caller pressed, for a `digit` edge
	list      *list // for an operation
	result    any   // of the tool that the operation ended

	summary string
	author  handoff.Author
	said    *handoff.Message // the edge's message, if it was played
}

func (c *Call) newRequest(edge *agents.Edge, via string) *request {
	return &request{id: strings.ToLower(rand.Text()[:12]), order: c.ledger.next(), edge: edge, via: via}
}

func (c *Call) requestScope(r *request) *template.Scope {
	if r.list != nil {
		return c.scopeOf(r.list)
	}
	return c.scope(c.seat.visit)
}

// anticipate starts on a handoff as soon as its tool is named, so that the time
// in which the model writes the arguments is not lost.
func (c *Call) anticipate(call *toolCall) {
	edge := call.seat.visit.edges[call.name]
	if edge == nil || call.request != nil {
		return
	}
	r := c.newRequest(edge, viaEdge)
	r.call, r.order, call.request = call, call.order, r
	allowed, _ := edge.When.Holds(c.requestScope(r))
	if allowed && c.change.reseats() && !c.change.decided {
		c.dropChange() // a renewal can wait
	}
	if allowed && c.change == nil && len(c.ledger.requests) == 0 && c.route.refusal(c.team.Limits) == "" {
		c.sayMessage(r)
		c.change = c.newHandoffChange(c.plan(r))
	}
}

// dropAnticipated ends a request whose tool call was never finished.
func (c *Call) dropAnticipated(r *request) {
	if c.change.serves(r) {
		c.dropChange()
	}
	reason := failedInterrupted
	switch {
	case c.life.ended():
		reason = failedHangup
	case !r.call.seat.working():
		reason = failedModel
	case r.call.reply.void:
		reason = failedBusy
	}
	c.reportFailure(r, reason, phaseRequest, "the tool call was not finished")
	c.mentionMessage(r)
}

// submit queues a request. From here on the agent starts no new reply.
func (c *Call) submit(r *request) {
	if c.life.ended() {
		c.reportFailure(r, failedHangup, phaseRequest, "the call had ended")
		return
	}
	if c.change.reseats() {
		c.dropChange() // it is started again if the agent stays
	}
	c.ledger.requests = append(c.ledger.requests, r)
	c.fileTurnsAndMute()
}

func (c *Call) fileTurnsAndMute() {
	c.file()
	c.seat.ear.mute(&c.line.tape, noticeLag)
}

// decide picks among the requests once the agent's reply and tools have ended.
func (c *Call) decide() {
	l := &c.ledger
	if len(l.requests) == 0 && !c.values.written || l.runsOn(c.seat.visit) || c.life.leaving != "" || c.transfer != nil || !c.seat.visit.entered ||
		c.change.handsOver() && c.change.decided {
		return
	}
	if !c.replyOver() {
		return
	}
	if len(l.requests) == 0 {
		auto := c.fireAutoEdge(c.seat.visit)
		if auto == nil {
			return
		}
		c.submit(auto)
	}
	if l.readingSince.IsZero() {
		l.readingSince = c.now
		c.refreshUserdata(func() { l.read = true })
	}
	if l.read && !c.awaitsWords() {
		c.choose(l.takeRequests())
	}
}

func (c *Call) replyOver() bool {
	t := &c.seat.turns
	r := t.current()
	if r == nil || r.void {
		return true
	}
	return r.called && len(t.calls) == 0 && !c.seat.playout.lacksSound() && c.now.Sub(t.progressAt) >= replyLull
}

func (c *Call) awaitsWords() bool {
	words := c.transcript.record.LatestWords()
	return words != nil && words.Awaited && c.now.Sub(c.ledger.readingSince) < c.team.Limits.TranscriptWait &&
		slices.ContainsFunc(c.ledger.requests, func(r *request) bool { return r.edge != nil && handoff.NeedsWords(r.edge) })
}

// fireAutoEdge returns a request for the first auto edge that has turned true.
func (c *Call) fireAutoEdge(v *visit) *request {
	c.values.written = false
	for _, edge := range v.Agent.Handoffs {
		if !edge.Auto {
			continue
		}
		held, tried := c.route.autos[edge]
		holds, err := edge.When.Holds(c.scope(v))
		c.route.autos[edge] = holds
		if holds && !held {
			return c.newRequest(edge, viaEdge)
		}
		if !holds && (held || !tried) {
			c.traceCondition(c.newRequest(edge, viaEdge), v, false, err)
		}
	}
	return nil
}

// choose lets the first valid request go ahead, and refuses the others.
func (c *Call) choose(requests []*request) {
	var winner *request
	for _, r := range requests {
		if winner != nil {
			c.refuse(r, failedBusy, "another handoff came first")
		} else if c.admit(r) {
			winner = r
		}
	}
	if c.change != nil && !c.change.serves(winner) {
		c.dropChange()
	}
	if winner == nil {
		c.carryOn()
		return
	}
	if r := c.seat.turns.current(); r != nil {
		r.void = true
		c.seat.playout.complete(false)
	}
	switch {
	case winner.edge != nil:
		c.beginHandoff(winner)
	case winner.transfer != nil:
		c.beginTransfer(winner)
	default:
		c.life.leaving = endAgentHangup
	}
}

func (c *Call) admit(r *request) bool {
	if r.edge == nil {
		return true
	}
	if r.edge.When != nil {
		holds, err := r.edge.When.Holds(c.requestScope(r))
		c.traceCondition(r, c.seat.visit, holds, err)
		if !holds {
			c.refuse(r, failedCondition, "it needs this to be true: "+r.edge.When.Source())
			return false
		}
	}
	if why := c.route.refusal(c.team.Limits); why != "" {
		c.refuse(r, failedLimit, why)
		return false
	}
	return true
}

func (c *Call) refuse(r *request, reason, why string) { c.fail(r, reason, phaseRequest, why) }

// fail ends a request, and tells the agent that made it.
func (c *Call) fail(r *request, reason, phase, why string) {
	c.reportFailure(r, reason, phase, why)
	c.tellOfFailure(r, reason, why)
}

func (c *Call) tellOfFailure(r *request, reason, why string) {
	v := c.seat.visit
	c.values.written = true // its auto edges were not tried meanwhile
	c.mentionMessage(r)
	attempt := "Hanging up"
	if r.edge != nil {
		attempt = "The handoff to " + r.edge.To.Name
	} else if r.transfer != nil {
		attempt = "The transfer"
	}
	if r.key != 0 {
		attempt += fmt.Sprintf(", for which the caller pressed %c,", r.key)
	}
	problem := fmt.Sprintf("%s did not happen: %s. You still have the caller.", attempt, why)
	switch {
	case r.call != nil:
		result := map[string]any{"error": problem}
		if r.result != nil {
			result["result"] = r.result
		}
		c.answer(r.call, result)
		// A model that can mend a condition may try. Otherwise the caller has waited long enough.
		v.mustSpeak = v.mustSpeak || reason != failedCondition
	case r.said != nil || r.key != 0 || r.transfer != nil || r.via == viaTransfer:
		c.inform(problem, nil)
		v.owed = true
	}
}

// carryOn gives the caller back to the active agent, with what they said meanwhile.
func (c *Call) carryOn() {
	s := c.seat
	if !s.working() {
		return
	}
	s.ear.unmute()
	s.visit.owed = s.visit.owed || s.turns.suppressed
	s.turns.suppressed = false
}
