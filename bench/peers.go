package main

import (
	"math"
	"path/filepath"

	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

// Few enough calls that one Python process is not short of CPU.
const peerCalls = 2

const starvedPercent = 5 // of frames late

// void is the figure of a run that cannot be compared. It meets no target.
var void = bench.Figure(math.NaN())

func (s *sheet) python(o bench.Options, script string, args ...string) bench.Options {
	o.Peer = append([]string{s.flags.Python, "-B", filepath.Join("bench", "peers", script)}, args...)
	return o
}

func ours(value bench.Figure) bench.Bar {
	return bench.Bar{Label: "callengine", Value: value, Ours: true}
}

func peersRow(s *sheet) {
	s.compare(bench.Silent, "Source says nothing: finished tool call to target heard", 0.55, func(step bench.Step) bench.Figure { return step.ToTarget.P50 })
	s.compare(bench.Line, "Source says a 2 s line: silence before the target", 0.1, func(step bench.Step) bench.Figure { return step.Silence.P50 })
}

func (s *sheet) compare(handoff bench.Handoff, title string, limit bench.Figure, median func(bench.Step) bench.Figure) {
	o := load(peerCalls, 15, handoff)
	own := ours(median(s.step("callengine, "+string(handoff), o)))
	bars, best := []bench.Bar{own}, bench.Bar{Label: "no peer", Value: bench.Figure(math.Inf(1))}
	for _, peer := range []struct{ name, script string }{
		{"LiveKit Agents", "livekit_peer.py"}, {"Pipecat", "pipecat_peer.py"}, {"OpenAI Agents SDK", "openai_peer.py"},
	} {
		result := s.run(peer.name+", "+string(handoff), s.python(o, peer.script))
		bar := bench.Bar{Label: peer.name, Value: median(result.Steps[0])}
		if late := result.Steps[0].LatePercent; late > starvedPercent {
			s.atMost("Late frames of "+peer.name+", which was short of CPU and may be quicker than shown", late, starvedPercent, 0, "%")
		}
		// The model says whether the voice changed.
		if result.Openings.Count > 0 && result.Openings.NewVoice == 0 {
			bar.Label += " (same voice)"
		} else if !bar.Value.Finite() {
			best = bench.Bar{Label: peer.name, Value: void} // it may have been the best
		} else if bar.Value < best.Value {
			best = bar
		}
		bars = append(bars, bar)
	}
	s.chart(title+", median", " ms", 0, bars...)
	s.atMost(title+", against "+best.Label+", the best peer with a new voice", own.Value/best.Value, limit, 2, "×")
}

// cost is void for a process that fell behind, and so did less work.
func cost(step bench.Step) bench.Figure {
	if step.SpeakingPercent < 40 {
		return void
	}
	return step.CPUPercent
}

// cpuRow compares at equal loads, since a call costs less when there are more.
func cpuRow(s *sheet) {
	var bars []bench.Bar
	compare := func(setting, name string, o, peer bench.Options, limit bench.Figure) {
		own, theirs := cost(s.step("callengine, "+setting, o)), cost(s.step(name+", "+setting, peer))
		s.atMost("CPU per call against "+name+", "+setting, own/theirs, limit, 2, "×")
		bars = append(bars, bench.Bar{Label: "callengine, " + setting, Value: own, Ours: true}, bench.Bar{Label: name + ", " + setting, Value: theirs})
	}
	for _, codec := range []media.Codec{media.Opus, media.PCMU} {
		o := withCodec(load(30, 10, bench.None), codec)
		bridge := o
		bridge.Peer = []string{s.flags.Bridge}
		compare("30 "+codec.String()+" calls", "the bare bridge", o, bridge, 1.2)
	}
	o := load(peerCalls, 10, bench.None)
	compare("2 opus calls", "Pipecat", o, s.python(o, "pipecat_peer.py", "solo"), 0.2)
	s.chart("CPU per call, agent speaking half the time", "% of a core", 2, bars...)
}
