package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/metrics"
)

func TestEventsAreCounted(t *testing.T) {
	m := metrics.New()
	m.Watch(metrics.Readings{
		ActiveCalls:  func() int { return 3 },
		LateFrames:   func() int64 { return 7 },
		RedisLag:     func() time.Duration { return 1500 * time.Millisecond },
		EarlyReplies: func() (int64, int64) { return 9, 2 },
	})
	events := [][2]string{
		{"call.started", `{"channel":"webrtc","agent":"Desk"}`},
		{"call.resumed", `{"node":"other"}`},
		{"message", `{"text":"secret words"}`},
		{"message", `{"text":"secret words","wait_ms":640}`},
		{"agent.handoff", `{"silence_ms":160,"summary":"secret words","summary_fallback":false}`},
		{"agent.handoff", `{"silence_ms":null,"summary_fallback":true}`},
		{"agent.handoff_failed", `{"reason":"timeout"}`},
		{"model.error", `{"model":"main","reason":"secret words"}`},
		{"model.reconnected", `{"model":"spare","reason":"secret words"}`},
		{"call.ended", `{"reason":"api","usage":{"Desk":{"input_tokens":120,"output_tokens":-1}}}`},
	}
	for _, e := range events {
		m.Count(call.Event{SessionID: "secret-id", Type: e[0], Payload: []byte(e[1])})
	}

	reply := httptest.NewRecorder()
	m.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	page := reply.Body.String()
	for _, want := range []string{
		`calls_started_total{channel="webrtc"} 1`, `calls_ended_total{reason="api"} 1`, `calls_active 3`,
		`calls_resumed_total 1`, `calls_started_total{channel="sip"} 0`, `calls_ended_total{reason="transferred"} 0`,
		`handoffs_total{outcome="completed"} 2`, `handoffs_total{outcome="timeout"} 1`, `handoffs_total{outcome="limit"} 0`,
		`handoff_silence_seconds_count 1`, `handoff_silence_seconds_bucket{le="0.1"} 0`, `handoff_silence_seconds_bucket{le="0.2"} 1`,
		`handoff_fallbacks_total{kind="summary_fallback"} 1`, `handoff_fallbacks_total{kind="tail_incomplete"} 0`,
		`reply_wait_seconds_count 1`, `reply_wait_seconds_bucket{le="0.6"} 0`, `reply_wait_seconds_bucket{le="0.7"} 1`,
		`early_replies_total 9`, `early_replies_dropped_total 2`,
		`model_errors_total{model="main"} 1`, `model_reconnects_total{model="spare"} 1`,
		`tokens_total{agent="Desk",kind="input_tokens"} 120`, `late_frames_total 7`, `redis_lag_seconds 1.5`,
	} {
		if !strings.Contains(page, "\ncallengine_"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if strings.Contains(page, "secret") {
		t.Errorf("the metrics say something about a caller:\n%s", page)
	}
}
