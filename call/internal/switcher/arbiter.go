package switcher

import (
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
)

// Arbiter holds the requests to leave the active agent, and lets one go ahead.
type Arbiter struct {
	*Parts
	switcher *Switcher

	entry       *ops.List                      // the first agent's on_enter, until it has ended
	anticipated map[*session.ToolCall]*Request // of handoff tools whose arguments are being written
	queue       []*Request
	ended       bool

	// A decision waits for a read of userdata.
	readingSince time.Time
	read         bool
}

// NewArbiter makes a call's.
func NewArbiter(s *Switcher) *Arbiter {
	return &Arbiter{Parts: s.Parts, switcher: s, anticipated: map[*session.ToolCall]*Request{}}
}

// Pending reports whether a request waits for a decision.
func (a *Arbiter) Pending() bool { return len(a.queue) > 0 }

// EnterFirst runs the on_enter of the call's first agent. Its session opens
// meanwhile, as for any agent that has the line and no session.
func (a *Arbiter) EnterFirst() {
	v := a.Seats.Active.Visit
	a.Values.Brief(v)
	a.entry = a.Runner.Enter(v)
}

// TakeCalls takes up a seat's tool calls as far as it can. Those of a seat that
// does not have the line yet are held.
func (a *Arbiter) TakeCalls(s *session.Seat) {
	if s.Guessing() {
		return
	}
	for _, l := range a.Runner.Running {
		a.sayToolMessage(l.Call) // which may not have been ready before
	}
	for i := 0; i < len(s.Replies.Calls); {
		call, active := s.Replies.Calls[i], s == a.Seats.Active
		r := call.Reply
		if active && !r.Void {
			var silence *time.Duration
			if r.Spoke { // and so is about to be heard
				silence = new(a.Line.Silence())
			}
			a.Report.Announce(silence)
			a.anticipate(call)
			a.sayToolMessage(call)
		}
		runnable := active && !r.Void && call.Finished()
		if !runnable && (!r.Done || !active && !r.Void) || runnable && a.Seats.Doubted(call) {
			i++
			continue
		}
		s.Replies.Calls = slices.Delete(s.Replies.Calls, i, i+1)
		switch request := a.anticipated[call]; {
		case !runnable:
			a.dropAnticipated(call)
			call.Refuse()
		case request != nil:
			delete(a.anticipated, call)
			request.arguments = handoff.ParseArguments(call.Arguments)
			a.Report.Guard(request.arguments)
			a.submit(request)
		default:
			a.Runner.Run(call)
			a.TakeExits()
		}
	}
}

// TakeExits makes requests of the lists that have ended in one.
func (a *Arbiter) TakeExits() {
	if l := a.entry; l != nil && l.Done {
		a.entry, a.Values.Written = nil, true
		l.Visit.Debt.OweIf(l.Visit.Greeting != "" || l.Visit.Rang)
		a.SubmitExit(l)
	}
	for _, l := range a.Runner.TakeExits() {
		a.SubmitExit(l)
	}
}

// SubmitExit makes a request of a list that has ended, if it ended in one.
func (a *Arbiter) SubmitExit(l *ops.List) {
	if exit := a.exitOf(l); exit != nil {
		a.submit(exit)
	}
}

// SubmitThen asks for the handoff that follows a transfer.
func (a *Arbiter) SubmitThen(transfer *Request) {
	r := a.newRequest(transfer.Transfer.Then, ViaTransfer)
	r.List = transfer.List
	a.submit(r)
}

// SubmitKey takes the edge that has a digit, and reports whether there was one to take.
func (a *Arbiter) SubmitKey(key byte) bool {
	edges := a.Seats.Active.Visit.Agent.Handoffs
	at := slices.IndexFunc(edges, func(edge *agents.Edge) bool { return edge.Digit == key })
	if at < 0 || a.Pending() || a.switcher.Phase() == HandingOver {
		return false
	}
	a.Report.Emit(event.DTMF{Digits: string(key)})
	a.Seats.Active.Cancel()
	r := a.newRequest(edges[at], ViaEdge)
	r.key = key
	a.Seats.TurnsEnded++
	a.submit(r)
	return true
}

// SubmitOrder asks for an operator's handoff, or says why the call may have no more.
func (a *Arbiter) SubmitOrder(edge *agents.Edge, summary, by string) (refusal string) {
	r := a.newRequest(edge, ViaAPI)
	r.by = by
	if refusal = a.Route.Refusal(a.Team.Limits); refusal != "" {
		a.fail(r, failedLimit, phaseRequest, refusal)
		return refusal
	}
	r.summary, r.author = summary, handoff.ByOperator
	a.submit(r)
	return ""
}

// MakeWay reports whether the agent can be left at once, with no tool or request
// under way. If so it drops any new session that was being opened for it.
func (a *Arbiter) MakeWay() bool {
	if phase := a.switcher.Phase(); phase == Anticipating || phase == HandingOver || a.Pending() || len(a.Runner.Running)+len(a.Seats.Active.Replies.Calls) > 0 {
		return false
	}
	a.switcher.drop()
	return true
}

// submit queues a request. From here on the agent starts no new reply.
func (a *Arbiter) submit(r *Request) {
	if a.ended {
		a.reportFailure(r, failedHangup, phaseRequest, "the call had ended")
		return
	}
	if phase := a.switcher.Phase(); phase == Renewing || phase == Reseating {
		a.switcher.drop() // it is started again if the agent stays
	}
	a.queue = append(a.queue, r)
	a.Seats.Mute()
}

// anticipate starts on a handoff as soon as its tool is named, so that the time
// in which the model writes the arguments is not lost.
func (a *Arbiter) anticipate(call *session.ToolCall) {
	edge := call.Seat.Visit.Edges[call.Name]
	if edge == nil || a.anticipated[call] != nil {
		return
	}
	r := a.newRequest(edge, ViaEdge)
	r.Call, r.order, a.anticipated[call] = call, call.Order, r
	if allowed, _ := edge.When.Holds(a.Scope(r)); !allowed || a.unreadable(edge) {
		return
	}
	if a.switcher.Phase() == Renewing {
		a.switcher.drop() // that can wait
	}
	if a.switcher.Phase() == Idle && !a.Pending() && a.Route.Refusal(a.Team.Limits) == "" {
		a.sayMessage(r)
		a.switcher.anticipate(r)
	}
}

// dropAnticipated ends the request, if any, of a tool call that was never finished.
func (a *Arbiter) dropAnticipated(call *session.ToolCall) {
	r := a.anticipated[call]
	if r == nil {
		return
	}
	if delete(a.anticipated, call); a.switcher.serves(r) {
		a.switcher.drop()
	}
	reason := failedInterrupted
	switch {
	case a.ended:
		reason = failedHangup
	case !call.Seat.Working():
		reason = failedModel
	case call.Reply.Void:
		reason = failedBusy
	}
	a.reportFailure(r, reason, phaseRequest, "the tool call was not finished")
	a.mentionMessage(r)
}

// CallerLeft gives every request its outcome.
func (a *Arbiter) CallerLeft() {
	a.ended = true
	for _, call := range a.Seats.Active.Replies.Calls {
		a.dropAnticipated(call)
	}
	if a.switcher.Phase() == HandingOver {
		a.reportFailure(a.switcher.change.handover.Request, failedHangup, a.switcher.progress(), "the call ended")
	}
	a.switcher.change = nil // the seats see to its session
	for _, r := range a.takeQueue() {
		a.reportFailure(r, failedHangup, phaseRequest, "the call ended")
	}
}

// Dismiss is CallerLeft for a line that stays open, with nobody on it for an agent to talk to.
func (a *Arbiter) Dismiss() {
	a.CallerLeft()
	a.Seats.Next.Close()
	a.Seats.Next = nil
}

// takeQueue empties the queue, and returns it in the order of the calls.
func (a *Arbiter) takeQueue() []*Request {
	queue := a.queue
	a.queue, a.readingSince, a.read = nil, time.Time{}, false
	slices.SortFunc(queue, func(x, y *Request) int { return x.order - y.order })
	return queue
}
