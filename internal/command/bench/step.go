package bench

import (
	"slices"
	"time"
)

// Step is what was measured at one load.
type Step struct {
	Calls       int            `json:"calls"`   // placed and not refused
	Refused     int            `json:"refused"` // with 503
	FailedCalls int            `json:"failed_calls"`
	Failures    map[string]int `json:"failures"` // calls, by cause

	Replies       int          `json:"replies"` // ordinary ones, that were timed
	FailedReplies int          `json:"failed_replies"`
	ReplyWait     Distribution `json:"reply_wait_ms"` // from the caller's last word to the reply's first frame

	Handoffs       int `json:"handoffs"`
	FailedHandoffs int `json:"failed_handoffs"`
	// CutLines are handoffs whose line or message was not heard whole. Their
	// silence may be short for the wrong reason.
	CutLines int `json:"cut_lines"`
	// Each of these ends at the arrival of the target's first frame.
	HandoffWait    Distribution `json:"handoff_wait_ms"`    // from the caller's last word
	ToTarget       Distribution `json:"to_target_ms"`       // from the finished tool call
	Silence        Distribution `json:"silence_ms"`         // from the last sound, the caller's or the source's
	LongestSilence Distribution `json:"longest_silence_ms"` // of those since the tool call began
	// WorkingSound is from the caller's last word to the working sound, in the
	// handoffs that had it. No other figure takes it for sound.
	WorkingSound Distribution `json:"working_sound_ms"`

	LatePercent       Figure `json:"late_frames_percent"`
	HolePercent       Figure `json:"holes_percent"` // of frames: punctual, but silent in mid-speech
	EngineLatePercent Figure `json:"engine_late_frames_percent"`
	SpeakingPercent   Figure `json:"agent_speaking_percent"`

	CPUPercent   Figure `json:"cpu_percent_per_call"` // of one core
	EngineCores  Figure `json:"engine_cores"`
	CallersCores Figure `json:"callers_cores"`
	ModelCores   Figure `json:"model_cores"`

	ResidentKiB Figure `json:"resident_kib_per_call"`
	LiveKiB     Figure `json:"live_kib_per_call"` // heap and stacks, after a collection
	TextKiB     Figure `json:"text_kib_per_call"` // said so far
}

func newStep(calls int, first, last sample) Step {
	frames, engine := last.frames.minus(first.frames), last.engine.cores(first.engine)
	return Step{
		Calls:             calls,
		LatePercent:       percent(max(0, frames.late), frames.due),
		HolePercent:       percent(frames.holes, frames.due),
		EngineLatePercent: 100 * last.engine.since(first.engine, lateFrames) / Figure(frames.due),
		SpeakingPercent:   percent(frames.spoken, frames.due),
		CPUPercent:        100 * engine / Figure(calls),
		EngineCores:       engine,
		CallersCores:      last.callers.cores(first.callers),
		ModelCores:        last.model.cores(first.model),
	}
}

// inTime counts holes too: an engine can keep its clock and have nothing to play.
func (s Step) inTime() bool { return s.LatePercent+s.HolePercent < latePercent }

// Carried reports whether the engine bore the load.
func (s Step) Carried() bool {
	return s.inTime() && s.FailedCalls+s.FailedHandoffs == 0
}

// count adds what the callers met. A call that failed before or between its
// handoffs counts as one failed handoff.
func (s *Step) count(t *tally, toolCalls map[int][]toolCall, handoff Handoff) {
	s.Refused, s.Failures = t.refused, t.failures
	for _, calls := range t.failures {
		s.FailedCalls += calls
	}
	var waits, working, toTarget, silence, longest []Figure
	add := func(w wait) {
		toTarget, silence, longest = append(toTarget, w.toTarget), append(silence, w.silence), append(longest, w.longest)
		if s.Handoffs++; w == failed {
			s.FailedHandoffs++
			waits = append(waits, never)
		}
	}
	for _, a := range t.attempts {
		w := a.measure(toolCalls[a.caller])
		if w != failed {
			waits = append(waits, a.wait())
		}
		if !a.working.IsZero() {
			working = append(working, milliseconds(a.working.Sub(a.spoken)))
		}
		if add(w); w != failed && (handoff == Line || handoff == Message) && !a.heardLine() {
			s.CutLines++
		}
	}
	for handoff != None && s.FailedHandoffs < s.FailedCalls {
		add(failed)
	}
	s.ToTarget, s.Silence, s.LongestSilence = distribute(toTarget), distribute(silence), distribute(longest)
	s.HandoffWait, s.WorkingSound = distribute(waits), distribute(working)
	s.countReplies(t.questions)
}

func (s *Step) countReplies(questions []attempt) {
	var waits []Figure
	for _, a := range questions {
		if waits = append(waits, a.wait()); a.wait() == never {
			s.FailedReplies++
		}
	}
	s.Replies, s.ReplyWait = len(waits), distribute(waits)
}

// wait is from the caller's last word to the first sound of the agent who was to answer.
func (a attempt) wait() Figure {
	for _, s := range a.sounds {
		if s.tone == a.target && s.start.After(a.spoken) {
			return milliseconds(s.start.Sub(a.spoken))
		}
	}
	return never
}

// wait is one handoff's three times, in milliseconds.
type wait struct{ toTarget, silence, longest Figure }

var failed = wait{never, never, never}

// heardLine allows for a frame at each end that the line fills only in part.
func (a attempt) heardLine() bool {
	frames := 0
	for _, s := range a.sounds {
		if s.tone == farewellTone {
			frames += s.frames
		}
	}
	return frames >= int(farewellLength/frame)-2
}

// measure takes all the tool calls that the model made for the caller.
func (a attempt) measure(calls []toolCall) wait {
	heard := slices.IndexFunc(a.sounds, func(s sound) bool { return s.tone == a.target })
	called := slices.IndexFunc(calls, func(c toolCall) bool { return c.Begun.After(a.asked) })
	if heard < 0 || called < 0 {
		return failed
	}
	call, target := calls[called], a.sounds[heard].start
	var silence, longest time.Duration
	quietFrom := a.spoken
	for _, s := range a.sounds[:heard+1] {
		silence = max(0, s.start.Sub(quietFrom))
		longest = max(longest, min(silence, s.start.Sub(call.Begun)))
		if s.end.After(quietFrom) {
			quietFrom = s.end
		}
	}
	return wait{milliseconds(target.Sub(call.Finished)), milliseconds(silence), milliseconds(longest)}
}
