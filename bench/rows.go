package main

import (
	"fmt"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/command/bench"
	"github.com/callengine/callengine/internal/line/media"
)

var rows = []struct {
	name    string
	measure func(*sheet)
}{
	{"wait", waitRow}, {"peers", peersRow}, {"cpu", cpuRow},
	{"capacity", func(s *sheet) { s.capacity(agents.DetectLoudness, 3) }},
	{"capacity-voice", func(s *sheet) { s.capacity(agents.DetectVoice, 1) }},
	{"announced", announcedRow}, {"sip", sipRow}, {"memory", memoryRow},
}

// load is Opus calls on the standard profile, with a summary and a team file's defaults.
func load(calls, seconds int, handoff bench.Handoff) bench.Options {
	return bench.Options{
		Calls: calls, Duration: time.Duration(seconds) * time.Second, Handoff: handoff, Profile: "standard", Policy: "summary",
		Detector: agents.DetectVoice, Pause: 150 * time.Millisecond,
	}
}

func withCodec(o bench.Options, codec media.Codec) bench.Options {
	o.Codec = codec
	return o
}

func ms(f bench.Figure) string { return f.Format(0, " ms") }

func (s *sheet) spread(name string, d bench.Distribution) {
	s.add(name, ms(d.P50), ms(d.P95), ms(d.Max), fmt.Sprint(len(d.Samples)))
}

func waitRow(s *sheet) {
	s.add("From the caller's last word to", "Median", "p95", "Longest", "Turns")
	wait := func(name string, d bench.Distribution, target bench.Figure) {
		s.spread(name, d)
		s.atMost(name, d.P50, target, 0, " ms")
	}
	o := load(50, 20, bench.Silent)
	summary := s.step("summary", o)
	wait("An ordinary reply", summary.ReplyWait, 680)
	wait("The next agent, under `summary`", summary.HandoffWait, 1220)

	o.Policy = "transcript"
	wait("The next agent, under `transcript`", s.step("transcript", o).HandoffWait, 1020)

	o.Policy, o.Profile = "summary", "field"
	field := s.step("field", o)
	s.spread("An ordinary reply, `field` profile", field.ReplyWait)
	wait("The next agent, under `summary`, `field` profile", field.HandoffWait, 3170)
	s.spread("The working sound in that wait", field.WorkingSound)
	s.atLeast("Handoffs on `field` with the working sound (median from "+ms(field.WorkingSound.P50)+")", len(field.WorkingSound.Samples), field.Handoffs)
}

func announcedRow(s *sheet) {
	s.add("With `handoff_pause: 0s`", "Median", "p95", "Longest", "Handoffs")
	o := load(50, 20, bench.Line)
	o.Pause = 0
	d := s.step("line", o).Silence
	s.spread("Silence after the source's 2 s line; 50 calls", d)
	s.atMost("Silence after the source's line, median", d.P50, 20, 0, " ms")
	s.atMost("The same, p99", d.P99, 60, 0, " ms")

	o = load(20, 15, bench.Message)
	o.Profile, o.Pause = "field", 0
	d = s.step("message", o).LongestSilence
	s.spread("Longest silence from the tool call on, with a 2 s `message`; `field` profile, 20 calls", d)
	s.atMost("Longest silence with a `message`, worst handoff", d.Max, 300, 0, " ms")
}

func sipRow(s *sheet) {
	o := withCodec(load(20, 15, bench.Silent), media.PCMU)
	o.SIP = true
	step := s.step("sip", o)
	s.add("On SIP, from the caller's last word to", "Median", "p95", "Longest", "Turns")
	s.spread("An ordinary reply", step.ReplyWait)
	s.spread("The next agent, under `summary`", step.HandoffWait)
}

func memoryRow(s *sheet) {
	step := s.step("opus", load(50, 72, bench.None))
	s.add("Memory for each call", "Resident", "Live")
	s.add("50 Opus calls, after 72 s", step.ResidentKiB.Format(0, " KiB"), step.LiveKiB.Format(0, " KiB"))
	s.atMost("Resident memory per call, Opus", step.ResidentKiB, 3<<10, 0, " KiB")
}
