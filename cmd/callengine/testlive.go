package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/command/teamtest"
	"github.com/callengine/callengine/internal/sound/voicemodel"
)

// runLive returns the result of the first run that failed, or of the last. It has
// failures only if too few runs passed.
func (c testCommand) runLive(ctx context.Context, test *teamtest.Test, meter *live.Meter) (teamtest.Result, error) {
	models, err := live.Connect(test.Team(), meter)
	if err != nil {
		return teamtest.Result{}, err
	}
	defer models.Close()
	how := teamtest.Live{Models: models, Speak: c.Speak, VoiceModel: cmp.Or(c.VoiceModel, voicemodel.Fetch)}
	bar, passes := bench.NewProgress(""), 0
	var shown teamtest.Result
	for done := range c.Repeat {
		bar.Show(safe(test.Name), done, c.Repeat)
		result := test.RunLive(ctx, how)
		if ctx.Err() != nil || result.Unchecked != "" {
			bar.Clear()
			return result, cmp.Or(ctx.Err(), printResult(result, ""))
		}
		elapsed := shown.Elapsed + result.Elapsed
		if len(shown.Failures) == 0 {
			shown = result
		}
		if shown.Elapsed = elapsed; len(result.Failures) == 0 {
			passes++
		}
	}
	bar.Clear()

	judged, rate := shown, fmt.Sprintf("%d of %d passed, %d%%; ", passes, c.Repeat, 100*passes/c.Repeat)
	if float64(passes)/float64(c.Repeat) >= c.MinPass {
		judged.Failures = nil
	}
	if err := printResult(judged, rate); err != nil || len(shown.Failures) == 0 {
		return judged, err
	}
	var lines []string
	if len(judged.Failures) == 0 {
		lines = shown.Lines()
	}
	if err := printLines("      ", append(lines, "the first call that failed:")); err != nil {
		return judged, err
	}
	return judged, printLines("        ", shown.Transcript())
}
