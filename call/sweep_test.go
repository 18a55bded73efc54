package call_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// switchLength runs from the end of the caller's turn until the target has
// begun to speak.
const switchLength = 1200 * ms

// disturbances each do one thing at a moment of a switch, and check the rest of the call.
var disturbances = map[string]func(r *calltest.Rig){
	"barge-in": func(r *calltest.Rig) {
		r.Speak("one more thing", 300*ms)
		r.RestFor(1500 * ms)
		transcript := r.Transcript()
		at := slices.Index(transcript, "caller: one more thing")
		if at != len(transcript)-2 || !strings.HasSuffix(transcript[at+1], "answers ONE MORE THING") {
			r.T.Errorf("the words were not recorded once and answered once: %q", transcript)
		}
		expectAtMostOneOutcome(r)
	},
	"hang-up": func(r *calltest.Rig) {
		r.HangUp()
		r.Expect("call.ended", `{"reason":"caller_hangup"}`)
		expectAtMostOneOutcome(r)
	},
	"source lost": func(r *calltest.Rig) {
		r.Session("A").Drop()
		r.RestFor(1500 * ms)
		expectAnswered(r)
		expectAtMostOneOutcome(r)
	},
	"target lost": func(r *calltest.Rig) {
		for _, s := range r.Sessions("B") {
			s.Drop()
		}
		r.RestFor(1500 * ms)
		expectAnswered(r)
		r.Expect("agent.handoff", `{"to_name":"B"}`)
		r.Expect("agent.handoff_failed")
	},
}

func TestADisturbanceAtEveryStepOfASwitch(t *testing.T) {
	for _, policy := range []string{"context: transcript", "context: summary", "context: none", "context: none, recent_turns: 1"} {
		config := calltest.Config{Team: pair(t, policy), Profile: scripted.Standard}
		for name, disturb := range disturbances {
			for at := time.Duration(0); at <= switchLength; at += audio.FrameDuration {
				t.Run(fmt.Sprintf("%s/%s/%v", policy, name, at), func(t *testing.T) {
					calltest.Run(t, config, func(r *calltest.Rig) {
						r.Reply("A", do(say("Putting you through", 500*ms), toB))
						r.Speak("I need billing", 200*ms)
						r.Until("the source's reply", func() bool { return len(r.Replies("A")) > 0 })
						if r.EngineTurns() {
							time.Sleep(300 * ms) // it was asked for before the turn ended
						}
						time.Sleep(at)
						disturb(r)
						r.CheckResults()
						expectNothingGarbled(r)
					})
				})
			}
		}
	}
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
	if last := transcript[len(transcript)-1]; strings.HasPrefix(last, "caller:") || strings.HasSuffix(last, "—") {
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
