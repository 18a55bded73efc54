package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/callengine/callengine/internal/sim/scripted"
)

const maxProfileFile = 16 << 20 // bytes

var profiles = map[string]scripted.Profile{"standard": scripted.Standard, "field": scripted.Field, "zero": scripted.Zero}

// Measured are the delays that callengine check found for one model.
type Measured struct {
	Model   string
	Delays  scripted.Profile
	Assumed []string // the delays that it could not measure
}

// checkedModel is an entry of check's report. A delay that was not measured is null.
type checkedModel struct {
	Name   string              `json:"name"`
	Delays map[string]*float64 `json:"delays_ms"`
}

// ReadProfile reads the first model that has any delay from a report of
// callengine check --json. It gives nil for the name of a built-in profile.
func ReadProfile(name string) (*Measured, error) {
	if _, builtIn := profiles[name]; builtIn {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("--profile is not standard, field, zero or a file: %w", err)
	}
	defer func() { _ = file.Close() }()
	measured, err := readReport(io.LimitReader(file, maxProfileFile))
	if err != nil {
		return nil, fmt.Errorf("--profile %s: %w", name, err)
	}
	return measured, nil
}

func readReport(file io.Reader) (*Measured, error) {
	var report struct {
		Models []checkedModel `json:"models"`
	}
	if err := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).Decode(&report); err != nil {
		return nil, fmt.Errorf("it is not what `callengine check --json` prints: %w", err)
	}
	for _, model := range report.Models {
		if measured, err := model.measured(); measured != nil || err != nil {
			return measured, err
		}
	}
	return nil, errors.New("no entry of `models` has any `delays_ms`: save the output of a `callengine check --json` that reached a model")
}

// measured is nil if no delay was. What is missing stays as in the standard profile.
func (c checkedModel) measured() (*Measured, error) {
	m := &Measured{Model: c.Name, Delays: scripted.Standard}
	p := &m.Delays
	delays := []struct {
		key  string
		into *time.Duration
	}{
		{"connect", &p.Connect}, {"latency", &p.Latency}, {"first_audio", &p.FirstAudio}, {"arguments", &p.Arguments},
		{"summary", &p.Summary}, {"transcription", &p.Transcription}, {"per_item", &p.PerItem},
	}
	for _, d := range delays {
		switch ms := c.Delays[d.key]; {
		case ms == nil:
			m.Assumed = append(m.Assumed, d.key)
		case *ms < 0 || *ms >= float64(patience.Milliseconds()):
			return nil, fmt.Errorf("model %q has a `%s` of %g ms, but a delay must be from 0 to under %s, when a caller gives up", c.Name, d.key, *ms, patience)
		default:
			*d.into = time.Duration(*ms * float64(time.Millisecond))
		}
	}
	if len(m.Assumed) == len(delays) {
		return nil, nil
	}
	return m, nil
}

func (o Options) delays() scripted.Profile {
	if o.Measured != nil {
		return o.Measured.Delays
	}
	return profiles[o.Profile]
}

// floor is the least time from a finished tool call to another session's first
// audio, if that is asked for only then: the call comes down, a request goes
// up, and the audio comes down.
func floor(p scripted.Profile) time.Duration { return 3*p.Latency + p.FirstAudio }

func (s Settings) describeDelays() string {
	if s.CheckedModel == nil {
		return "the " + s.Profile + " profile's delays"
	}
	text := fmt.Sprintf("the delays of %q in %s", *s.CheckedModel, s.Profile)
	if s.AssumedDelays != nil {
		text += ", and the standard profile's for " + strings.Join(s.AssumedDelays, ", ")
	}
	return text
}
