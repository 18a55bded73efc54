package transfer

import (
	"fmt"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/template"
)

// target is one of a transfer's addresses, filled in.
type target struct {
	order   carrier.Order
	shown   string // in call.transfer
	refusal error  // why it may not be rung
}

// targetsOf fills a transfer's addresses and headers. There is at least one.
func (p *Parts) targetsOf(wanted *agents.Transfer, scope *template.Scope) (targets []target) {
	headers := map[string]string{}
	for name, value := range wanted.Headers {
		// A part of a value could be taken for the whole, and the caller needs the person more than the header.
		if filled := carrier.OneLine(value.Fill(scope)); len(filled) <= carrier.MaxValue {
			headers[name] = filled
		} else {
			p.Report.Warn(fmt.Errorf("%s is longer than %d bytes", name, carrier.MaxValue), "a header of a transfer was left out")
		}
	}
	addresses := wanted.Addresses
	if len(addresses) == 0 || addresses[0].Source() != wanted.To { // a program has set To alone
		addresses = []template.Text{template.Literal(wanted.To)}
	}
	for _, text := range addresses {
		filled := text.Fill(scope)
		t := target{order: carrier.Order{To: filled, Headers: headers}, shown: filled}
		if len(text.Refs()) > 0 {
			address, err := p.Allowed.Admit(filled)
			t.order.To, t.refusal, t.shown = address.URI, err, fmt.Sprintf("%.200s", p.Report.Secrets.Mask(filled))
			if p.Report.Agent.Private {
				t.shown = event.Masked
			}
		}
		targets = append(targets, t)
	}
	return targets
}

// RungOut is the outcome of a leg whose time to ring is up. Nobody has failed to
// answer a call that no server has taken.
func RungOut(leg line.Leg) string {
	if leg, ok := leg.(interface{ Reached() bool }); ok && !leg.Reached() {
		return Failed
	}
	return NoAnswer
}

// ReportUnbegun writes call.transfer for one that was asked for, and will not be tried.
func ReportUnbegun(r *report.Reporter, wanted *agents.Transfer, outcome string) {
	reportOutcome(r, wanted, wanted.To, outcome)
}

func reportOutcome(r *report.Reporter, wanted *agents.Transfer, to, outcome string) {
	mode := "cold"
	if wanted.Warm {
		mode = "warm"
	}
	r.Announce(nil)
	r.Emit(event.CallTransfer{To: to, Mode: mode, Outcome: outcome, Agent: r.Agent.Name})
}
