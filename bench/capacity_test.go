package main

import (
	"testing"

	"github.com/callengine/callengine/internal/command/bench"
)

func TestCapacityStopsAtAStepThatOnlyLooksCarried(t *testing.T) {
	good := bench.Step{Calls: 50, SpeakingPercent: 50, EngineCores: 0.5}
	for name, next := range map[string]bench.Step{
		"late frames":        {Calls: 75, SpeakingPercent: 50, EngineCores: 0.8, LatePercent: 1},
		"punctual silence":   {Calls: 75, SpeakingPercent: 20, EngineCores: 0.8},
		"more than one core": {Calls: 75, SpeakingPercent: 50, EngineCores: 1.1},
	} {
		if got := carriedOnOneCore([]bench.Step{good, next}); got.Calls != good.Calls {
			t.Errorf("%s: %d calls were carried", name, got.Calls)
		}
	}
}
