package bench

import (
	"fmt"
	"runtime"
	"time"
)

// Result is a run's report.
type Result struct {
	Time     time.Time `json:"time"`
	Model    string    `json:"model"` // always "scripted"
	Machine  Machine   `json:"machine"`
	Settings Settings  `json:"settings"`
	FloorMS  Figure    `json:"floor_ms"`
	Openings Openings  `json:"openings"`
	Steps    []Step    `json:"steps"`
	Capacity *Capacity `json:"capacity,omitempty"` // of a ramp
}

// Machine is where the callers and the model ran.
type Machine struct {
	Platform string `json:"platform"`
	Cores    int    `json:"cores"`
	Go       string `json:"go"`
}

// Settings are the options that shape the figures, without any secret.
type Settings struct {
	Engine        string   `json:"engine"` // own, server or peer
	Redis         string   `json:"redis,omitempty"`
	EngineCores   int      `json:"engine_cores,omitempty"`
	MaxCalls      int      `json:"max_calls,omitempty"`
	Line          string   `json:"line"`
	Codec         string   `json:"codec"`
	Profile       string   `json:"profile"`
	CheckedModel  *string  `json:"checked_model,omitempty"`  // whose delays were read from the file Profile
	AssumedDelays []string `json:"assumed_delays,omitempty"` // that the file lacks
	Detector      string   `json:"detector,omitempty"`       // a peer leaves turns to the model
	Callers       string   `json:"callers"`                  // speech or tones
	Handoff       Handoff  `json:"handoff"`
	Policy        string   `json:"policy"`
	PauseMS       int64    `json:"handoff_pause_ms"`
	Turns         int      `json:"turns,omitempty"`
	Seconds       float64  `json:"seconds,omitempty"` // of each step
}

// Openings tell what the model was given at handoffs to the second agent.
type Openings struct {
	Count        int `json:"count"`
	NewVoice     int `json:"with_new_voice"`
	Summary      int `json:"with_summary"`
	ContextBytes int `json:"most_context_bytes"`
}

// Capacity is the last step of a ramp that the engine carried.
type Capacity struct {
	Calls int `json:"calls"` // 0 if it did not carry the first
	// PerCore is Calls over the cores that the engine kept busy. It is a
	// projection wherever that was less than one.
	PerCore Figure `json:"calls_per_busy_core"`
	// Exceeded is false if the ramp ended before a step that was too much.
	Exceeded bool `json:"exceeded"`
}

func newResult(o Options, steps []Step, openings []opening) *Result {
	r := &Result{
		Time: time.Now().UTC().Truncate(time.Second), Model: "scripted", Steps: steps,
		Machine:  Machine{runtime.GOOS + "/" + runtime.GOARCH, runtime.NumCPU(), runtime.Version()},
		Settings: o.settings(), FloorMS: milliseconds(floor(o.delays())),
	}
	for _, opened := range openings {
		r.Openings.add(opened)
	}
	if o.Ramp > 0 {
		r.Capacity = &Capacity{PerCore: unmeasured}
		for _, step := range steps {
			if r.Capacity.Exceeded = !step.Carried(); r.Capacity.Exceeded {
				break
			}
			r.Capacity.Calls, r.Capacity.PerCore = step.Calls, Figure(step.Calls)/step.EngineCores
		}
	}
	return r
}

func (o *Openings) add(opened opening) {
	o.Count++
	if opened.NewVoice {
		o.NewVoice++
	}
	if opened.Summary {
		o.Summary++
	}
	o.ContextBytes = max(o.ContextBytes, opened.ContextBytes)
}

func (o Options) settings() Settings {
	s := Settings{
		EngineCores: o.EngineCores, MaxCalls: o.MaxCalls, Codec: o.Codec.String(), Profile: o.Profile,
		Line: "webrtc", Handoff: o.Handoff, Policy: o.Policy, PauseMS: o.Pause.Milliseconds(), Turns: o.Turns,
		Detector: string(o.detector()), Callers: "tones",
	}
	if o.speech() {
		s.Callers = "speech"
	}
	if m := o.Measured; m != nil {
		s.CheckedModel, s.AssumedDelays = &m.Model, m.Assumed
	}
	switch {
	case o.Server != "":
		s.Engine = "server"
	case o.Peer != nil:
		s.Engine, s.Detector = "peer", ""
	case o.Redis != "":
		s.Engine, s.Redis = "own", "external"
	default:
		s.Engine, s.Redis = "own", "embedded"
	}
	if o.SIP {
		s.Line = "sip"
	}
	if o.Turns == 0 {
		s.Seconds = o.Duration.Seconds()
	}
	return s
}

// Err tells of failed calls and handoffs, except in a ramp, which looks for them.
func (r *Result) Err() error {
	if s := r.Steps[0]; r.Capacity == nil && s.FailedCalls+s.FailedHandoffs > 0 {
		return fmt.Errorf("%d of %d calls and %d of %d handoffs failed", s.FailedCalls, s.Calls, s.FailedHandoffs, s.Handoffs)
	}
	return nil
}
