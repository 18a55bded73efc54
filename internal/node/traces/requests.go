package traces

import (
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/callengine/callengine/internal/webhook"
)

// Client returns one that gives the requests of tools a span and a traceparent. It is nil if t is.
func (t *Tracer) Client() *http.Client {
	if t == nil {
		return nil
	}
	return &http.Client{Transport: transport{t}}
}

type transport struct{ *Tracer }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	origin, ok := webhook.OriginOf(request.Context())
	c := t.find(origin.SessionID)
	if !ok || c == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	// The path and the query may hold values. Only the team's author chooses the host.
	ctx, span := t.spans.Start(trace.ContextWithSpan(request.Context(), c.toolAt(origin.Agent, origin.Tool, origin.StartedAt)), request.Method,
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("http.request.method", request.Method), attribute.String("server.address", request.URL.Hostname())))
	defer span.End()
	if request.Header.Get("Traceparent") == "" {
		request = request.Clone(ctx)
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	}
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		span.SetStatus(codes.Error, "")
	}
	return response, err
}
