package main

import (
	"time"

	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

var rows = []struct {
	name    string
	measure func(*sheet)
}{
	{"silent", silentRow}, {"line", lineRow}, {"message", messageRow}, {"history", historyRow}, {"peers", peersRow}, {"cpu", cpuRow},
	{"sip", sipRow}, {"capacity", capacityRow}, {"memory", memoryRow}, {"growth", growthRow},
	{"overload", overloadRow},
}

// load is Opus calls on the standard profile, with a summary and no pause.
func load(calls, seconds int, handoff bench.Handoff) bench.Options {
	return bench.Options{Calls: calls, Duration: time.Duration(seconds) * time.Second, Handoff: handoff, Profile: "standard", Policy: "summary"}
}

func withCodec(o bench.Options, codec media.Codec) bench.Options {
	o.Codec = codec
	return o
}

func silentRow(s *sheet) { s.nearFloor("50 calls", load(50, 20, bench.Silent)) }

func (s *sheet) nearFloor(name string, o bench.Options) (median bench.Figure) {
	result := s.run(name, o)
	d := result.Steps[0].ToTarget
	s.atMost("Finished tool call to target heard, median, "+name, d.P50, 1.10*result.FloorMS, 0, " ms")
	s.atMost("The same, p99", d.P99, 1.25*result.FloorMS, 0, " ms")
	return d.P50
}

func lineRow(s *sheet) {
	d := s.step("50 calls", load(50, 25, bench.Line)).Silence
	s.atMost("Silence after the source's 2 s line, median, 50 calls", d.P50, 20, 0, " ms")
	s.atMost("The same, p99", d.P99, 60, 0, " ms")
}

func messageRow(s *sheet) {
	o := load(20, 15, bench.Message)
	o.Profile = "field"
	s.atMost("Longest silence with a 2 s `message`, field profile, worst handoff", s.step("20 calls", o).LongestSilence.Max, 300, 0, " ms")
}

func historyRow(s *sheet) {
	o := load(20, 1, bench.Silent)
	o.Profile, o.Policy, o.Turns = "field", "transcript", 4
	short := s.step("4 turns", o).ToTarget.P50
	o.Turns = 400
	long := s.step("400 turns", o).ToTarget.P50
	s.atMost("`transcript` after 400 turns ("+long.Format(0, " ms")+") against 4 ("+short.Format(0, " ms")+"), field profile, medians", long/short, 1.15, 2, "×")
}

// sipRow holds both lines to the targets of silentRow.
func sipRow(s *sheet) {
	var bars []bench.Bar
	for _, line := range []string{"WebRTC", "SIP"} {
		o := withCodec(load(20, 20, bench.Silent), media.PCMU)
		o.SIP = line == "SIP"
		median := s.nearFloor(line+", 20 pcmu calls", o)
		bars = append(bars, bench.Bar{Label: "callengine, " + line, Value: median, Ours: true})
	}
	s.chart("By line, 20 pcmu calls: finished tool call to target heard, median", " ms", 0, bars...)
}

func capacityRow(s *sheet) {
	for _, c := range []struct {
		codec  media.Codec
		target int
	}{{media.Opus, 100}, {media.PCMU, 200}} {
		o := withCodec(load(c.target/2, 20, bench.None), c.codec)
		o.EngineCores, o.Ramp, o.RampTo = 1, c.target/4, c.target*5/4
		best := carriedOnOneCore(s.run(c.codec.String(), o).Steps)
		projected := bench.Figure(best.Calls) / best.EngineCores
		s.atLeast("Calls on one core with under 1% of frames late, "+c.codec.String()+" (projected from the engine's CPU: "+projected.Format(0, "")+")",
			bench.Figure(best.Calls), bench.Figure(c.target))
	}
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

func memoryRow(s *sheet) {
	o := load(50, 72, bench.None)
	s.atMost("Resident memory per call, opus", s.step("opus", o).ResidentKiB, 3<<10, 0, " KiB")
	s.atMost("The same, pcmu", s.step("pcmu", withCodec(o, media.PCMU)).ResidentKiB, 1<<10, 0, " KiB")
}

// growthRow makes a call ten times as long in two ways. Speech takes the whole
// path of a turn, but says too little to show above the speech that is queued.
// Typed turns say much, and end at rest after a handoff that passes them all on.
func growthRow(s *sheet) {
	compare := func(what string, short, long bench.Step) {
		s.atMost("Growth of live memory "+what+", against that of the text", long.LiveKiB-short.LiveKiB, long.TextKiB-short.TextKiB, 1, " KiB")
	}
	// Calls are 3.5 s old on average when they are all up, so these last 7.5 s and 75 s.
	compare("from 7.5 s of speech to 75 s", s.step("7.5 s", load(50, 4, bench.None)), s.step("75 s", load(50, 72, bench.None)))

	typed := func(turns int) bench.Options {
		o := load(20, 1, bench.Silent)
		o.Policy, o.Turns = "transcript", turns
		return o
	}
	compare("from 40 typed turns to 400", s.step("40 turns", typed(40)), s.step("400 turns", typed(400)))
}

func overloadRow(s *sheet) {
	o := load(60, 10, bench.Silent)
	o.MaxCalls = 20
	result := s.run("60 calls at a limit of 20", o)
	step := result.Steps[0]
	s.atMost("Calls let in past `--max-calls`, of "+bench.Figure(step.Calls+step.Refused).Format(0, " placed"), bench.Figure(step.Calls-result.Settings.MaxCalls), 0, 0, "")
	s.atMost("Late frames of the calls in progress meanwhile", step.LatePercent, 1, 2, "%")
	s.atMost("Their slowest handoff", step.ToTarget.Max, 1.25*result.FloorMS, 0, " ms")
}
