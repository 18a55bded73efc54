package main

import (
	"fmt"
	"strings"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

// capacity makes so many ramps with each codec. Only loudness has a target.
func (s *sheet) capacity(detector agents.Detector, ramps int) {
	s.add("With `"+string(detector)+"`", "Calls on one core, in each ramp", "Of the core, at that load")
	for _, c := range []struct {
		name         string
		codec        media.Codec
		target, step int
	}{{"Opus", media.Opus, 100, 25}, {"PCMU", media.PCMU, 200, 50}} {
		o := withCodec(load(c.target, 20, bench.None), c.codec)
		o.Detector, o.EngineCores, o.Ramp, o.RampTo = detector, 1, c.step, c.target+c.step
		if detector == agents.DetectVoice {
			o.Calls -= c.step
		}
		var calls, cores []string
		for i := range ramps {
			name := fmt.Sprintf("%s, ramp %d", c.name, i+1)
			best := s.ramp(name, o)
			o.Calls = min(max(best.Calls, c.step), c.target) // for the next ramp
			found := fmt.Sprint(best.Calls)
			if best.Calls == o.RampTo {
				found += " or more"
			}
			calls, cores = append(calls, found), append(cores, (100*best.EngineCores).Format(0, "%"))
			if detector == agents.DetectLoudness {
				s.atLeast("Calls on one core, "+name, best.Calls, c.target)
			}
		}
		s.add(c.name, strings.Join(calls, ", "), strings.Join(cores, ", "))
	}
}

// ramp goes up from the expected load. If that is too much it goes down, with a
// new engine for each step.
func (s *sheet) ramp(name string, o bench.Options) (best bench.Step) {
	for ; o.Calls > 0 && best.Calls == 0 && s.err == nil; o.Calls -= o.Ramp {
		best = carriedOnOneCore(s.run(fmt.Sprintf("%s, from %d calls", name, o.Calls), o).Steps)
		if o.RampTo = o.Calls - o.Ramp; s.flags.Trial {
			break
		}
	}
	return best
}

// carriedOnOneCore stops at a step whose agents fell behind, or that took more
// than a core.
func carriedOnOneCore(steps []bench.Step) (best bench.Step) {
	for _, step := range steps {
		if !step.Carried() || !cost(step).Finite() || step.EngineCores > 1 {
			break
		}
		best = step
	}
	return best
}
