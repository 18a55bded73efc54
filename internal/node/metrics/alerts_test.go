package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/node/metrics"
	"github.com/callengine/callengine/internal/node/store"
)

// An alert on a series that does not exist never fires, and nothing says so.
func TestTheExampleAlertsNameSeriesThatExist(t *testing.T) {
	m, never := metrics.New(), func() time.Duration { return 0 }
	m.Watch(metrics.Readings{ActiveCalls: func() int { return 0 }, LateFrames: func() int64 { return 0 }, RedisLag: never,
		EarlyReplies: func() (_, _ int64) { return 0, 0 }})
	m.WatchRecordings(never)
	m.WatchRedis(func() int64 { return 0 }, func(*store.Trouble) (bool, int) { return false, 0 })
	m.Count(call.Event{Type: "model.error", Payload: []byte(`{"model": "main"}`)})
	scrape := httptest.NewRecorder()
	m.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))

	alerts, err := os.ReadFile("../../../examples/prometheus/alerts.yml")
	selectors := regexp.MustCompile(`(callengine_\w+)(?:\{(\w+)=~?"([^"]*)"\})?`).FindAllStringSubmatch(string(alerts), -1)
	if len(selectors) == 0 {
		t.Fatalf("the alerts name no metric; error: %v", err)
	}
	for _, selector := range selectors {
		name, label := selector[1], selector[2]
		for value := range strings.SplitSeq(selector[3], "|") {
			series := name + `[ {]`
			if label != "" {
				series = name + `\{` + label + `="` + value + `"`
			}
			if !regexp.MustCompile(`(?m)^` + series).Match(scrape.Body.Bytes()) {
				t.Errorf("no series matches %s", series)
			}
		}
	}
}
