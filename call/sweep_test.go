package call_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/calltest/providers"
)

// switchLength runs from the end of the caller's turn until the target has
// begun to speak.
const switchLength = 1200 * ms

// shortestTurn is speech that is sure to count over an agent. Gemini gives no words
// without a reply, so there its length alone tells it from an "okay".
var shortestTurn = map[string]time.Duration{"openai": 300 * ms, "cascade": 300 * ms, "gemini": 640 * ms}

// Each provider is disturbed at every step under the first policy, with the engine
// finding the turns. The rest are tried so many steps apart.
var stepsApart = flag.Int("steps-apart", 8, "1 to disturb every switch at every step, under every policy")

// disturbances each do one thing at a moment of a switch, and check the rest of the call.
var disturbances = map[string]func(r *calltest.Rig, provider string){
	"barge-in": func(r *calltest.Rig, provider string) {
		r.Speak("one more thing", shortestTurn[provider])
		r.RestFor(1500*ms + shortestTurn[provider] - 300*ms)
		transcript := r.Transcript()
		at := slices.Index(transcript, "caller: one more thing")
		if at != len(transcript)-2 || !strings.HasSuffix(transcript[at+1], "answers ONE MORE THING") {
			r.T.Errorf("the words were not recorded once and answered once: %q", transcript)
		}
		expectAtMostOneOutcome(r)
	},
	"hang-up": func(r *calltest.Rig, _ string) {
		r.HangUp()
		r.Expect("call.ended", `{"reason":"caller_hangup"}`)
		expectAtMostOneOutcome(r)
	},
	"source lost": func(r *calltest.Rig, _ string) {
		r.Drop("A")
		r.RestFor(1500 * ms)
		expectAnswered(r)
		expectAtMostOneOutcome(r)
	},
	"target lost": func(r *calltest.Rig, _ string) {
		r.Drop("B")
		r.RestFor(1500 * ms)
		expectAnswered(r)
		r.Expect("agent.handoff", `{"to_name":"B"}`)
		r.Expect("agent.handoff_failed")
	},
}

func TestADisturbanceAtEveryStepOfASwitch(t *testing.T) {
	for i, policy := range []string{"context: summary", "context: transcript", "context: none", "context: none, recent_turns: 1"} {
		config := calltest.Config{Team: pair(t, policy), Profile: scripted.Standard, Script: answerTheLastLine}
		everyStep := i == 0 && calltest.Detector != agents.DetectProvider
		for _, provider := range providersInThisRun() {
			if *stepsApart > 1 && i > 0 && provider != "openai" {
				continue
			}
			for name, disturb := range disturbances {
				for step := range int(switchLength/audio.FrameDuration) + 1 {
					if at := time.Duration(step) * audio.FrameDuration; everyStep || (step+i**stepsApart/4)%*stepsApart == 0 {
						t.Run(fmt.Sprintf("%s/%s/%s/%v", provider, policy, name, at), func(t *testing.T) {
							calltest.Run(t, providers.On(provider, config), func(r *calltest.Rig) { disturbAt(r, provider, at, disturb) })
						})
					}
				}
			}
		}
	}
}

func disturbAt(r *calltest.Rig, provider string, at time.Duration, disturb func(*calltest.Rig, string)) {
	r.Reply("A", do(say("Putting you through", 500*ms), toB))
	r.Speak("I need billing", 200*ms)
	r.Until("the source's reply", func() bool { return len(r.Asked()) > 0 })
	if r.EngineTurns() { // it may have been asked for before the turn ended
		time.Sleep(time.Until(r.Said("I need billing").End.Add(530 * ms)))
	}
	time.Sleep(at)
	if disturb(r, provider); provider == "openai" { // the other servers refuse a call with no result
		r.CheckResults()
	}
	expectNothingGarbled(r)
}

// answerTheLastLine is for providers that join the engine's notes to the caller's turn.
func answerTheLastLine(agent string, c scripted.Context) (scripted.Reply, bool) {
	return do(say(agent+" answers ONE MORE THING", calltest.AnswerLength)), strings.Contains(c.Last().Text, "\n") && strings.HasSuffix(c.Last().Text, "one more thing")
}

func expectAtMostOneOutcome(r *calltest.Rig) {
	if outcomes := r.Events("agent.handoff", "agent.handoff_failed"); len(outcomes) > 1 {
		r.T.Errorf("one request had these outcomes: %v", outcomes)
	}
}

// expectAnswered checks that an agent has had the last word, and said it whole.
func expectAnswered(r *calltest.Rig) {
	r.T.Helper()
	transcript := slices.DeleteFunc(r.Transcript(), func(line string) bool { return strings.HasSuffix(line, "[backchannel]") })
	if last := append([]string{"caller:"}, transcript...)[len(transcript)]; strings.HasPrefix(last, "caller:") || strings.HasSuffix(last, "—") {
		r.T.Errorf("the caller was left waiting: %q", transcript)
	}
	r.Expect("call.ended")
}

func expectNothingGarbled(r *calltest.Rig) {
	r.T.Helper()
	if strings.Contains(r.Dump(), "garbled") {
		r.T.Errorf("part of a turn was lost or doubled: %q", r.Transcript())
	}
}
