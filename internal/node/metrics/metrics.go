// Package metrics counts what calls do, for Prometheus. It reads their events
// on the way to the store, so the engine itself knows nothing of it.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/callengine/callengine/internal/node/store"
)

var silenceBuckets = []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 1.5, 2, 3, 5}

// Metrics are those of one node. Every label's values come from the team file
// or a fixed list, and never from a caller or a model.
type Metrics struct {
	registry *prometheus.Registry
	versions *versions

	callsStarted, callsEnded *prometheus.CounterVec
	handoffs, fallbacks      *prometheus.CounterVec
	modelErrors, reconnects  *prometheus.CounterVec
	tokens                   *prometheus.CounterVec
	callsResumed             prometheus.Counter
	silence, replyWait       prometheus.Histogram
}

// New returns metrics that are all zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A series that first appears at 1 shows no increase, so known ones start at 0.
	counter := func(name, help string, labels []string, known ...string) *prometheus.CounterVec {
		counters := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		for _, value := range known {
			counters.WithLabelValues(value)
		}
		return counters
	}
	return &Metrics{
		registry:     registry,
		versions:     newVersions(registry),
		callsStarted: counter("callengine_calls_started_total", "Calls started.", []string{"channel"}, "webrtc", "sip", "twilio"),
		callsResumed: counter("callengine_calls_resumed_total", "Calls taken over from a node that was lost.", nil).WithLabelValues(),
		callsEnded: counter("callengine_calls_ended_total", "Calls ended.", []string{"reason"},
			"caller_hangup", "agent_hangup", "api", "transferred", "idle", "max_duration", "connection_lost", "model_error", "shutdown", "node_lost", "internal",
			"busy", "declined", "no_answer", "failed", "voicemail"),
		handoffs: counter("callengine_handoffs_total", "Handoffs that completed, or the reason why they failed.", []string{"outcome"},
			"completed", "timeout", "model_error", "interrupted", "limit", "condition", "busy", "hangup", "node_lost"),
		fallbacks: counter("callengine_handoff_fallbacks_total", "Handoffs at which something other than the policy's context crossed.", []string{"kind"},
			"summary_fallback", "tail_incomplete", "history_truncated"),
		modelErrors: counter("callengine_model_errors_total", "Errors of model sessions.", []string{"model"}),
		reconnects:  counter("callengine_model_reconnects_total", "Sessions replaced in mid-call, by the model that took over.", []string{"model"}),
		tokens:      counter("callengine_tokens_total", "Tokens used by calls that have ended.", []string{"agent", "kind"}),
		silence: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name:    "callengine_handoff_silence_seconds",
			Help:    "The quiet that callers heard at a handoff.",
			Buckets: silenceBuckets,
		}),
		replyWait: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name:    "callengine_reply_wait_seconds",
			Help:    "From a caller's last word to the first sound of the reply.",
			Buckets: []float64{0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10},
		}),
	}
}

// Readings are figures that are read at each scrape.
type Readings struct {
	ActiveCalls  func() int
	LateFrames   func() int64
	RedisLag     func() time.Duration
	EarlyReplies func() (asked, dropped int64)
}

// Watch adds the readings. It is called once.
func (m *Metrics) Watch(r Readings) {
	add := promauto.With(m.registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "callengine_calls_active", Help: "Calls that this node holds."},
		func() float64 { return float64(r.ActiveCalls()) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "callengine_late_frames_total", Help: "Audio frames that missed their time."},
		func() float64 { return float64(r.LateFrames()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "callengine_redis_lag_seconds", Help: "The age of the oldest write that Redis has not taken."},
		func() float64 { return r.RedisLag().Seconds() })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "callengine_early_replies_total", Help: "Replies asked for before the caller's turn had ended."},
		func() float64 { asked, _ := r.EarlyReplies(); return float64(asked) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "callengine_early_replies_dropped_total", Help: "Early replies that were dropped unheard."},
		func() float64 { _, dropped := r.EarlyReplies(); return float64(dropped) })
}

// WatchRedis adds what the store knows of Redis's troubles. It is called once.
func (m *Metrics) WatchRedis(restored func() int64, read func(*store.Trouble) (present bool, spells int)) {
	add := promauto.With(m.registry)
	add.NewCounterFunc(prometheus.CounterOpts{Name: "callengine_redis_restored_events_total", Help: "Events that were written again, since Redis had lost them."},
		func() float64 { return float64(restored()) })
	for _, trouble := range store.Troubles {
		cause := prometheus.Labels{"cause": trouble.Cause}
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "callengine_redis_trouble", Help: "1 while Redis has this trouble.", ConstLabels: cause},
			func() float64 {
				if present, _ := read(trouble); present {
					return 1
				}
				return 0
			})
		add.NewCounterFunc(prometheus.CounterOpts{Name: "callengine_redis_troubles_total", Help: "Times that Redis has had this trouble.", ConstLabels: cause},
			func() float64 { _, spells := read(trouble); return float64(spells) })
	}
}

// WatchRecordings adds the reading of a node that records calls. It is called once.
func (m *Metrics) WatchRecordings(lost func() time.Duration) {
	promauto.With(m.registry).NewCounterFunc(
		prometheus.CounterOpts{Name: "callengine_recording_lost_seconds_total", Help: "Sound that is in no recording, since the disk failed or was too slow."},
		func() float64 { return lost().Seconds() })
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
