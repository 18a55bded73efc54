package call

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/switcher"
)

const (
	typedTurnLimit = 16 << 10 // bytes

	defaultRecentTurns = 2
	maxRecentTurns     = 10
)

var errOperator = errors.New("an operator has moved the call")

// ID is the call's session_id.
func (c *Call) ID() string { return c.id }

// Done is closed once call.ended has been written.
func (c *Call) Done() <-chan struct{} { return c.loop.Done() }

// HangUp ends the call with the reason "api". It does not wait for that.
func (c *Call) HangUp() { c.By("").HangUp() }

// Operator steers a call in someone's name.
type Operator struct {
	call *Call
	name string
}

// By returns an operator, whose name the events that it causes have as `by`.
func (c *Call) By(name string) Operator { return Operator{c, name} }

// HangUp is [Call.HangUp].
func (o Operator) HangUp() { o.hangUp(endAPI) }

// HangUpAsCaller ends the call with the reason "caller_hangup", for a caller whose line cannot say so.
func (o Operator) HangUpAsCaller() { o.hangUp(endCallerHangup) }

func (o Operator) hangUp(reason string) {
	c := o.call
	c.loop.Post(nil, func() {
		if !c.life.ended() {
			c.life.endedBy = o.name
		}
		c.end(reason)
	})
}

// Abandon drops a call that is no longer this node's. It does not block, and from
// then on the call plays nothing and runs nothing.
func (c *Call) Abandon() {
	c.abandoned.Store(true)
	c.loop.StopWork()
}

func (c *Call) hangUp(reason string) { c.loop.Post(nil, func() { c.end(reason) }) }

// Say adds a typed turn of the caller's, which interrupts the agent as speech does.
func (c *Call) Say(text string) error { return c.By("").Say(text) }

// Say is [Call.Say].
func (o Operator) Say(text string) error {
	c := o.call
	switch text = strings.TrimSpace(text); {
	case text == "":
		return fmt.Errorf("%w: the text is blank", ErrInvalid)
	case len(text) > typedTurnLimit:
		return fmt.Errorf("%w: a typed turn may have %d KiB", ErrTooLarge, typedTurnLimit>>10)
	}
	return c.do(func() error {
		switch {
		case c.life.leaving != "":
			return ErrEnded
		case c.transfer.Bridged():
			return fmt.Errorf("%w: the caller is with a person", ErrBusy)
		case len(c.seats.Typed) == session.TypedLimit:
			return fmt.Errorf("%w: %d typed turns are waiting for an agent", ErrBusy, session.TypedLimit)
		}
		c.seats.Typed = append(c.seats.Typed, session.TypedTurn{Text: text, By: o.name})
		c.seats.CallerSpoke()
		return nil
	})
}

// Rejoin gives the call a new line in place of one that has stopped working.
// After an error the line is still the caller's to close.
func (c *Call) Rejoin(leg Leg) error {
	return c.do(func() error {
		if c.life.leaving != "" {
			return ErrEnded
		}
		if leg.Format() != c.line.Format {
			return fmt.Errorf("%w: the call is in %v, and the new line in %v", ErrInvalid, c.line.Format, leg.Format())
		}
		c.line.Attach(leg, c.loop.Now)
		c.signals = leg.Signals()
		return nil
	})
}

// HandoffRequest is an operator's handoff. It needs no edge in the team.
type HandoffRequest struct {
	Name        string // of the target agent
	Context     string // a policy; transcript if empty
	RecentTurns *int   // nil for the policy's default
	Summary     string // a note for the target; required under the policy summary
}

// Handoff starts a handoff. An event says how it ended.
func (c *Call) Handoff(r HandoffRequest) error { return c.By("").Handoff(r) }

// Handoff is [Call.Handoff].
func (o Operator) Handoff(r HandoffRequest) error {
	c := o.call
	edge, err := r.edge(c.team)
	if err != nil {
		return err
	}
	proved, err := c.prove(edge)
	if err != nil {
		return err
	}
	return c.do(func() error {
		switch phase := c.switcher.Phase(); {
		case c.life.leaving != "":
			return ErrEnded
		case c.arbiter.Pending() || phase == switcher.Anticipating || phase == switcher.HandingOver || c.transfer != nil || !proved():
			return fmt.Errorf("%w: another handoff or a transfer is under way", ErrBusy)
		case edge.To == c.seats.Active.Visit.Agent:
			return fmt.Errorf("%w: %s has the call already", ErrInvalid, edge.To.Name)
		}
		if refusal := c.arbiter.SubmitOrder(edge, r.Summary, o.name); refusal != "" {
			return fmt.Errorf("%w: %s", ErrLimit, refusal)
		}
		c.keypad.EndCollection(c.loop.Now, errOperator)
		return nil
	})
}

func (r HandoffRequest) edge(team *agents.Team) (*agents.Edge, error) {
	to, err := findAgent(team, r.Name)
	if err != nil {
		return nil, err
	}
	edge := &agents.Edge{Name: to.Name, To: to, Context: agents.Policy(strings.ToLower(strings.TrimSpace(r.Context)))}
	switch edge.Context {
	case "", agents.Transcript:
		edge.Context = agents.Transcript
		if r.RecentTurns != nil {
			return nil, fmt.Errorf("%w: recent_turns goes with the context summary or none, since a transcript has every turn", ErrInvalid)
		}
	case agents.Summary:
		edge.RecentTurns = defaultRecentTurns
		if strings.TrimSpace(r.Summary) == "" {
			return nil, fmt.Errorf("%w: the context summary needs a summary, since no model writes one here", ErrInvalid)
		}
	case agents.None:
	default:
		return nil, fmt.Errorf("%w: the context %.40q is not transcript, summary or none", ErrInvalid, r.Context)
	}
	if r.RecentTurns != nil {
		if edge.RecentTurns = *r.RecentTurns; edge.RecentTurns < 1 || edge.RecentTurns > maxRecentTurns {
			return nil, fmt.Errorf("%w: recent_turns must be from 1 to %d", ErrInvalid, maxRecentTurns)
		}
	}
	return edge, nil
}

// PatchUserdata applies a JSON merge patch (RFC 7386), whole or not at all. After
// an error, that of ctx included, nothing has changed and nothing will.
func (c *Call) PatchUserdata(ctx context.Context, patch map[string]any) error {
	return c.By("").PatchUserdata(ctx, patch)
}

// PatchUserdata is [Call.PatchUserdata].
func (o Operator) PatchUserdata(ctx context.Context, patch map[string]any) error {
	c := o.call
	patch, err := cleanUserdata(patch)
	if err != nil {
		return err
	}
	// An object is merged into what the store has, which another program may have changed.
	return c.doAfter(ctx, c.values.Refresh, func() error { return c.values.Patch(patch, o.name) })
}

// do runs a function on the goroutine of a call that has not ended.
func (c *Call) do(run func() error) error {
	return c.doAfter(context.Background(), func(then func()) { then() }, run)
}

// doAfter is do with a step before it. If ctx ends first, the function is never run.
func (c *Call) doAfter(ctx context.Context, before func(then func()), run func() error) error {
	result := make(chan error, 1)
	var settled atomic.Bool // by the call, which runs the function, or by ctx
	c.loop.Post(ctx.Done(), func() {
		before(func() {
			switch {
			case ctx.Err() != nil || settled.Swap(true):
			case c.life.ended():
				result <- ErrEnded
			default:
				result <- run()
			}
		})
	})
	for cancelled := ctx.Done(); ; cancelled = nil {
		select {
		case err := <-result:
			return err
		case <-cancelled:
			if !settled.Swap(true) {
				return ctx.Err()
			}
		case <-c.Done():
			if len(result) > 0 {
				return <-result
			}
			return ErrEnded
		}
	}
}
