package call

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/text/template"
	"github.com/callengine/callengine/internal/webhook"
)

// list is a list of operations that is running. Once started it runs to its
// end, even after the caller has gone.
type list struct {
	visit      *visit
	call       *toolCall // nil unless a model started it
	name       string
	function   ToolFunc // runs ahead of the operations; may be nil
	operations []agents.Operation
	reply      template.Value
	startedAt  time.Time
	done       func()

	next      int
	args      map[string]any
	collected map[string]any
	exchanges []exchange
	// failure is that of the last request. Until another succeeds, only operations
	// that look at `status` run: the rest would act on a thing that did not happen.
	failure error
	handled bool // an operation whose `when` looks at `status` has run since
	err     error
	exit    *agents.Operation // the handoff, transfer or hang-up that ended the list
}

// exchange is the reply to one `http` operation.
type exchange struct {
	webhook.Response
	operation int // its index; -1 for the function
}

func (l *list) last() webhook.Response {
	if len(l.exchanges) == 0 {
		return webhook.Response{}
	}
	return l.exchanges[len(l.exchanges)-1].Response
}

func (c *Call) scopeOf(l *list) *template.Scope {
	scope := c.scope(l.visit)
	scope.Args, scope.Result, scope.Status = l.args, l.last().Body, l.last().Status
	return scope
}

// startList runs a list, and then done, which may be before it returns.
func (c *Call) startList(l *list, done func()) {
	l.startedAt, l.done = c.now, done
	c.ledger.running = append(c.ledger.running, l)
	c.unsaved = true
	switch {
	case l.call == nil || l.err != nil:
		c.continueList(l)
	case l.function != nil:
		c.refreshUserdata(func() { c.runFunction(l) })
	case l.readsUserdata():
		c.refreshUserdata(func() { c.continueList(l) })
	default:
		c.continueList(l)
	}
}

func (l *list) readsUserdata() bool {
	return reads(l.reply.Refs(), template.RootUserdata) ||
		slices.ContainsFunc(l.operations, func(o agents.Operation) bool { return reads(refsOf(o), template.RootUserdata) })
}

func refsOf(o agents.Operation) []template.Ref {
	var refs []template.Ref
	if o.When != nil {
		refs = append(refs, o.When.Refs()...)
	}
	if o.HTTP != nil {
		refs = append(refs, o.HTTP.Refs()...)
	}
	if o.Transfer != nil {
		refs = append(refs, o.Transfer.Summary.Refs()...)
	}
	assignments := o.Set
	if edge := o.Handoff; edge != nil {
		refs, assignments = slices.Concat(refs, edge.Summary.Refs(), edge.Message.Refs()), edge.Set
	}
	for _, a := range assignments {
		refs = append(refs, a.Value.Refs()...)
	}
	return refs
}

func (c *Call) continueList(l *list) {
	for l.err == nil && l.exit == nil && l.next < len(l.operations) {
		operation := &l.operations[l.next]
		l.next++
		scope := c.scopeOf(l)
		if !l.admits(operation, scope) {
			continue
		}
		switch {
		case operation.HTTP != nil:
			var request *http.Request
			scope.Collected = l.collected
			if request, l.err = operation.HTTP.Build(scope); l.err == nil {
				go c.send(l, request, operation.HTTP.Timeout)
				return
			}
		case operation.Collect != nil:
			if l.err = c.startCollection(l, operation.Collect); l.err == nil {
				return
			}
		case operation.Handoff != nil || operation.Transfer != nil || operation.HangUp:
			l.exit = operation
		default:
			l.err = c.assign(l.visit, operation.Set, scope)
		}
	}
	c.ledger.running = slices.DeleteFunc(c.ledger.running, func(other *list) bool { return other == l })
	c.life.activeAt = c.now
	l.done()
}

func (l *list) admits(operation *agents.Operation, scope *template.Scope) bool {
	if l.failure != nil && !reads(refsOf(*operation), template.RootStatus) {
		return false
	}
	holds, err := operation.When.Holds(scope)
	if err != nil {
		l.err = fmt.Errorf("the condition on line %d failed: %w", operation.Line, err)
		return false
	}
	if holds && l.failure != nil && operation.When != nil && reads(operation.When.Refs(), template.RootStatus) {
		l.handled = true
	}
	return holds
}

// send runs on a goroutine of its own.
func (c *Call) send(l *list, request *http.Request, timeout time.Duration) {
	response, err := webhook.Do(c.background, c.engine.options.HTTPClient, request, timeout)
	if err == nil && response.Status/100 != 2 {
		err = fmt.Errorf("the service answered with the status %d", response.Status)
	}
	c.post(func() {
		// A service may echo the digits that it was sent.
		var digits secrets
		digits.add(l.collected)
		response.Body = digits.maskValue(response.Body, false)
		l.exchanges = append(l.exchanges, exchange{Response: response, operation: l.next - 1})
		l.failure, l.handled = err, false
		c.continueList(l)
	})
}

// resultOf is what the model is told of a finished list.
func (c *Call) resultOf(l *list) any {
	replies := !l.reply.IsZero() && (l.failure == nil || l.handled || reads(l.reply.Refs(), template.RootStatus))
	var result any
	switch {
	case l.err != nil:
	case replies:
		l.failure = nil
		result, l.err = l.reply.Eval(c.scopeOf(l))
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
	case template.Format(result) == "":
		return map[string]any{"ok": true}
	}
	return result
}

// exitOf is the request that a finished list came to, or nil.
func (c *Call) exitOf(l *list) *request {
	if l.exit == nil {
		return nil
	}
	exit := c.newRequest(l.exit.Handoff, viaOperation)
	exit.list, exit.transfer = l, l.exit.Transfer
	return exit
}
