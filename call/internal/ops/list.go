// Package ops runs tools, and other lists of operations.
package ops

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/template/reads"
	"github.com/callengine/callengine/internal/webhook"
)

// List is a list of operations that is running. Once started it runs to its
// end, even after the caller has gone.
type List struct {
	Visit *visit.Visit
	Call  *session.ToolCall // nil unless a model started it
	Tool  *agents.Tool      // nil unless it is one
	// Exit is the handoff, transfer or hang-up that ended the list.
	Exit *agents.Operation
	// Result is what the model is to be told, once a tool's list has ended.
	Result any
	Done   bool

	name        string
	unstoppable bool     // nothing that the far end says stops its `say`
	function    Function // runs ahead of the operations; may be nil
	operations  []agents.Operation
	reply       template.Value
	startedAt   time.Time
	position    int // of the next message, when it started
	then        func()
	repeats     []*session.ToolCall // of the same tool and arguments, which share its result

	next      int
	args      map[string]any
	collected map[string]any
	exchanges []exchange
	// failure is that of the last request. Until another succeeds, only operations
	// that look at `status` run: the rest would act on a thing that did not happen.
	failure error
	handled bool // an operation whose `when` looks at `status` has run since
	err     error
}

// exchange is the reply to one `http` operation.
type exchange struct {
	webhook.Response
	operation int // its index; -1 for the function, or an MCP server
}

func (l *List) last() webhook.Response {
	if len(l.exchanges) == 0 {
		return webhook.Response{}
	}
	return l.exchanges[len(l.exchanges)-1].Response
}

func (l *List) readsUserdata() bool {
	return visit.Reads(l.reply.Refs(), template.RootUserdata) ||
		slices.ContainsFunc(l.operations, func(o agents.Operation) bool { return visit.Reads(reads.Operation(o), template.RootUserdata) })
}

func (l *List) admits(operation *agents.Operation, scope *template.Scope) bool {
	if l.failure != nil && !visit.Reads(reads.Operation(*operation), template.RootStatus) {
		return false
	}
	holds, err := operation.When.Holds(scope)
	if err != nil {
		l.err = fmt.Errorf("the condition on line %d failed: %w", operation.Line, err)
		return false
	}
	if holds && l.failure != nil && operation.When != nil && visit.Reads(operation.When.Refs(), template.RootStatus) {
		l.handled = true
	}
	return holds
}

func errorResult(err error) map[string]any { return map[string]any{"error": err.Error()} }

// result is what the model is told of a finished list.
func (l *List) result(scope *template.Scope) any {
	replies := !l.reply.IsZero() && (l.failure == nil || l.handled || visit.Reads(l.reply.Refs(), template.RootStatus))
	var result any
	switch {
	case l.err != nil:
	case replies:
		l.failure = nil
		result, l.err = l.reply.Eval(scope)
	case l.failure != nil:
		failed := errorResult(l.failure)
		if body := l.last().Body; !template.Empty(body) {
			failed["body"] = body
		}
		return failed
	default:
		result = l.last().Body
	}
	switch {
	case l.err != nil:
		return errorResult(l.err)
	case strings.TrimSpace(template.Format(result)) != "":
		return result
	case replies || len(l.operations) == 0 && len(l.exchanges) == 0:
		return map[string]any{"result": nil, "note": "The tool returned nothing. Do not make a result up."}
	}
	return map[string]any{"ok": true}
}
