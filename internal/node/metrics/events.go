package metrics

import (
	"encoding/json"

	"github.com/callengine/callengine/call"
)

// Count takes note of an event. It does not block.
func (m *Metrics) Count(event call.Event) {
	if count, ok := counters[event.Type]; ok {
		var p payload
		if json.Unmarshal(event.Payload, &p) == nil {
			count(m, p)
		}
	}
}

// payload has the counted keys of every type of event.
type payload struct {
	Channel          string                        `json:"channel"`
	Reason           string                        `json:"reason"`
	Model            string                        `json:"model"`
	Usage            map[string]map[string]float64 `json:"usage"`
	SilenceMS        *float64                      `json:"silence_ms"`
	SummaryFallback  bool                          `json:"summary_fallback"`
	TailIncomplete   bool                          `json:"tail_incomplete"`
	HistoryTruncated bool                          `json:"history_truncated"`
}

var counters = map[string]func(*Metrics, payload){
	"call.started":         func(m *Metrics, p payload) { m.callsStarted.WithLabelValues(p.Channel).Inc() },
	"call.resumed":         func(m *Metrics, _ payload) { m.callsResumed.Inc() },
	"call.ended":           (*Metrics).countEnd,
	"agent.handoff":        (*Metrics).countHandoff,
	"agent.handoff_failed": func(m *Metrics, p payload) { m.handoffs.WithLabelValues(p.Reason).Inc() },
	"model.error":          func(m *Metrics, p payload) { m.modelErrors.WithLabelValues(p.Model).Inc() },
	"model.reconnected":    func(m *Metrics, p payload) { m.reconnects.WithLabelValues(p.Model).Inc() },
}

func (m *Metrics) countEnd(p payload) {
	m.callsEnded.WithLabelValues(p.Reason).Inc()
	for agent, usage := range p.Usage {
		for kind, tokens := range usage {
			m.tokens.WithLabelValues(agent, kind).Add(max(tokens, 0)) // a counter panics below zero
		}
	}
}

func (m *Metrics) countHandoff(p payload) {
	m.handoffs.WithLabelValues("completed").Inc()
	if p.SilenceMS != nil {
		m.silence.Observe(*p.SilenceMS / 1000)
	}
	for kind, happened := range map[string]bool{
		"summary_fallback": p.SummaryFallback, "tail_incomplete": p.TailIncomplete, "history_truncated": p.HistoryTruncated,
	} {
		if happened {
			m.fallbacks.WithLabelValues(kind).Inc()
		}
	}
}
