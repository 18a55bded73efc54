package traces

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestTheVariablesTurnTracesOnOrSayWhyNot(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://collector:4318"
	for variables, want := range map[string]string{
		"":                                   "off",
		"SERVICE_NAME=shop":                  "off",
		endpoint:                             "on",
		"TRACES_EXPORTER=otlp":               "on",
		endpoint + " SDK_DISABLED=TRUE":      "off",
		endpoint + " TRACES_EXPORTER=none":   "off",
		endpoint + " TRACES_EXPORTER=zipkin": "the only exporter",
		endpoint + " EXPORTER_OTLP_PROTOCOL=grpc": "http/protobuf",
		"EXPORTER_OTLP_ENDPOINT=collector:4318":   "as a URL",
	} {
		set := map[string]string{}
		for pair := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(pair, "=")
			set["OTEL_"+name] = value
		}
		var log strings.Builder
		on := Config{Getenv: func(name string) string { return set[name] }, Log: zerolog.New(&log)}.wanted()
		if warned := log.Len() > 0; on != (want == "on") || warned == (want == "on" || want == "off") || warned && !strings.Contains(log.String(), want) {
			t.Errorf("with %q traces are on: %v, and the log has %q; want %s", variables, on, log.String(), want)
		}
	}
}
