// Package traces shows each call as an OpenTelemetry trace. It reads the call's
// events on the way to the store, and takes from them only times, counts and the
// names that the team file and the engine give: no words and no values.
package traces

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// Config describes a node's tracer.
type Config struct {
	Getenv  func(name string) string
	Version string
	Log     zerolog.Logger
	// Declared reports whether a team has a tool. Other names are a model's own words.
	Declared func(tool string) bool
	// Keep is given each call's traceparent, for whatever node does its later work. It must not block.
	Keep func(sessionID, traceparent string)
}

// Tracer traces the calls of one node. A nil one does nothing.
type Tracer struct {
	Config
	provider *sdk.TracerProvider
	spans    trace.Tracer
	parents  sync.Map // session ID → the context.Context that its trace will continue
	calls    sync.Map // session ID → *callTrace
}

// Open returns nil unless the standard variables ask for traces.
func Open(ctx context.Context, config Config) (*Tracer, error) {
	if !config.wanted() {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "callengine"), attribute.String("service.version", config.Version)), resource.WithFromEnv())
	if err != nil {
		config.Log.Warn().Err(err).Msg("part of OTEL_RESOURCE_ATTRIBUTES is ignored")
	}
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithBatcher(&loggedExporter{SpanExporter: exporter, log: config.Log}))
	config.Log.Info().Msg("sending a trace of each call")
	return &Tracer{Config: config, provider: provider, spans: provider.Tracer("callengine")}, nil
}

// wanted only warns of what it cannot do, since the variables are often set for a whole cluster.
func (c Config) wanted() bool {
	read := func(name string) string { return strings.ToLower(strings.TrimSpace(c.Getenv("OTEL_" + name))) }
	exporter, endpoint := read("TRACES_EXPORTER"), cmp.Or(read("EXPORTER_OTLP_TRACES_ENDPOINT"), read("EXPORTER_OTLP_ENDPOINT"))
	switch {
	case read("SDK_DISABLED") == "true", exporter == "none", exporter+endpoint == "":
	case exporter != "" && !strings.Contains(exporter, "otlp"):
		c.Log.Warn().Msg("no traces are sent: set OTEL_TRACES_EXPORTER to otlp, the only exporter that the engine has")
	case cmp.Or(read("EXPORTER_OTLP_TRACES_PROTOCOL"), read("EXPORTER_OTLP_PROTOCOL")) == "grpc":
		c.Log.Warn().Msg("no traces are sent: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and the endpoint to the collector's HTTP port, usually 4318")
	case endpoint != "" && !isWebAddress(endpoint): // the SDK would send to its default address
		c.Log.Warn().Msg("no traces are sent: write OTEL_EXPORTER_OTLP_ENDPOINT as a URL, such as http://collector:4318")
	default:
		return true
	}
	return false
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// loggedExporter logs a spell of failures once, where the SDK would print each on standard error.
type loggedExporter struct {
	sdk.SpanExporter
	log     zerolog.Logger
	failing bool
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !e.failing {
		e.log.Warn().Err(err).Msg("spans are being lost, since the collector does not take them; calls go on")
	} else if err == nil && e.failing {
		e.log.Info().Msg("the collector takes spans again")
	}
	e.failing = err != nil
	return nil
}

// Close sends the spans that are left, for as long as ctx allows.
func (t *Tracer) Close(ctx context.Context) { _ = t.provider.Shutdown(ctx) } // the exporter logs failures

// Within returns a context that is in the trace which a header's traceparent names, if any.
func (t *Tracer) Within(ctx context.Context, header http.Header) context.Context {
	if t == nil {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// Continue makes a call part of ctx's trace, if it starts or is taken over before ctx ends.
func (t *Tracer) Continue(ctx context.Context, sessionID string) {
	if t != nil {
		t.parents.Store(sessionID, ctx)
		context.AfterFunc(ctx, func() { t.parents.Delete(sessionID) })
	}
}

// See takes an event of a call.
func (t *Tracer) See(e call.Event) {
	if t == nil {
		return
	}
	payload, _ := e.Decode() // what cannot be read has no span
	c := t.find(e.SessionID)
	if c == nil {
		c = t.begin(e)
	}
	c.see(e.Time, payload)
	if _, ended := payload.(*event.CallEnded); ended {
		t.calls.Delete(e.SessionID)
	}
}

func (t *Tracer) find(sessionID string) *callTrace {
	found, _ := t.calls.Load(sessionID)
	c, _ := found.(*callTrace)
	return c
}

func (t *Tracer) begin(first call.Event) *callTrace {
	parent := context.Background()
	if given, ok := t.parents.Load(first.SessionID); ok {
		parent = given.(context.Context)
	}
	ctx, root := t.spans.Start(parent, "call", trace.WithTimestamp(first.Time), trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("callengine.session_id", first.SessionID)))
	header := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, header)
	t.Keep(first.SessionID, header.Get("traceparent"))
	c := &callTrace{tracer: t, root: root, visit: root, visits: map[string]trace.Span{}, decided: map[string]time.Time{}}
	t.calls.Store(first.SessionID, c)
	return c
}
