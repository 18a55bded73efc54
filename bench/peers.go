package main

import (
	"fmt"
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

// contender is one product's medians.
type contender struct {
	name                      string
	sameVoice                 bool
	reply, handoff, afterLine bench.Figure
}

func peersRow(s *sheet) {
	s.add("Medians", "New voice", "Last word to an ordinary reply", "Last word to the next agent", "Silence after a 2 s line", "Turns timed")
	all := []contender{
		s.contend("callengine", ""), s.contend("Pipecat", "pipecat_peer.py"),
		s.contend("LiveKit Agents", "livekit_peer.py"), s.contend("OpenAI Agents SDK", "openai_peer.py"),
	}
	panel := func(title string, figure func(contender) bench.Figure) {
		var bars []bench.Bar
		for i, c := range all {
			if c.sameVoice {
				c.name += " (same voice)"
			}
			bars = append(bars, bench.Bar{Label: c.name, Value: figure(c), Ours: i == 0})
		}
		s.chart(title+", median", " ms", 0, bars...)
	}
	panel("The caller's last word to an ordinary reply", func(c contender) bench.Figure { return c.reply })
	panel("The caller's last word to the next agent", func(c contender) bench.Figure { return c.handoff })
	panel("Silence after the source's 2 s line", func(c contender) bench.Figure { return c.afterLine })
	best := bestWithNewVoice(all[1:])
	s.atMost("Last word to the next agent, against "+best.name+", the best peer with a new voice", all[0].handoff/best.handoff, 0.8, 2, "×")
}

// contend measures a peer, or with no script the engine. No peer leaves a pause between voices.
func (s *sheet) contend(name, script string) contender {
	run := func(handoff bench.Handoff, seconds int) *bench.Result {
		o := load(peerCalls, seconds, handoff)
		if o.Pause = 0; script != "" {
			o = s.python(o, script)
		}
		result := s.run(name+", "+string(handoff), o)
		if late := result.Steps[0].LatePercent; late > starvedPercent {
			s.Warnings = append(s.Warnings, name+" had "+late.Format(0, "%")+" of its frames late, so it may be quicker than shown.")
		}
		return result
	}
	result, line := run(bench.Silent, 20), run(bench.Line, 10).Steps[0]
	silent := result.Steps[0]
	c := contender{
		name: name, sameVoice: result.Openings.Count > 0 && result.Openings.NewVoice == 0, // the model says so
		reply: silent.ReplyWait.P50, handoff: silent.HandoffWait.P50, afterLine: line.Silence.P50,
	}
	s.add(name, map[bool]string{true: "No", false: "Yes"}[c.sameVoice], ms(c.reply), ms(c.handoff), ms(c.afterLine),
		fmt.Sprintf("%d, %d, %d", silent.Replies, silent.Handoffs, line.Handoffs))
	return c
}

func bestWithNewVoice(peers []contender) contender {
	best := contender{name: "no peer", handoff: void}
	for _, c := range peers {
		switch {
		case c.sameVoice:
		case !c.handoff.Finite():
			return contender{name: c.name, handoff: void} // it may have been the best
		case !best.handoff.Finite() || c.handoff < best.handoff:
			best = c
		}
	}
	return best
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
	s.add("Of a core, for each call", "callengine", "The other", "Ratio")
	var bars []bench.Bar
	compare := func(setting, name string, o, peer bench.Options, limit bench.Figure) {
		own, theirs := cost(s.step("callengine, "+setting, o)), cost(s.step(name+", "+setting, peer))
		s.add(setting+", against "+name, own.Format(2, "%"), theirs.Format(2, "%"), (own/theirs).Format(2, "×"))
		s.atMost("CPU per call against "+name+", "+setting, own/theirs, limit, 2, "×")
		bars = append(bars, bench.Bar{Label: "callengine, " + setting, Value: own, Ours: true}, bench.Bar{Label: name + ", " + setting, Value: theirs})
	}
	for _, codec := range []media.Codec{media.Opus, media.PCMU} {
		o := withCodec(load(30, 10, bench.None), codec)
		bridge := o
		bridge.Peer = []string{s.flags.Bridge}
		compare("30 "+codec.String()+" calls", "the bare bridge", o, bridge, 1.1)
	}
	o := load(peerCalls, 11, bench.None) // two whole turns
	compare("2 opus calls", "Pipecat", o, s.python(o, "pipecat_peer.py", "solo"), 0.2)
	s.chart("CPU per call, agent speaking half the time", "% of a core", 2, bars...)
}
