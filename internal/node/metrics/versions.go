package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/callengine/callengine/event"
)

// versions counts by team and version. These are series of their own, so that
// the node's totals, and the alerts on them, do not start afresh at each edit.
type versions struct {
	started, ended, handoffs *prometheus.CounterVec
	silence                  *prometheus.HistogramVec

	mu    sync.Mutex
	calls map[string][2]string // the team and version of each live call
}

func newVersions(registry *prometheus.Registry) *versions {
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"team", "team_version"}, labels...))
	}
	return &versions{
		started:  counter("callengine_team_calls_started_total", "Calls started, by version."),
		ended:    counter("callengine_team_calls_ended_total", "Calls ended, by version.", "reason"),
		handoffs: counter("callengine_team_handoffs_total", "Handoffs that completed or failed, by version.", "outcome"),
		silence: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "callengine_team_handoff_silence_seconds", Help: "The quiet that callers heard at a handoff, by version.", Buckets: silenceBuckets,
		}, []string{"team", "team_version"}),
		calls: map[string][2]string{},
	}
}

func (v *versions) count(sessionID string, payload any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	team, version := v.calls[sessionID][0], v.calls[sessionID][1]
	switch p := payload.(type) {
	case *event.CallStarted:
		v.calls[sessionID] = [2]string{p.Team, p.TeamVersion}
		v.started.WithLabelValues(p.Team, p.TeamVersion).Inc()
	case *event.CallResumed:
		v.calls[sessionID] = [2]string{p.Team, p.TeamVersion}
	case *event.CallEnded:
		delete(v.calls, sessionID)
		v.ended.WithLabelValues(team, version, p.Reason).Inc()
	case *event.AgentHandoff:
		v.handoffs.WithLabelValues(team, version, "completed").Inc()
		if p.SilenceMS != nil {
			v.silence.WithLabelValues(team, version).Observe(float64(*p.SilenceMS) / 1000)
		}
	case *event.AgentHandoffFailed:
		v.handoffs.WithLabelValues(team, version, p.Reason).Inc()
	}
}
