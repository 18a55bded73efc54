package call_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const (
	hangUpTool = `A tools: [{name: bye, operations: [{hang_up: true}]}]`
	neverLong  = 3 * time.Second // the working sound starts after two
)

func TestACallerIsAnsweredDuringALookupAndThenGivenItsResult(t *testing.T) {
	var runs atomic.Int32
	config := calltest.Config{
		Team: pair(t, "", lookup("")), Profile: scripted.Standard, Prompts: true,
		Webhook: func(w http.ResponseWriter, request *http.Request) {
			runs.Add(1)
			slowHook(8*time.Second, `{"state":"shipped"}`)(w, request)
		},
		Script: func(_ string, c scripted.Context) (scripted.Reply, bool) {
			return do(say("It has shipped", 400*ms)), c.Mentions("shipped")
		},
	}
	onProviders(t, config, func(r *calltest.Rig) {
		runs.Store(0)
		r.Reply("A", do(look), do(say("Still looking", 400*ms)))
		r.Speak("my order", 400*ms)
		time.Sleep(4 * time.Second)
		r.Speak("are you still there", 800*ms)
		r.RestFor(6 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: my order", "caller: are you still there", "A: Still looking", "A: It has shipped")
		expectBetween(r, "the longest silence", longestSilence(r.Line, r.Said("my order").End), 0, neverLong)
		expectBetween(r, "the working sound's start", r.Line.Filled()[0].Sub(r.Said("my order").End), 2*time.Second, 2100*ms)
		if runs.Load() != 1 {
			r.T.Errorf("the tool ran %d times", runs.Load())
		}
	})
}

func TestWhatPlaysWhileAToolRuns(t *testing.T) {
	for name, test := range map[string]struct {
		team, agent, tool string
		reply             scripted.Reply
		asInATest         bool
		heard             []string
		record            string
		working           bool
	}{
		"the working sound":           {working: true},
		"in a test":                   {asInATest: true},
		"in a test that names it":     {team: "wait_audio: default", asInATest: true, working: true},
		"none on the team":            {team: "wait_audio: none"},
		"the team's file":             {team: "wait_audio: chime.wav", heard: []string{"? …"}},
		"the agent's over the team's": {team: "wait_audio: none", agent: "wait_audio: chime.wav,", heard: []string{"? …"}},
		"the tool's over the agent's": {agent: "wait_audio: none,", tool: "wait_audio: chime.wav,", heard: []string{"? …"}},
		"none on the tool":            {tool: "wait_audio: none,"},
		"a message":                   {tool: "message: Let me look,", heard: []string{"A 2s"}, record: "A: Let me look", working: true},
		"a message with arguments":    {tool: `message: "Finding {{args.order}}",`, heard: []string{"A 2s"}, record: "A: Finding A7", working: true},
		"a recording":                 {tool: "message: Hold on, message_audio: chime.wav,", heard: []string{"? 2s"}, record: "A: Hold on", working: true},
		"the agent's own words": {
			tool: "message: Let me look,", reply: do(say("One moment", 600*ms), look), heard: []string{"A 600ms"}, record: "A: One moment", working: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			team := withChime(t, test.team+"\nagents:\n  - {name: A, voice: marin, "+test.agent+strings.TrimPrefix(lookup(test.tool), "A")+"}")
			config := calltest.Config{Team: team, Profile: scripted.Standard, Webhook: slowHook(6*time.Second, `{}`), Prompts: !test.asInATest}
			calltest.Run(t, config, func(r *calltest.Rig) {
				reply, record := test.reply, []string{"caller: my order"}
				if reply.Parts == nil {
					reply = do(look)
				}
				if test.record != "" {
					record = append(record, test.record)
				}
				r.Reply("A", reply)
				time.Sleep(time.Second)
				r.Speak("my order", 400*ms)
				time.Sleep(7 * time.Second)
				r.Lines("heard", r.Heard(), test.heard...)
				if filled := len(r.Line.Filled()); (filled > 10) != test.working {
					t.Errorf("%d frames of the working sound", filled)
				}
				r.Rest()
				r.Lines("the record", r.Transcript(), append(record, "A: A answers MY ORDER")...)
			})
		})
	}
}

func TestAQuietCallerIsCheckedOnTwiceAndToldGoodbye(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Prompts: true, Options: call.Options{IdleTimeout: 40 * time.Second}}
	onProviders(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("Let me put you through", 400*ms)), do(say("Hello?", 400*ms)), do(say("Anyone?", 400*ms)), do(say("Goodbye", 4*time.Second)))
		r.Ask("billing")
		ended := r.Await("call.ended")
		r.Expect("caller.quiet", `{"agent":"A","count":1,"quiet_ms":10000}`, `{"count":2}`)
		r.Expect("call.ended", `{"reason":"idle"}`)
		r.Lines("the record", r.Transcript()[1:], "A: Let me put you through", "A: Hello?", "A: Anyone?", "A: Goodbye")
		expectBetween(r, "the quiet before the end", ended.Time.Sub(r.Line.Heard()[0].End), 40*time.Second, 42*time.Second)
		if check := r.Asked()[1]; !check.HasTool(toB.Tool) || check.ToolChoice == "none" || len(r.Line.Filled()) > 0 {
			r.T.Errorf("the check had the tools %v, and %d frames of the working sound played", check.Tools, len(r.Line.Filled()))
		}
	})
}

func TestWhenAQuietCallerIsCheckedOn(t *testing.T) {
	for name, test := range map[string]struct {
		setting string
		prompts bool
		checks  []string
	}{
		"never":                   {"turns: {check_after: never}", true, nil},
		"in a test":               {"", false, nil},
		"in a test that names it": {"A turns: {check_after: 3s}", false, []string{`{"count":1}`, `{"count":2}`, `{"count":1}`, `{"count":2}`}},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, "", test.setting), Prompts: test.prompts}, func(r *calltest.Rig) {
				for range 2 {
					r.Speak("billing", 400*ms)
					time.Sleep(13 * time.Second)
				}
				r.Expect("caller.quiet", test.checks...)
			})
		})
	}
}

func TestACheckThatSaysNothingIsNotRepeatedAtOnce(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "turns: {check_after: 3s}"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Take your time", 400*ms)), do(), do())
		r.Ask("let me find my card")
		r.RestFor(5 * time.Second)
		checks := r.Events("caller.quiet")
		expectBetween(r, "the time between checks", checks[1].Time.Sub(checks[0].Time), 3*time.Second, 5*time.Second)
	})
}

func TestAForgottenPromiseIsKeptWithoutSilence(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", lookup("")), Profile: scripted.Standard, Prompts: true, Webhook: slowHook(8*time.Second, `{}`)}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("I will look", 400*ms)), do(say("Looking now", 400*ms), look), do(say("Found it", 400*ms)))
		r.Ask("my order")
		r.Await("tool.called")
		r.Rest()
		r.Lines("the record", r.Transcript()[1:], "A: I will look", "A: Looking now", "A: Found it")
		expectBetween(r, "the longest silence", longestSilence(r.Line, r.Await("caller.quiet").Time), 0, neverLong)
	})
}

func TestTheWorkingSoundCoversASlowReplyAfterALostSession(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Prompts: true}, func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Outcome: scripted.Drop}, scripted.Reply{Parts: []scripted.Part{say("Here", 400*ms)}, Delay: 4 * time.Second})
		r.Speak("billing", 400*ms)
		r.Hears("A", calltest.AnswerLength)
		expectBetween(r, "the longest silence", longestSilence(r.Line, r.Said("billing").End), 0, neverLong)
	})
}

func TestAPreambleAloneIsAskedForAgainOnce(t *testing.T) {
	preamble := scripted.Part{Text: "Let me see", Length: 400 * ms, Commentary: true}
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(preamble), do(say("It is Monday", 400*ms)), do(preamble), do(preamble))
		r.Ask("what day is it")
		r.Ask("and tomorrow")
		r.Lines("the record", r.Transcript(), "caller: what day is it", "A: Let me see", "A: It is Monday", "caller: and tomorrow", "A: Let me see", "A: Let me see")
	})
}

func TestFloorSaysAMessageInPlaceOfAPreambleThatWasNotHeard(t *testing.T) {
	for want, profile := range map[string]scripted.Profile{"A: One moment": scripted.Zero, "A: Let me see": scripted.Field} {
		calltest.Run(t, calltest.Config{Team: pair(t, "message: One moment"), Profile: profile}, func(r *calltest.Rig) {
			r.Reply("A", do(scripted.Part{Text: "Let me see", Length: time.Second, Commentary: true}, toB))
			time.Sleep(3 * time.Second)
			r.Ask("billing")
			r.Lines("the record", r.Transcript(), "caller: billing", want, "B: …")
		})
	}
}

func TestSpeakingUpDuringAGoodbye(t *testing.T) {
	for speed, profile := range quickAndLateWords {
		for words, stays := range map[string]bool{"Wait, there is one more thing": true, "Thank you, bye bye.": false} {
			t.Run(speed+"/"+words, func(t *testing.T) {
				onProviders(t, calltest.Config{Team: pair(t, "", hangUpTool), Profile: profile}, func(r *calltest.Rig) {
					r.Reply("A", do(say("Thank you for calling", 3*time.Second), scripted.Call("bye", "{}")))
					r.Speak("that is all", 400*ms)
					r.Hears("A", time.Second)
					r.Speak(words, 1200*ms)
					r.RestFor(5 * time.Second)
					if !stays {
						r.Expect("call.ended", `{"reason":"agent_hangup"}`)
						return
					}
					r.Expect("call.ended")
					r.Lines("the record", r.Transcript()[2:], "caller: "+words, "A: A answers …")
					expectIn(r, "what the model knew", told(lastAsked(r)), words, "Hanging up did not happen")
				})
			})
		}
	}
}

func TestACallerWhoTalksEndsACollectAndIsNotOverheard(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", payment), Profile: scripted.Standard, DivertsCaller: true}
	onProviders(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "{}")), do(say("What do you need?", 400*ms)))
		r.Ask("I want to pay")
		r.Speak("i have no keypad", 1500*ms)
		r.RestFor(5 * time.Second)
		expectIn(r, "the tool's error", r.Await("tool.called").Text("error"), "caller_spoke")
		expectBetween(r, "the wait", waitAfter(r, "i have no keypad"), 0, 4*time.Second)
		r.Ask("a person please")
		r.Lines("the record", r.Transcript(), "caller: I want to pay", "A: What do you need?", "caller: a person please", "A: …")
		if known := told(lastAsked(r)); strings.Contains(known, "no keypad") || !strings.Contains(known, "caller_spoke") {
			r.T.Errorf("the model knew %s", known)
		}
	})
}

func TestFloorDoesNotLetACollectHoldUpATurnThatHadBegun(t *testing.T) {
	const tool = `A tools: [{name: pay, operations: [{http: {url: "http://hooks/"}}, {collect: {into: card, timeout: 30s}}]}]`
	config := calltest.Config{Team: pair(t, "", tool), Profile: scripted.Standard, Webhook: slowHook(3*time.Second, `{}`)}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "{}")))
		r.Speak("I want to pay", 400*ms)
		r.Pause(2500 * ms)
		r.Speak("which card do you take", time.Second)
		r.RestFor(6 * time.Second)
		expectBetween(r, "the wait", waitAfter(r, "which card do you take"), 0, time.Second)
	})
}

func TestADigitIsTakenThroughNoise(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "digit: 1"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Line.Play(tone.Make(audio.PCMU, tone.Max, 6*time.Second))
		time.Sleep(time.Second)
		r.Line.Press("1")
		pressed := time.Now()
		r.Hears("B", calltest.AnswerLength)
		expectBetween(r, "B's opening was over after", time.Since(pressed), 0, 2500*ms)
	})
}

// phoneLine rings until it is answered, and measures its packets.
type phoneLine struct {
	*calltest.Line
	answered chan time.Time
}

func (l phoneLine) Answer() {
	l.answered <- time.Now()
	l.Signal(call.Connected)
}

func (phoneLine) Quality() (int, time.Duration) { return 7, 12340 * time.Microsecond }

func TestAPhoneRingsUntilItsAgentCanSpeak(t *testing.T) {
	var line phoneLine
	config := calltest.Config{
		Team: pair(t, "", "A greeting: Hello", `A on_enter: [{http: {url: "http://hooks/"}}]`), Profile: scripted.Standard, Webhook: slowHook(4*time.Second, `{}`),
		Prompts: true, Unconnected: true, Leg: func(l *calltest.Line) call.Leg {
			line = phoneLine{l, make(chan time.Time, 1)}
			return line
		},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Hears("A", calltest.AnswerLength)
		answered := <-line.answered
		expectBetween(r, "the ringing", answered.Sub(r.Events()[0].Time), 4*time.Second, 4500*ms)
		expectBetween(r, "the silence after it", r.Line.Heard()[0].Start.Sub(answered), 0, 40*ms)
		r.HangUp()
		r.Expect("call.ended", `{"packets_lost":7,"jitter_ms":12.3}`)
	})
}

func TestAGreetingWaitsForACallThatStartsOnHold(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A greeting: Hello"), Profile: scripted.Standard, Prompts: true}, func(r *calltest.Rig) {
		r.Line.Signal(call.Held)
		time.Sleep(12 * time.Second)
		if len(r.Heard())+len(r.Line.Filled()) > 0 {
			t.Errorf("on hold, the line was played %v and %d soft frames", r.Heard(), len(r.Line.Filled()))
		}
		r.Line.Signal(call.Unheld)
		r.Rest()
		r.Lines("heard", r.Heard(), "A 400ms")
	})
}
