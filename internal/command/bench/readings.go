package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	cpuSeconds    = "process_cpu_seconds_total"
	residentBytes = "process_resident_memory_bytes"
	lateFrames    = "callengine_late_frames_total"
	activeCalls   = "callengine_calls_active"

	scrapeTimeout = 10 * time.Second
	maxPage       = 64 << 20 // bytes
)

// reading is a process's metrics at one time. One that could not be taken has none.
type reading struct {
	at     time.Time
	values map[string]float64
}

func newReading(families []*dto.MetricFamily) reading {
	r := reading{time.Now(), map[string]float64{}}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			r.values[family.GetName()] += m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetUntyped().GetValue()
		}
	}
	return r
}

// since is how much a metric has grown.
func (r reading) since(before reading, name string) Figure {
	then, had := before.values[name]
	now, has := r.values[name]
	if !had || !has {
		return unmeasured
	}
	return Figure(now - then)
}

// cores is how many the process has kept busy.
func (r reading) cores(before reading) Figure {
	return r.since(before, cpuSeconds) / Figure(r.at.Sub(before.at).Seconds())
}

var ownRegistry = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
})

func ownMetricsHandler() http.Handler {
	return promhttp.HandlerFor(ownRegistry(), promhttp.HandlerOpts{})
}

func readSelf() reading {
	families, _ := ownRegistry().Gather() // what a platform lacks is left unmeasured
	return newReading(families)
}

// endpoint is a process's HTTP server.
type endpoint struct{ url, key string }

func (e endpoint) get(ctx context.Context, path string, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url+path, nil)
	if err != nil {
		return nil, err
	}
	if e.key != "" {
		request.Header.Set("Authorization", "Bearer "+e.key)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, reply.Status)
	}
	return io.ReadAll(io.LimitReader(reply.Body, maxPage))
}

func (e endpoint) read(ctx context.Context) reading {
	page, _ := e.get(ctx, "/metrics", scrapeTimeout) // a proxy may well hide it
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, _ := parser.TextToMetricFamilies(bytes.NewReader(page))
	return newReading(slices.Collect(maps.Values(families)))
}

var heapFooter = regexp.MustCompile(`(?ms)^# HeapAlloc = (\d+)$.*^# Stack = (\d+) /`)

// liveBytes is the heap and stacks after a collection, if the server will do
// one. They come from the profile's footer, which is read before the profile is
// made: /metrics would count the megabyte of garbage that making it leaves.
func (e endpoint) liveBytes(ctx context.Context) Figure {
	var page []byte
	for range 2 { // a sync.Pool outlives one collection
		page, _ = e.get(ctx, "/debug/pprof/heap?gc=1&debug=1", scrapeTimeout)
	}
	footer := heapFooter.FindSubmatch(page)
	if footer == nil {
		return unmeasured
	}
	heap, _ := strconv.ParseFloat(string(footer[1]), 64)
	stacks, _ := strconv.ParseFloat(string(footer[2]), 64)
	return Figure(heap + stacks)
}
