package call_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// The tones of a supervisor's voice, of one that the caller must not hear, and of a key.
const supervisorTone, asideTone, keyTone = tone.Max, tone.Max - 1, tone.Max - 2

var toneOfA = tone.ForVoice("marin")

// offer gives the call a supervisor's line, which must have been closed once by the end of the test.
func offer(r *calltest.Rig, join func(call.Operator, call.Leg) error) *calltest.Line {
	r.T.Helper()
	line := calltest.NewLine(audio.PCM24)
	if err := join(r.Call.By("sam"), line); err != nil {
		r.T.Fatal(err)
	}
	r.T.Cleanup(func() {
		if line.Closes() != 1 {
			r.T.Errorf("a supervisor's line was closed %d times", line.Closes())
		}
	})
	return line
}

func supervise(r *calltest.Rig, join func(call.Operator, call.Leg) error) *calltest.Line {
	r.T.Helper()
	line := offer(r, join)
	line.Signal(call.Connected)
	time.Sleep(ms)
	return line
}

func expectRefused(r *calltest.Rig, join func(call.Operator, call.Leg) error, kind error, cause string) {
	r.T.Helper()
	line := calltest.NewLine(audio.PCMU)
	if err := join(r.Call.By("kim"), line); !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) || line.Closes() > 0 {
		r.T.Errorf("got %v, want a refusal that has %q and leaves the line open", err, cause)
	}
}

func expectSupervised(r *calltest.Rig, want ...string) {
	r.T.Helper()
	var got []string
	for _, e := range r.Events("call.supervised") {
		got = append(got, strings.TrimSpace(e.Text("action")+" "+e.Text("reason")))
	}
	r.Lines("the supervisors' steps", got, want...)
}

func expectTones(r *calltest.Rig, who string, line *calltest.Line, want ...int) {
	r.T.Helper()
	if got := tones(line); !slices.Equal(got, want) {
		r.T.Errorf("%s heard the tones %v, want %v", who, got, want)
	}
}

func hasHeard(line *calltest.Line, id int) bool {
	return slices.ContainsFunc(line.Heard(), func(s calltest.Sound) bool { return s.Tone == id })
}

// isOverlap tells two voices at once from the frame at which one gives way to another.
func isOverlap(s calltest.Sound) bool {
	return s.Tone == tone.Unknown && s.End.Sub(s.Start) > audio.FrameDuration
}

func speakAs(line *calltest.Line, id int) { line.Play(tone.Make(line.Format(), id, time.Second)) }

func TestASupervisorListensTakesAndHandsBack(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, DivertsCaller: true, Options: call.Options{IdleTimeout: 10 * time.Second}}
	onProviders(t, config, func(r *calltest.Rig) {
		listener := supervise(r, call.Operator.Listen)
		speakAs(listener, asideTone)
		r.Reply("A", do(say("a very long answer that goes on and on", 30*time.Second)))
		r.Speak("first", time.Second)
		r.Hears("A", time.Second)

		taker := supervise(r, call.Operator.Take)
		speakAs(taker, supervisorTone)
		time.Sleep(1500 * ms)
		r.Speak("between us", time.Second)
		if r.Call.Handoff(call.HandoffRequest{Name: "B"}) == nil || r.Call.Say("typed") == nil {
			r.T.Error("the call was steered under its supervisor")
		}
		time.Sleep(20 * time.Second)
		r.Speak("our last words", time.Second)
		time.Sleep(1100 * ms)
		r.Reply("A", do(say("I am back", time.Second)))
		taker.Signal(call.HungUp)
		handedBack := time.Now()
		r.Rest()
		expectIn(r, "what A was told", told(lastAsked(r)), "first", "A supervisor took the call", "you have the caller again")
		listener.Signal(call.HungUp)
		r.Speak("second", time.Second)
		r.RestFor(4 * time.Second)

		const first = tone.FirstFree
		expectTones(r, "the caller", r.Line, toneOfA, supervisorTone, toneOfA, toneOfA)
		expectTones(r, "the taker", taker, first+1, first+2)
		expectTones(r, "the listener", listener, first, toneOfA, supervisorTone, first+1, first+2, toneOfA)
		expectBetween(r, "the silence after the hand-back", longestSilence(r.Line, handedBack), 0, 5*time.Second)
		expectSupervised(r, "listen", "wait", "take", "hand_back closed", "leave closed")
		r.Expect("call.supervised", `{"by":"sam","agent":"A"}`, `{"by":"sam"}`, `{"by":"sam"}`, `{"by":"sam"}`, `{"by":"sam"}`)
		r.Expect("message", `{"text":"first"}`, `{"interrupted":true}`, `{"text":"I am back","wait_ms":null}`, `{"text":"second"}`, `{"role":"assistant"}`)
		r.Expect("call.transfer")
		if knew := told(lastAsked(r)); strings.Contains(knew, "between us") || strings.Contains(knew, "our last words") {
			r.T.Errorf("A heard the caller talk to the supervisor: %s", knew)
		}
	})
}

func TestASupervisorHearsNothingOfACollect(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", payment), Webhook: slowHook(time.Second, "{}"), DivertsCaller: true}
	calltest.Run(t, config, func(r *calltest.Rig) {
		listener := supervise(r, call.Operator.Listen)
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Ask("pay")
		taker := supervise(r, call.Operator.Take)
		speakAs(taker, asideTone)
		r.Line.Press(card[:8])
		speakAs(r.Line, keyTone)
		time.Sleep(2 * time.Second)
		expectSupervised(r, "listen", "wait")

		// The caller pauses for so long that the collect ends, and then keys the rest.
		r.Until("the take", func() bool { return len(r.Events("call.supervised")) == 3 })
		r.Expect("tool.called", `{"status":"ok"}`)
		r.Line.Press(card[8:9])
		r.Line.Play(tone.Make(audio.PCMU, keyTone, 200*ms))
		r.Pause(time.Second)
		r.Speak("hello?", time.Second)
		r.Rest()
		expectTones(r, "the listener", listener, tone.FirstFree, tone.FirstFree+1)
		expectTones(r, "the taker", taker, tone.FirstFree+1)
		if hasHeard(listener, keyTone) || hasHeard(taker, keyTone) || hasHeard(r.Line, asideTone) {
			t.Error("a supervisor heard a key, or was heard before they had the call")
		}
		r.HangUp()
		expectSupervised(r, "listen", "wait", "take")
		r.Expect("call.ended", `{"reason":"caller_hangup"}`)
	})
}

func TestAPrivateStretchIsSilentAndCannotBeTaken(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "B private: true"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		listener, late := supervise(r, call.Operator.Listen), offer(r, call.Operator.Take)
		r.Reply("A", do(say("One moment", time.Second), toB))
		r.Ask("verify me")
		late.Signal(call.Connected)
		r.Ask("my secret")
		expectRefused(r, call.Operator.Take, call.ErrBusy, "private")
		r.Reply("B", do(toA))
		r.Ask("done")
		expectTones(r, "the listener", listener, tone.FirstFree, toneOfA, toneOfA)
		expectTones(r, "the late taker", late)
		expectSupervised(r, "listen", "wait", "take_failed private")
	})
}

func TestWordsForAPrivateAgentAreSilentBeforeItHasTheLine(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "B private: true"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		listener := supervise(r, call.Operator.Listen)
		r.Reply("A", do(say("Over to B, who will ask for your PIN", 4*time.Second), toB))
		r.Speak("verify me", time.Second)
		r.Hears("A", 2*time.Second)
		r.Speak("my secret", time.Second)
		r.Rest()
		expectIn(r, "what B was told", told(lastAsked(r)), "my secret")
		if hasHeard(listener, tone.FirstFree+1) || slices.ContainsFunc(listener.Heard(), isOverlap) {
			t.Errorf("the listener heard the secret: %+v", listener.Heard())
		}
	})
}

func TestASupervisorHearsNoKeyThatComesOnlyAsATone(t *testing.T) {
	one := make([]int16, audio.PCMU.Rate())
	for i := range one {
		at := 2 * math.Pi * float64(i) / float64(len(one))
		one[i] = int16(6000 * (math.Sin(697*at) + math.Sin(1209*at)))
	}
	calltest.Run(t, calltest.Config{Team: pair(t, ""), DivertsCaller: true}, func(r *calltest.Rig) {
		r.Rest()
		listener, taker := supervise(r, call.Operator.Listen), supervise(r, call.Operator.Take)
		r.Line.Play(audio.PCMU.Encode(nil, one))
		time.Sleep(2 * time.Second)
		if heard := slices.Concat(listener.Heard(), taker.Heard()); len(heard) > 0 {
			t.Errorf("the supervisors heard %+v", heard)
		}
		r.Ask("hello?")
		expectTones(r, "the taker", taker, tone.FirstFree)
		r.HangUp()
	})
}

func TestNoWordIsLostAtAHandBack(t *testing.T) {
	for _, after := range []time.Duration{-300 * ms, 0, 200 * ms, 600 * ms} {
		t.Run(after.String(), func(t *testing.T) {
			onProviders(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, DivertsCaller: true}, func(r *calltest.Rig) {
				r.Ask("hello")
				taker := supervise(r, call.Operator.Take)
				time.AfterFunc(time.Second, func() { taker.Signal(call.HungUp) })
				time.Sleep(time.Second + after)
				r.Speak("one more thing", 2*time.Second)
				r.RestFor(4 * time.Second)
				expectIn(r, "what A was told", told(lastAsked(r)), "A supervisor took the call", "one more thing")
				expectAnswered(r)
			})
		})
	}
}

// TestATakeAtAnyMoment takes a call in each stage of its start, a turn, a tool and a handoff.
func TestATakeAtAnyMoment(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A greeting: Hello", lookup("")), Profile: scripted.Standard, Webhook: slowHook(500*ms, "{}"), DivertsCaller: true, Prompts: true}
	for at := time.Duration(0); at < 8*time.Second; at += 230 * ms {
		t.Run(at.String(), func(t *testing.T) {
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(say("Hello", 400*ms)), do(look), do(say("Over to B", 500*ms), toB))
				r.Pause(2 * time.Second)
				r.Speak("my order", 600*ms)
				time.Sleep(at)
				taker := supervise(r, call.Operator.Take)
				r.Until("the take", func() bool {
					return slices.ContainsFunc(r.Events("call.supervised"), func(e calltest.Event) bool { return e.Text("action") == "take" })
				})
				taken := time.Now()
				time.Sleep(4 * time.Second)
				if heard := r.Line.Heard(); len(heard) > 0 && heard[len(heard)-1].End.After(taken.Add(audio.FrameDuration)) {
					t.Error("an agent spoke under the supervisor")
				}
				if started := r.Said("my order").Start; started.Before(taken.Add(-300*ms)) && len(r.Events("message")) < 2 && r.EngineTurns() {
					t.Error("what the caller was saying is not in the record")
				}
				r.Expect("agent.handoff_failed")
				asked := len(r.Asked())
				taker.Signal(call.Lost)
				r.Until("an agent to be asked", func() bool { return len(r.Asked()) > asked })
				expectIn(r, "what it was told", told(r.Asked()[asked]), "line has dropped")
				r.Rest()
				r.Ask("anyone?")
				expectAnswered(r)
			})
		})
	}
}

func TestSupervisorsAreLimitedAndThoseWhoNeverConnectAreDropped(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		absent := []*calltest.Line{offer(r, call.Operator.Take), offer(r, call.Operator.Listen), offer(r, call.Operator.Listen)}
		lost, careless := supervise(r, call.Operator.Listen), supervise(r, call.Operator.Listen)
		expectRefused(r, call.Operator.Listen, call.ErrBusy, "4 supervisors")
		expectRefused(r, call.Operator.Take, call.ErrBusy, "another supervisor")
		lost.Signal(call.Lost)
		careless.CloseSignals()
		r.Ask("hello")
		expectAnswered(r)
		time.Sleep(15 * time.Second)
		if slices.ContainsFunc(absent, func(l *calltest.Line) bool { return l.Closes() != 1 }) {
			t.Error("a line that never connected was kept")
		}
		supervise(r, call.Operator.Listen)
		supervise(r, call.Operator.Take)
		expectSupervised(r, "wait", "listen", "listen", "listen", "listen", "leave lost", "leave lost",
			"take_failed lost", "leave lost", "leave lost", "listen", "wait", "take")
		r.HangUp()
		expectRefused(r, call.Operator.Listen, call.ErrEnded, "ended")
	})
}

func TestATransferComesBeforeATakeThatWaits(t *testing.T) {
	transferring(t, `{http: {url: "http://hooks/"}}, {transfer: {to: "tel:1", mode: warm}}`, calltest.Config{Webhook: slowHook(3*time.Second, "{}")}, func(r *calltest.Rig, next func() phone) {
		time.Sleep(2 * time.Second)
		supervise(r, call.Operator.Take)
		next().answerWith(500 * ms)
		expectRefused(r, call.Operator.Take, call.ErrBusy, "with a person")
		r.Await("call.transfer")
		expectSupervised(r, "wait", "take_failed transfer")
	})
}

func TestAnOutgoingCallCanBeListenedToButNotTakenWhileItRings(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Outgoing: true, Request: call.Request{To: "+15550100"}, Options: call.Options{AllowDestinations: []string{"+1555"}}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Until("the ringing", func() bool { return r.RungAt.Load() != nil })
		listener := supervise(r, call.Operator.Listen)
		expectRefused(r, call.Operator.Take, call.ErrBusy, "picked up")
		r.Line.Signal(call.Connected)
		r.Ask("hello")
		supervise(r, call.Operator.Take)
		expectTones(r, "the listener", listener, tone.FirstFree, toneOfA)
		expectSupervised(r, "listen", "wait", "take")
	})
}

func TestASupervisorKeepsACallerWhoRejoins(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Rest()
		taker, again := supervise(r, call.Operator.Take), calltest.NewLine(audio.PCMU)
		if err := r.Call.Rejoin(again); err != nil {
			t.Fatal(err)
		}
		speakAs(taker, asideTone) // into the gap, and not to be played late
		time.Sleep(2 * time.Second)
		again.Signal(call.Connected)
		speakAs(taker, supervisorTone)
		time.Sleep(2 * time.Second)
		expectTones(r, "the caller", again, supervisorTone)
		expectSupervised(r, "wait", "take")
		again.Signal(call.HungUp)
	})
}

func TestAnAutoEdgeThatASupervisorMadeTrueWaitsForTheHandBack(t *testing.T) {
	team := calltest.Team(t, `
agents:
  - {name: A, voice: marin, handoffs: [{name: B, auto: true, when: userdata.refund}]}
  - {name: B, voice: cedar}`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard, DivertsCaller: true}, func(r *calltest.Rig) {
		r.Ask("hello")
		taker := supervise(r, call.Operator.Take)
		if err := r.Call.PatchUserdata(r.T.Context(), map[string]any{"refund": true}); err != nil {
			t.Fatal(err)
		}
		r.Ask("between us")
		r.Expect("agent.handoff")
		taker.Signal(call.HungUp)
		r.Rest()
		r.Expect("agent.handoff", `{"to_name":"B"}`)
		expectTones(r, "the caller", r.Line, toneOfA, tone.ForVoice("cedar"))
		expectNeverSent(r, "B", "between us")
	})
}

func TestTheAgentHasATakenCallThatAnotherNodeResumes(t *testing.T) {
	failOver(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Ask("hello")
		supervise(r, call.Operator.Take)
	}, func(r *calltest.Rig) {
		r.Hears("A", 200*ms)
		expectIn(r, "what A was told", told(lastAsked(r)), "hello", "A supervisor took the call")
		supervise(r, call.Operator.Take)
		expectSupervised(r, "wait", "take", "wait", "take")
	})
}
