package metrics

import (
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// Count takes note of an event. It does not block.
func (m *Metrics) Count(e call.Event) {
	payload, _ := e.Decode() // what cannot be read is not counted
	m.versions.count(e.SessionID, payload)
	switch p := payload.(type) {
	case *event.CallStarted:
		m.callsStarted.WithLabelValues(p.Channel).Inc()
	case *event.CallResumed:
		m.callsResumed.Inc()
	case *event.CallEnded:
		m.countEnd(p)
	case *event.Message:
		if p.WaitMS != nil {
			m.replyWait.Observe(float64(*p.WaitMS) / 1000)
		}
	case *event.AgentHandoff:
		m.countHandoff(p)
	case *event.AgentHandoffFailed:
		m.handoffs.WithLabelValues(p.Reason).Inc()
	case *event.ModelError:
		m.modelErrors.WithLabelValues(p.Model).Inc()
	case *event.ModelReconnected:
		m.reconnects.WithLabelValues(p.Model).Inc()
	}
}

func (m *Metrics) countEnd(p *event.CallEnded) {
	m.callsEnded.WithLabelValues(p.Reason).Inc()
	for agent, usage := range p.Usage {
		for kind, tokens := range map[string]int{
			"input_tokens": usage.InputTokens, "output_tokens": usage.OutputTokens, "cached_tokens": usage.CachedTokens,
			"input_audio_tokens": usage.InputAudioTokens, "output_audio_tokens": usage.OutputAudioTokens,
		} {
			m.tokens.WithLabelValues(agent, kind).Add(float64(max(tokens, 0))) // a counter panics below zero
		}
	}
}

func (m *Metrics) countHandoff(p *event.AgentHandoff) {
	m.handoffs.WithLabelValues("completed").Inc()
	if p.SilenceMS != nil {
		m.silence.Observe(float64(*p.SilenceMS) / 1000)
	}
	for kind, happened := range map[string]bool{
		"summary_fallback": p.SummaryFallback, "tail_incomplete": p.TailIncomplete, "history_truncated": p.HistoryTruncated,
	} {
		if happened {
			m.fallbacks.WithLabelValues(kind).Inc()
		}
	}
}
