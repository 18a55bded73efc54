package check

import (
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/llm"
)

// Report is what `check --json` prints.
type Report struct {
	Models []*Model `json:"models"`
}

// Count is the number of checks that ended so.
func (r Report) Count(status Status) (n int) {
	for _, model := range r.Models {
		for _, check := range model.Checks {
			if check.Status == status {
				n++
			}
		}
	}
	return n
}

// Model is the result of one entry of a team's models.
type Model struct {
	Name     string  `json:"name"`
	Provider string  `json:"provider"`
	Checks   []Check `json:"checks"`
	Delays   Delays  `json:"delays_ms"`
	Used     Use     `json:"used"`
}

// Status is how a check ended.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // the provider works, but the model did not do as it was asked
	Failed  Status = "failed"
	Skipped Status = "skipped" // an earlier failure is in the way
)

// Check is one line of the report.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	MS     *int64 `json:"ms"`
	Detail string `json:"detail"`           // what was measured, or the provider's own words
	Advice string `json:"advice,omitempty"` // the edit that mends it
}

// Delays are those of a scripted.Profile: all but Connect and Latency are times
// at the server. One that was not measured is nil.
type Delays struct {
	Connect       *int64 `json:"connect"`
	Latency       *int64 `json:"latency"`
	FirstAudio    *int64 `json:"first_audio"`
	Arguments     *int64 `json:"arguments"`
	Summary       *int64 `json:"summary"`
	Transcription *int64 `json:"transcription"`
	PerItem       *int64 `json:"per_item"`
}

// timings are samples as the client saw them.
type timings struct {
	connect, roundTrip, firstAudio, arguments, summary, history []time.Duration
	// A transcript is timed from the client's commit, or from the server's word that the turn ended.
	textAfterCommit, textAfterStop []time.Duration
}

func (t *timings) delays() Delays {
	var d Delays
	var roundTrip time.Duration
	if len(t.roundTrip) > 0 {
		roundTrip = slices.Min(t.roundTrip) // the others hold more of the server's own work
		d.Latency = ms(roundTrip / 2)
	}
	median := func(samples []time.Duration, less, parts time.Duration) *int64 {
		if len(samples) == 0 {
			return nil
		}
		return ms((slices.Sorted(slices.Values(samples))[(len(samples)-1)/2] - less) / parts)
	}
	d.Connect, d.Arguments, d.Summary = median(t.connect, 0, 1), median(t.arguments, 0, 1), median(t.summary, 0, 1)
	d.FirstAudio, d.PerItem = median(t.firstAudio, roundTrip, 1), median(t.history, roundTrip, historyItems)
	if d.Transcription = median(t.textAfterCommit, roundTrip, 1); d.Transcription == nil {
		d.Transcription = median(t.textAfterStop, 0, 1)
	}
	return d
}

func ms(d time.Duration) *int64 { return new(max(d, 0).Round(time.Millisecond).Milliseconds()) }

// Use is what a provider bills for. Tokens are as far as it reported them.
type Use struct {
	Replies      int `json:"replies"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

func (u *Use) add(more Use) {
	u.Replies += more.Replies
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
}

// meter is a model that counts what its sessions use.
type meter struct {
	llm.Model

	mu   sync.Mutex
	used Use
}

func (m *meter) Open(emit func(llm.Event)) llm.Session {
	return m.Model.Open(func(event llm.Event) {
		var use Use
		switch e := event.(type) {
		case llm.ReplyStarted:
			use.Replies = 1
		case llm.ReplyDone:
			use.InputTokens, use.OutputTokens = e.Usage.InputTokens, e.Usage.OutputTokens
		case llm.Usage:
			use.InputTokens, use.OutputTokens = e.InputTokens, e.OutputTokens
		}
		m.mu.Lock()
		m.used.add(use)
		m.mu.Unlock()
		emit(event)
	})
}

func (m *meter) total() Use {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}
