package ops

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/mcptools"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/jsonvalue"
	"github.com/callengine/callengine/internal/webhook"
)

const functionTimeout = 10 * time.Second

var errNoSuchTool = errors.New("you have no such tool")

// Run takes up a finished call of any tool but a handoff's.
func (r *Runner) Run(call *session.ToolCall) {
	v := call.Seat.Visit
	l := &List{Visit: v, Call: call, name: call.Name, startedAt: r.loop.Now}
	if call.Name == agents.SaveFieldsTool && len(v.Agent.Gather) > 0 {
		r.saveFields(l)
		return
	}
	given := &template.Scope{Args: handoff.ParseArguments(call.Arguments)}
	r.report.Guard(given.Args)
	l.err = errNoSuchTool
	if tool := v.Tool(call.Name); tool != nil {
		l.Tool, l.function, l.operations, l.reply = tool, r.config.Functions(tool.Name), tool.Operations, tool.Reply
		l.args, l.err = tool.Check(call.Arguments)
		for _, ref := range r.report.Sensitive.Arguments(tool) {
			r.report.Secrets.Add(ref.Value(given))
		}
	}
	same := func(other *List) bool {
		return other.Tool == l.Tool && other.Visit == v && reflect.DeepEqual(other.args, l.args)
	}
	if at := slices.IndexFunc(r.Running, same); at >= 0 && l.err == nil {
		r.Running[at].repeats = append(r.Running[at].repeats, call)
		call.Reply.Running++
		return
	}
	r.begin(l, func() {
		l.Result = l.result(r.Scope(l))
		r.finishTool(l)
	})
	switch lent := v.LentTool(call.Name); {
	case l.err != nil:
		r.goOn(l)
	case lent != nil:
		r.callServer(l, lent)
	case l.function != nil:
		r.values.Refresh(func() { r.runFunction(l) })
	case l.readsUserdata():
		r.values.Refresh(func() { r.goOn(l) })
	default:
		r.goOn(l)
	}
}

func (r *Runner) finishTool(l *List) {
	r.reportList(l)
	if l.Exit != nil {
		r.exits = append(r.exits, l)
	} else {
		r.seats.Answer(l.Call, l.Result)
	}
	for _, call := range l.repeats {
		call.Reply.Running--
		r.seats.Answer(call, l.Result)
	}
}

func (r *Runner) runFunction(l *List) {
	agent, args, userdata := l.Visit.Agent.Name, jsonvalue.Must(l.args), jsonvalue.Must(r.values.Userdata)
	run := func(ctx context.Context) (any, error) {
		ownArgs, _ := jsonvalue.Decode[map[string]any](args)
		ownUserdata, _ := jsonvalue.Decode[map[string]any](userdata)
		return l.function(ctx, agent, ownArgs, ownUserdata)
	}
	loop.Beside(r.loop, functionTimeout, run, func(result any, err error) {
		if l.err = err; err == nil {
			r.report.GuardWithin(result)
			l.exchanges = append(l.exchanges, exchange{Response: webhook.Response{Status: http.StatusOK, Body: result}, operation: -1})
		}
		r.goOn(l)
	})
}

// callServer reports an MCP tool as one request, whose status is 0 if it failed.
func (r *Runner) callServer(l *List, tool *mcptools.Tool) {
	origin := r.originOf(l)
	run := func(ctx context.Context) (any, error) { return tool.Call(webhook.WithOrigin(ctx, origin), l.args) }
	loop.Beside(r.loop, 0, run, func(result any, err error) {
		reply := exchange{operation: -1}
		if l.failure = err; err == nil {
			r.report.GuardWithin(result)
			reply.Response = webhook.Response{Status: http.StatusOK, Body: result}
		}
		l.exchanges = append(l.exchanges, reply)
		r.goOn(l)
	})
}

func (r *Runner) saveFields(l *List) {
	defer r.finishTool(l)
	if l.args = handoff.ParseArguments(l.Call.Arguments); l.args == nil && strings.TrimSpace(l.Call.Arguments) != "" {
		l.err = errors.New("the arguments are not a JSON object")
		l.Result = errorResult(l.err)
		return
	}
	saved, filtered := r.values.Save(l.Visit, l.args)
	result := map[string]any{"saved": saved, "still_needed": l.Visit.Missing()}
	if len(filtered.Invalid) > 0 {
		result["not_saved"] = filtered.Invalid
	}
	if len(filtered.ReadOnly) > 0 {
		result["read_only"] = filtered.ReadOnly
	}
	l.Result = result
}
