// Package replay is `callengine replay`. It gives stored calls to a changed team, on
// that team's real models, and says where each call would now go another way.
//
// The calls run on the runner of `callengine test`, whose store, webhooks and people
// are all within the process. Only the models are reached.
package replay

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/command/teamtest"
)

var errSpent = errors.New("the limit on tokens was reached: raise --max-tokens")

// Options describe a replay.
type Options struct {
	Team     *agents.Team // which is changed, and of no other use afterwards
	Calls    []string     // by session_id
	Events   func(ctx context.Context, sessionID string) ([]call.Event, error)
	Tokens   int // after which it stops
	Parallel int // calls at once; policies are tried one at a time, since they are timed
	Progress func(done int)
}

// Spending is what a replay cost.
type Spending struct {
	Tokens    int  `json:"tokens"`
	Limit     int  `json:"token_limit"`
	Estimated bool `json:"tokens_estimated"` // in part, from the length of texts
	Stopped   bool `json:"stopped_at_limit"`
}

// bench is a team that is ready for stored calls.
type bench struct {
	Options
	team   *teamtest.Team
	models *live.Models
	remote map[string]bool    // by agents' names
	mcp    map[[2]string]bool // by the names of the agent and the tool
}

// onBench calls play for each of the calls, with a context that ends at the limit on tokens.
func onBench(outer context.Context, o Options, play func(ctx context.Context, b *bench, index int)) (Spending, error) {
	b := &bench{Options: o, remote: map[string]bool{}, mcp: map[[2]string]bool{}}
	for _, agent := range o.Team.Agents {
		b.remote[agent.Name], agent.Remote = agent.Remote != nil, nil // so that none can be reached
		for _, server := range agent.MCP {
			for _, tool := range server.Tools {
				b.mcp[[2]string{agent.Name, tool}] = true
			}
		}
	}
	b.team = teamtest.Adopt(o.Team)
	ctx, stop := context.WithCancelCause(outer)
	defer stop(nil)
	meter := &live.Meter{Limit: o.Tokens, OnFull: func() { stop(errSpent) }}
	var err error
	if b.models, err = live.Connect(o.Team, meter); err != nil {
		return Spending{}, err
	}
	defer b.models.Close()
	defer b.team.LendEnvironment()()

	var workers sync.WaitGroup
	var taken atomic.Int64
	var progress sync.Mutex
	done := 0
	for range max(o.Parallel, 1) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(o.Calls); i = int(taken.Add(1)) - 1 {
				play(ctx, b, i)
				progress.Lock()
				if done++; o.Progress != nil {
					o.Progress(done)
				}
				progress.Unlock()
			}
		})
	}
	workers.Wait()
	spent := Spending{Limit: o.Tokens, Stopped: errors.Is(context.Cause(ctx), errSpent)}
	spent.Tokens, spent.Estimated = meter.Used()
	return spent, outer.Err()
}

func (b *bench) retell(ctx context.Context, sessionID string) (*teamtest.Stored, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	events, err := b.Events(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	return b.team.Retell(events)
}

// reason prefers the cause of a context's end to what followed from it.
func reason(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err.Error()
}

// The outcomes of a call.
const (
	Same        = "same"
	Differs     = "differs"
	Unsure      = "unsure" // it differs, after something that the record lacks
	Partly      = "partly_replayed"
	NotReplayed = "not_replayed"
)

// Report is what came of a replay.
type Report struct {
	Team   string `json:"team"`
	Calls  []Call `json:"calls"`
	Totals Totals `json:"totals"`
	Spending
}

// Totals count the calls by outcome. Those rerouted are among those that differ.
type Totals struct {
	Calls       int `json:"calls"`
	Same        int `json:"same"`
	Differs     int `json:"differs"`
	Rerouted    int `json:"rerouted"`
	Unsure      int `json:"unsure"`
	Partly      int `json:"partly_replayed"`
	NotReplayed int `json:"not_replayed"`
}

// Call is what came of one.
type Call struct {
	SessionID  string      `json:"session_id"`
	Outcome    string      `json:"outcome"`
	Turns      int         `json:"turns"`
	Replayed   int         `json:"turns_replayed"`
	Difference *Difference `json:"difference"`
	Reason     string      `json:"reason,omitempty"` // that it was not replayed to its end
	Gaps       []string    `json:"gaps,omitempty"`   // what the record lacks of the turns that were
}

// Run replays the calls.
func Run(ctx context.Context, o Options) (*Report, error) {
	report := &Report{Team: o.Team.File, Calls: make([]Call, len(o.Calls))}
	var err error
	report.Spending, err = onBench(ctx, o, func(ctx context.Context, b *bench, i int) { report.Calls[i] = b.replay(ctx, o.Calls[i]) })
	if err != nil {
		return nil, err
	}
	t := &report.Totals
	counts := map[string]*int{Same: &t.Same, Differs: &t.Differs, Unsure: &t.Unsure, Partly: &t.Partly, NotReplayed: &t.NotReplayed}
	for _, c := range report.Calls {
		t.Calls++
		if *counts[c.Outcome]++; c.Outcome == Differs && c.Difference.Rerouted {
			t.Rerouted++
		}
	}
	return report, nil
}

func (b *bench) replay(ctx context.Context, sessionID string) Call {
	c := Call{SessionID: sessionID, Outcome: NotReplayed}
	stored, err := b.retell(ctx, sessionID)
	if err != nil {
		c.Reason = reason(ctx, err)
		return c
	}
	turns := stored.Turns
	if last := turns[len(turns)-1]; last.Input == "type" && !last.Answered { // the caller left before any reply
		turns = turns[:len(turns)-1]
	}
	playable, obstacle := b.reach(turns)
	if c.Turns, c.Reason = len(turns)-1, obstacle; playable <= 1 {
		if obstacle == "" {
			c.Reason = nothingSaid(turns[0])
		}
		return c
	}

	compared := newComparison(b)
	err = stored.Replay(ctx, b.models, playable, func(turn int, events []event.Payload) bool {
		c.Difference = compared.turn(turn, turns[turn], events)
		if failure := modelFailure(events); failure != "" && c.Difference != nil || ended(events, "model_error") {
			c.Difference, c.Reason = nil, "a model failed: "+failure
			return false
		}
		c.Replayed = turn
		return c.Difference == nil
	})
	if c.Gaps = compared.gaps; err != nil {
		c.Reason = reason(ctx, err)
	}
	switch {
	case c.Difference != nil && len(c.Gaps) > 0:
		c.Outcome, c.Reason = Unsure, ""
	case c.Difference != nil:
		c.Outcome, c.Reason = Differs, ""
	case c.Reason == "":
		c.Outcome = Same
	case c.Replayed > 0:
		c.Outcome = Partly
	}
	return c
}

// modelFailure is the latest among a turn's events, if any.
func modelFailure(events []event.Payload) (cause string) {
	for _, p := range events {
		switch p := p.(type) {
		case *event.ModelError:
			cause = p.Reason
		case *event.CallEnded:
			if p.Reason == "idle" { // the caller of a replay never pauses
				cause = cmp.Or(cause, "it gave no reply before the call's idle timeout")
			}
		case *event.AgentHandoffFailed:
			if p.Reason == "timeout" || p.Reason == "model_error" {
				cause = "the handoff to " + p.ToName + " failed (" + p.Reason + ") " + p.Detail
			}
		}
	}
	return cause
}

func ended(events []event.Payload, reason string) bool {
	for _, p := range events {
		if end, ok := p.(*event.CallEnded); ok {
			return end.Reason == reason
		}
	}
	return false
}
