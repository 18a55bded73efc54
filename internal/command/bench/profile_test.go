package bench

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/callengine/callengine/internal/sim/scripted"
)

func TestAProfileIsTheFirstModelThatWasMeasured(t *testing.T) {
	const report = `{"models": [{"name": "down", "delays_ms": {"connect": null}},
		{"name": "main", "ok": true, "delays_ms": {"connect": 410, "latency": 12.5, "first_audio": 0, "summary": null}}]}`
	want := scripted.Standard
	want.Connect, want.Latency, want.FirstAudio = 410*time.Millisecond, 12500*time.Microsecond, 0
	fromPowerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(report)
	for _, text := range []string{report, "\ufeff" + report, fromPowerShell} {
		got, err := readReport(strings.NewReader(text))
		if err != nil || got.Model != "main" || got.Delays != want || strings.Join(got.Assumed, " ") != "arguments summary transcription per_item" {
			t.Errorf("got %+v and %v", got, err)
		}
	}
}

func TestABadProfileSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "not what `callengine check --json` prints",
		"ok  main  key":                  "not what `callengine check --json` prints",
		`{"steps": []}`:                  "no entry of `models`",
		`{"models": [{"name": "down"}]}`: "no entry of `models`",
		`{"models": [{"delays_ms": {"connect": "1s"}}]}`:              "delays_ms",
		`{"models": [{"name": "a", "delays_ms": {"latency": -1}}]}`:   "model \"a\" has a `latency` of -1 ms",
		`{"models": [{"name": "a", "delays_ms": {"connect": 1e30}}]}`: "under 15s",
	} {
		if _, err := readReport(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
