package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/webhook"
	"github.com/callengine/callengine/llm"
)

var errCallerGone = errors.New("the caller hung up")

// Function is a call.ToolFunc. Its result is a JSON value.
type Function func(ctx context.Context, agent string, args, userdata map[string]any) (any, error)

// Config is what a [Runner] needs from outside the call.
type Config struct {
	SessionID string
	Client    *http.Client
	Functions func(tool string) Function // nil for a tool that has none
	// Recall finds what an agent is told of the caller's earlier calls. It is nil if nothing can be.
	Recall func(context.Context, *agents.Agent) []llm.Item
}

// Runner runs a call's lists.
type Runner struct {
	Running []*List
	// Changes counts the lists that have started or ended.
	Changes int
	// Voice and Line are for `say` and `press`.
	Voice *clips.Voice
	Line  *line.Line

	config Config
	loop   *loop.Loop
	values *values.Values
	seats  *session.Seats
	keypad *line.Keypad
	report *report.Reporter
	exits  []*List
	ended  bool
}

// NewRunner makes a call's.
func NewRunner(config Config, l *loop.Loop, v *values.Values, seats *session.Seats, keypad *line.Keypad, r *report.Reporter) *Runner {
	return &Runner{config: config, loop: l, values: v, seats: seats, keypad: keypad, report: r}
}

// TakeExits returns the tools' lists that have come to a handoff, a transfer or
// a hang-up. Their calls have not been answered.
func (r *Runner) TakeExits() []*List {
	exits := r.exits
	r.exits = nil
	return exits
}

// CallerLeft lets the lists run to their ends with nobody on the line.
func (r *Runner) CallerLeft() {
	r.ended = true
	r.keypad.EndCollection(r.loop.Now, errCallerGone)
}

// Scope is what a list's templates and conditions can read now.
func (r *Runner) Scope(l *List) *template.Scope {
	scope := r.values.Scope(l.Visit)
	scope.Args, scope.Result, scope.Status = l.args, l.last().Body, l.last().Status
	return scope
}

// Start runs operations that no model asked for. They may be Done when it returns.
func (r *Runner) Start(v *visit.Visit, name string, operations []agents.Operation) *List {
	return r.start(&List{Visit: v, name: name, operations: operations})
}

func (r *Runner) start(l *List) *List {
	r.begin(l, func() { r.reportList(l) })
	r.goOn(l)
	return l
}

func (r *Runner) begin(l *List, then func()) {
	l.startedAt, l.position, l.then = r.loop.Now, r.report.NextPosition(), then
	r.Running = append(r.Running, l)
	r.count(l, 1)
}

func (r *Runner) count(l *List, more int) {
	r.Changes++
	if l.Visit.Running += more; l.Call != nil {
		l.Call.Reply.Running += more
	}
}

// goOn runs a list until it must wait, or has ended.
func (r *Runner) goOn(l *List) {
	for l.err == nil && l.Exit == nil && l.next < len(l.operations) {
		operation := &l.operations[l.next]
		l.next++
		scope := r.Scope(l)
		if !l.admits(operation, scope) {
			continue
		}
		switch {
		case operation.HTTP != nil:
			scope.Collected = l.collected
			request, err := operation.HTTP.Build(scope)
			if err == nil {
				r.send(l, request, operation)
				return
			} else if operation.Optional {
				r.passOver(l, 0, err)
			} else {
				l.err = err
			}
		case !operation.Say.IsZero():
			if r.say(l, operation.Say.Fill(scope)) {
				return
			}
		case !operation.Press.IsZero():
			l.err = r.press(operation.Press.Fill(scope))
		case operation.Collect != nil:
			if l.err = r.collect(l, operation.Collect); l.err == nil {
				return
			}
		case operation.Handoff != nil || operation.Transfer != nil || operation.HangUp:
			l.Exit = operation
		default:
			l.err = r.values.Assign(l.Visit, operation.Set, scope)
		}
	}
	r.Running = slices.DeleteFunc(r.Running, func(other *List) bool { return other == l })
	r.count(l, -1)
	l.Done = true
	l.then()
}

func (r *Runner) originOf(l *List) webhook.Origin {
	return webhook.Origin{SessionID: r.config.SessionID, Agent: l.Visit.Agent.Name, Tool: l.name, StartedAt: l.startedAt}
}

func (r *Runner) send(l *List, request *http.Request, operation *agents.Operation) {
	origin := r.originOf(l)
	do := func(ctx context.Context) (webhook.Response, error) {
		return webhook.Do(webhook.WithOrigin(ctx, origin), r.config.Client, request, operation.HTTP.Timeout)
	}
	loop.Beside(r.loop, 0, do, func(response webhook.Response, err error) {
		if err == nil && response.Status/100 != 2 {
			err = fmt.Errorf("the service answered with the status %d", response.Status)
		}
		defer r.goOn(l)
		if err != nil && operation.Optional {
			r.passOver(l, response.Status, err)
			return
		}
		// A service may echo the digits that it was sent.
		response.Body = report.WithoutWhole(l.collected, response.Body)
		r.report.GuardWithin(response.Body)
		l.exchanges = append(l.exchanges, exchange{Response: response, operation: l.next - 1})
		if !operation.Optional { // a side request does not make up for one that failed
			l.failure, l.handled = err, false
		}
	})
}

// passOver leaves of an optional request that has failed only its status.
func (r *Runner) passOver(l *List, status int, err error) {
	l.exchanges = append(l.exchanges, exchange{Response: webhook.Response{Status: status}, operation: l.next - 1})
	if l.Visit.Agent.Private {
		err = errors.New(event.Masked)
	}
	r.report.Warn(err, "an optional request failed")
}

func (r *Runner) collect(l *List, wanted *agents.Collect) error {
	if r.ended {
		return errCallerGone
	}
	return r.keypad.Collect(wanted, r.loop.Now, func(digits string, err error) {
		if l.err = err; err == nil {
			if l.collected == nil {
				l.collected = map[string]any{}
			}
			l.collected[wanted.Into] = digits
		}
		r.goOn(l)
	})
}
