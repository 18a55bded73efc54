package call_test

import (
	"testing"
	"time"

	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/llm"
)

func TestTheRequestCrossesAsSoundWhenItsTextIsNotThere(t *testing.T) {
	for name, test := range map[string]struct {
		faults scripted.Faults
		record string
	}{
		"600 ms late":      {scripted.Faults{TranscriptionDelay: 900 * ms}, "caller: billing"},
		"after the switch": {scripted.Faults{TranscriptionDelay: 3 * time.Second}, "caller: billing"},
		"failed":           {scripted.Faults{TranscriptionFails: true}, "caller: …"},
		"empty":            {scripted.Faults{TranscriptionEmpty: true}, "caller: …"},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, "context: summary"), Profile: scripted.Standard, Faults: faultsOf("A", 1, test.faults)}, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Ask("billing")
				if last := r.Knew("B").Last(); last.Text != "billing" || last.Audio == 0 {
					t.Errorf("B was given %+v", last)
				}
				if wait := r.Line.Heard()[0].Start.Sub(r.Replies("A")[0].Ended); wait > 410*ms {
					t.Errorf("the handoff waited %v", wait)
				}
				r.Lines("the record", r.Transcript(), test.record, "B: B answers BILLING")
				r.Expect("agent.handoff", `{"tail_items":1,"tail_incomplete":false}`)
			})
		})
	}
}

func TestAModelThatTakesNoSoundWaitsOnlyForTextThatMayCome(t *testing.T) {
	for name, test := range map[string]struct {
		faults scripted.Faults
		wait   time.Duration
		event  string
		record string
	}{
		"late":     {scripted.Faults{TranscriptionDelay: 600 * ms}, 600 * ms, `{"tail_items":1,"tail_incomplete":false}`, "caller: billing"},
		"too late": {scripted.Faults{TranscriptionDelay: 3 * time.Second}, time.Second, `{"tail_items":0,"tail_incomplete":true}`, "caller: billing"},
		"failed":   {scripted.Faults{TranscriptionFails: true}, 0, `{"tail_items":0,"tail_incomplete":true}`, "caller: [untranscribed]"},
	} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: pair(t, "context: summary"), Faults: faultsOf("A", 1, test.faults), Model: traits(llm.Traits{})}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Ask("billing")
				if wait := r.Replies("B")[0].Started.Sub(r.Replies("A")[0].Ended); (wait - test.wait).Abs() > 20*ms {
					t.Errorf("the handoff waited %v, want %v", wait, test.wait)
				}
				r.Expect("agent.handoff", test.event)
				r.Lines("the record", r.Transcript(), test.record, "B: …")
			})
		})
	}
}

func TestSpeechDuringASlowSwitchReachesTheTargetOnceAndWhole(t *testing.T) {
	for _, length := range []time.Duration{300 * ms, 2 * time.Second, 20 * time.Second} {
		config := calltest.Config{Team: pair(t, "context: none"), Profile: scripted.Standard, Faults: faultsOf("B", 1, scripted.Faults{ConfirmDelay: time.Second})}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Reply("A", do(toB))
			r.Speak("billing", 400*ms)
			r.Await("handoff")
			r.Speak("and another thing", length)
			r.RestFor(length + 3*time.Second)
			r.Lines("the record", r.Transcript(), "caller: billing", "caller: and another thing", "B: B answers AND ANOTHER THING")
			r.Lines("B's history", calltest.Items(r.Knew("B")), "user: and another thing")
			r.Lines("the caller heard", r.Heard(), "B 400ms")
			r.Expect("agent.handoff", `{"silence_ms":null}`)
		})
	}
}

func TestSpeechDuringASwitchThatFailsIsAnsweredByTheSource(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Faults: faultsOf("B", 9, scripted.Faults{NeverConfirm: true})}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("billing", 400*ms)
		r.Await("handoff")
		r.Speak("anyone", 400*ms)
		r.RestFor(8 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: billing", "caller: anyone", "A: A answers ANYONE")
	})
}

func TestTheTargetIsToldOnlyAsMuchOfTheFarewellAsWasHeard(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("one two six ten", 8*time.Second), toB))
		r.Speak("billing", 400*ms)
		r.Hears("A", 3*time.Second)
		r.Ask("quickly")
		r.Lines("B's history", calltest.Items(r.Knew("B")), "user: billing", "assistant: one two", "user: quickly")
		r.Lines("the record", r.Transcript(), "caller: billing", "A: one two—", "caller: quickly", "B: B answers QUICKLY")
	})
}

func TestATurnTypedDuringASwitchGoesToTheTarget(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "context: none"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("billing", 400*ms)
		r.Await("handoff")
		if err := r.Call.Say("typed"); err != nil {
			r.T.Fatal(err)
		}
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: billing", "caller: typed", "B: B answers TYPED")
	})
}

// The caller's turn ends at each moment around the request for the opening, so
// that the server's own reply and the engine's request meet in every order.
func TestAHelloAsTheTargetIsAboutToOpenGetsOneReply(t *testing.T) {
	profile := scripted.Standard
	profile.VADSilence = 60 * ms
	for at := time.Duration(0); at < 600*ms; at += 20 * ms {
		calltest.Run(t, calltest.Config{Team: pair(t, "", "B on_enter: [{http: {url: 'http://hooks/?wait=300'}}]"), Profile: profile, Webhook: slowWebhook}, func(r *calltest.Rig) {
			r.Reply("A", do(toB))
			r.Speak("billing", 400*ms)
			r.Await("handoff")
			time.Sleep(at)
			r.Speak("hello billing", 60*ms)
			r.RestFor(4 * time.Second)
			transcript := r.Transcript()
			r.Lines("the end of the record", transcript[len(transcript)-2:], "caller: hello billing", "B: B answers HELLO BILLING")
			r.Expect("model.error")
		})
	}
}

func TestTheCallersLastWordsAreRecordedAfterTheyHangUp(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Field}, func(r *calltest.Rig) {
		r.Speak("goodbye", 400*ms)
		time.Sleep(1200 * ms)
		r.HangUp()
		r.Lines("the record", r.Transcript(), "caller: goodbye")
	})
}

func TestAPrivateAgentsStretchReachesNobodyElse(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "context: summary", "A private: true"), Profile: scripted.Standard, DivertsCaller: true}, func(r *calltest.Rig) {
		r.Ask("secret one")
		r.Reply("A", do(say("secret goodbye", 2*time.Second), scripted.Call("handoff_to_b", `{"summary":"secret summary"}`)))
		r.Speak("secret two", 400*ms)
		r.Hears("A", 1500*ms)
		r.Ask("secret three")
		r.Ask("public")
		r.Lines("B's history", calltest.Items(r.Knew("B")), "assistant: B opens", "user: public")
		r.Lines("the record", r.Transcript(), "caller: [private]", "A: [private]", "caller: [private]", "A: [private]—", "caller: [private]", "B: B opens", "caller: public", "B: …")
		expectNowhere(r, "secret")
	})
}

func TestHangingUpInMidTurnKeepsTheTextOfTheTurnBefore(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Field}, func(r *calltest.Rig) {
		r.Rest()
		r.Speak("cancel my order", 400*ms)
		time.Sleep(1100 * ms)
		r.Speak("bye", time.Second)
		time.Sleep(400 * ms)
		r.HangUp()
		r.Lines("record", r.Transcript()[:1], "caller: cancel my order")
	})
}
