package explain

import (
	"cmp"
	"fmt"

	"github.com/callengine/callengine/internal/text/plural"
)

// summaries say what happened at each stage, and are empty for one that had no part.
func (h *hop) summaries() []string {
	return []string{h.routeSummary(), h.sentSummary(), h.acceptedSummary(),
		clauses(listed("set", h.set), listed("the caller's words became", h.resolved)),
		clauses(listed("dropped as read-only:", h.readOnly), listed("dropped as invalid:", sortedKeys(h.invalid))),
		h.historySummary(), h.returnSummary()}
}

var routes = map[string]string{
	"model_tool_call": "chosen by the model", "auto": "an auto edge", "return": "a return",
	"digit": "a key", "transfer": "after a transfer", "operation": "an operation", "api": "asked for through the API",
}

func (h *hop) routeSummary() string {
	var route, condition, waits, failed string
	if d := h.departure; d != nil {
		if route = cmp.Or(routes[d.ReasonCode], d.ReasonCode); d.ReturnExpected {
			waits = h.from + " waits for a return"
		}
	}
	if c := h.condition; c != nil {
		condition = fmt.Sprintf("`%s` was %t", c.Condition, c.Result)
	}
	if h.failure != nil {
		failed = "failed: " + h.failure.Reason
	}
	return clauses(route, condition, waits, failed)
}

func (h *hop) sentSummary() string {
	d := h.departure
	if d == nil {
		return ""
	}
	return clauses(listed("sent", sortedKeys(d.ContextSources)), listed("granted", d.Grants), listed("not sent:", sortedKeys(d.Skipped)))
}

func (h *hop) acceptedSummary() string {
	s := h.seeding
	if s == nil {
		return ""
	}
	return clauses(listed("filled", s.SeededFields), listed("filled no field:", sortedKeys(s.Unseeded)), listed("still to ask for", s.RemainingWaitingFields))
}

func (h *hop) historySummary() string {
	a := h.arrival
	if a == nil {
		return ""
	}
	crossed, resumed := plural.Count(a.HistoryItems, "message"), ""
	if h.summary() != "" {
		crossed = "a summary and " + crossed
	}
	if r := h.resumption; r != nil {
		resumed = clauses("resumed with "+plural.Count(r.PreservedHistoryLength, "message"), listed("kept", r.PreservedDataKeys))
	}
	return clauses(fmt.Sprintf("%s: %s crossed", a.Context, crossed), resumed)
}

func (h *hop) returnSummary() string {
	switch back := h.homecoming; {
	case h.writeError != nil:
		return "nothing was written"
	case back == nil:
		return ""
	default:
		return cmp.Or(clauses(listed("mapped", back.MappedFields), listed("set", back.SetFields), listed("cleared", back.ClearedFields),
			listed("nothing came for", back.PreservedMappedFields)), "no values came back")
	}
}
