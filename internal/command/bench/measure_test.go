package bench

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/tone"
)

func at(ms int) time.Time { return time.Unix(1000, 0).Add(time.Duration(ms) * time.Millisecond) }

func TestMeasuresOfAHandoff(t *testing.T) {
	target := cast[1].tone
	calls := []toolCall{{Begun: at(-3000), Finished: at(-2800)}, {Begun: at(2000), Finished: at(2250)}}
	for name, c := range map[string]struct {
		sounds []sound
		want   wait
	}{
		"unannounced": {[]sound{{target, at(2750), at(3000), 12}}, wait{500, 1750, 750}},
		"a line that began before the tool call": {
			[]sound{{farewellTone, at(1500), at(3500), 100}, {target, at(3500), at(4000), 25}}, wait{1250, 0, 0},
		},
		"a message with a hole in it": {
			[]sound{{farewellTone, at(2125), at(3000), 44}, {farewellTone, at(3500), at(4000), 25}, {target, at(4250), at(5000), 38}}, wait{2000, 250, 500},
		},
		"the source carries on": {[]sound{{cast[0].tone, at(2750), at(3000), 12}}, failed},
	} {
		a := attempt{target: target, asked: at(0), spoken: at(1000), sounds: c.sounds}
		if got := a.measure(calls); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFailuresAreTheSlowestInEveryReport(t *testing.T) {
	met := &tally{failures: map[string]int{"<lost>": 2}, attempts: []attempt{{target: 1, asked: at(0)}}}
	for range 48 {
		met.attempts = append(met.attempts, attempt{target: 1, asked: at(0), spoken: at(0), sounds: []sound{{1, at(1000), at(2000), 50}}})
	}
	step := Step{Calls: 50}
	step.count(met, map[int][]toolCall{0: {{Begun: at(250), Finished: at(500)}}}, Silent)
	if d := step.ToTarget; step.Handoffs != 50 || step.FailedHandoffs != 2 || d.P95 != 500 || d.P99 != never {
		t.Errorf("got %+v", step)
	}

	result := newResult(quick(), []Step{step}, nil)
	var table, page strings.Builder
	data, err := json.Marshal(result)
	if err != nil || result.WriteTable(&table) != nil || result.WriteHTML(&page) != nil || result.Err() == nil {
		t.Fatalf("want three reports and an error for the failures (%v)", err)
	}
	for report, wanted := range map[string][]string{
		string(data):   {`"model":"scripted"`, `"p95":500,"p99":null`},
		table.String(): {"model is scripted", "500 ms   failed", "2 failed: <lost>"},
		page.String():  {"model is scripted", "<td>failed</td>", "2 failed: &lt;lost&gt;", "<polyline"},
	} {
		for _, want := range wanted {
			if !strings.Contains(report, want) {
				t.Errorf("no %q in\n%s", want, report)
			}
		}
	}
}

func TestCapacityIsTheLastStepCarried(t *testing.T) {
	o := quick()
	o.Ramp = 10
	steps := []Step{{Calls: 10, EngineCores: 0.125}, {Calls: 20, EngineCores: 0.5, LatePercent: 0.9}, {Calls: 30, LatePercent: 0.5, HolePercent: 0.5}}
	if got := *newResult(o, steps, nil).Capacity; got != (Capacity{20, 40, true}) {
		t.Errorf("got %+v", got)
	}
}

func TestLateAndMissingFrames(t *testing.T) {
	e := &ear{codec: media.PCMU}
	hear := func(number, arrival, id int) {
		wrapping := uint32(number-2) * 160
		e.hear(at(arrival), &rtp.Header{Timestamp: wrapping}, tone.Frame(audio.PCMU, id))
	}
	hear(0, 5, tone.Silence)
	hear(1, 20, 3) // the promptest, which sets the schedule
	hear(2, 45, 3)
	hear(3, 85, 3)  // late
	hear(6, 120, 4) // after two that never came
	if got, want := e.frames(at(125)), (frameCount{due: 7, late: 3, spoken: 4}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := e.frames(at(1125)); got.late != 3+49 {
		t.Errorf("after a second of nothing: %+v", got)
	}
	if got := e.heard(); len(got) != 3 || got[0] != (sound{3, at(20), at(65), 2}) {
		t.Errorf("heard %v", got)
	}
}

func TestPunctualSilenceInMidSpeechIsAHole(t *testing.T) {
	e := &ear{codec: media.PCMU}
	const quiet, newTurn = tone.Silence, -1
	for i, id := range []int{quiet, 3, quiet, quiet, 3, quiet, 4, quiet, newTurn, 4} {
		if id == newTurn {
			e.forget()
			id = quiet
		}
		e.hear(at(20*i), &rtp.Header{Timestamp: uint32(160 * i)}, tone.Frame(audio.PCMU, id))
	}
	if got, want := e.frames(at(180)), (frameCount{due: 10, spoken: 4, holes: 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALineCutShortDoesNotPassForNoSilence(t *testing.T) {
	met := &tally{}
	for _, frames := range []int{100, 99, 50} {
		met.attempts = append(met.attempts, attempt{target: 1, asked: at(0), spoken: at(0), sounds: []sound{
			{farewellTone, at(3000 - 20*frames), at(3000), frames}, {1, at(3000), at(3020), 1},
		}})
	}
	o, step := quick(), Step{Calls: 3}
	o.Handoff = Line
	step.count(met, map[int][]toolCall{0: {{Begun: at(250), Finished: at(500)}}}, o.Handoff)
	if got := strings.Join(newResult(o, []Step{step}, nil).remarks(), " "); !strings.Contains(got, "the line was not heard whole in 1 of 3") {
		t.Errorf("got %q", got)
	}
}

func TestEachStepOfARampHandsOffOnlyAtItsFullLoad(t *testing.T) {
	c := newCrowd(t.Context(), quick(), nil, nil)
	defer c.close()
	for _, load := range []int{2, 4} {
		c.beginStep(load)
		if c.arrive(); c.handing {
			t.Errorf("handoffs with %d of %d calls up", load-1, load)
		}
		if c.arrive(); !c.handing {
			t.Errorf("no handoffs with all %d calls up", load)
		}
	}
}

func TestARampThatEndsInTimeHasNotFoundTheCapacity(t *testing.T) {
	o := quick()
	o.Ramp = 10
	steps := []Step{{Calls: 10}, {Calls: 20}, {Calls: 30, LatePercent: 2}}
	for n, want := range map[int]string{2: "not found: the ramp ended at 20 calls", 3: "Capacity: 20 calls"} {
		if got := strings.Join(newResult(o, steps[:n], nil).remarks(), " "); !strings.Contains(got, want) {
			t.Errorf("after %d steps: %q", n, got)
		}
	}
}

func TestRequestsSurviveTheLine(t *testing.T) {
	for speech, voice := range map[bool]func(request, audio.Format) []byte{false: request.inTones, true: request.inSpeech} {
		for _, want := range []request{{0, 0}, {157, 1}, {maxCalls, anAnswer}} {
			spoken := append(roomNoise(audio.PCM24)[:480], voice(want, audio.PCM24)...) // off the frames' grid
			if got, ok := hearRequest(audio.PCMU, audio.Convert(audio.PCM24, audio.PCMU, spoken), speech); !ok || got != want {
				t.Errorf("speech %t: said %v, heard %v", speech, want, got)
			}
		}
	}
}

func TestTheWorkingSoundIsNoReply(t *testing.T) {
	e, target := &ear{codec: media.PCMU}, cast[1].tone
	blur := audio.PCMU.Encode(nil, slices.Repeat([]int16{4000}, 160))
	for i := range 151 {
		sound := tone.Frame(audio.PCMU, tone.Silence)
		switch {
		case i == 150:
			sound = tone.Frame(audio.PCMU, target)
		case i == 10, i >= 100 && i < 110: // the end of a tone, and the first note
			sound = blur
		case i >= 110:
			sound = tone.Frame(audio.PCMU, workingTone)
		}
		e.hear(at(20*i), &rtp.Header{Timestamp: uint32(160 * i)}, sound)
	}
	a := attempt{target: target, asked: at(-1000), spoken: at(0), sounds: e.heard(), working: e.workingSince()}
	var step Step
	step.count(&tally{attempts: []attempt{a}, questions: []attempt{a, {target: target}}}, map[int][]toolCall{0: {{Begun: at(250), Finished: at(500)}}}, Silent)
	if step.HandoffWait.P50 != 3000 || step.Silence.P50 != 3000 || step.WorkingSound.P50 != 2000 {
		t.Errorf("got %+v", step)
	}
	if d := step.ReplyWait; d.P50 != 3000 || d.Max != never || step.FailedReplies != 1 {
		t.Errorf("want one reply and one that never came, got %+v", step)
	}
}
