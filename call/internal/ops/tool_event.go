package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/template/reads"
)

// reportList writes tool.called for a list that has finished.
func (r *Runner) reportList(l *List) {
	if l.Call == nil && len(l.operations) == 0 {
		return
	}
	p := event.ToolCalled{
		Name: fmt.Sprintf("%.64s", l.name), Agent: l.Visit.Agent.Name, Status: "ok",
		DurationMS: r.loop.Now.Sub(l.startedAt).Milliseconds(), Arguments: l.args, StartPosition: l.position,
	}
	if l.Visit.Agent.Private && errors.Is(l.err, errNoSuchTool) {
		p.Name = event.Masked // a name that the model made up may say what it heard
	}
	if err := cmp.Or(l.err, l.failure); err != nil {
		p.Status, p.Error = "error", err.Error()
	}
	for i := range l.exchanges {
		p.HTTP = append(p.HTTP, r.exchangeAt(l, i))
	}
	r.report.Tool(l.Visit.Agent, p)
}

// exchangeAt gives of a reply only what the list goes on to read by name. That
// explains what the list did, without storing all that a service returns.
func (r *Runner) exchangeAt(l *List, i int) event.Exchange {
	e := l.exchanges[i]
	readers, refs := l.operations[e.operation+1:], l.reply.Refs()
	if i+1 < len(l.exchanges) {
		readers, refs = l.operations[e.operation+1:l.exchanges[i+1].operation+1], nil
	}
	for _, operation := range readers {
		refs = append(reads.Operation(operation), refs...)
	}
	shown := event.Exchange{Status: e.Status, Read: event.Values{}}
	for _, ref := range refs {
		if ref.Root == template.RootResult && len(ref.Path) > 0 {
			shown.Read[ref.String()] = r.report.At(ref.Path, ref.Value(&template.Scope{Result: e.Body}), false)
		}
	}
	if e.operation >= 0 {
		shown.Line = l.operations[e.operation].Line
	}
	return shown
}
