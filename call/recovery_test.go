package call_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sound/stored"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/llm"
)

const twoModels = "models: {main: {provider: openai, fallback: spare}, spare: {provider: openai}}"

func always(agent string, reply scripted.Reply) func(string, scripted.Context) (scripted.Reply, bool) {
	return func(name string, _ scripted.Context) (scripted.Reply, bool) { return reply, name == agent }
}

func TestAnExpiringSessionIsRenewedWithoutASecondGreeting(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A greeting: Hello"), Profile: scripted.Standard, Warm: -1}
	config.ConnectFaults = func(c scripted.Context) (f scripted.Faults) {
		if c.Session == 1 {
			f.ExpireAfter = 5 * time.Second
		}
		return f
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		time.Sleep(1500 * ms)
		r.Speak("order 42", 400*ms)
		time.Sleep(6 * time.Second)
		r.Ask("where is it")
		r.Lines("the record", r.Transcript(), "A: A opens", "caller: order 42", "A: A answers ORDER 42", "caller: where is it", "A: A answers WHERE IS IT")
		if knew := r.Knew("A"); knew.Session == 1 || !knew.Mentions("order 42") {
			t.Errorf("session %d knew %q", knew.Session, calltest.Items(knew))
		}
		r.Expect("model.reconnected", `{"agent":"A","reason":"expiring"}`)
		r.Expect("model.error")
		r.Expect("agent.handoff")
	})
}

func TestASocketThatDropsInMidReplyLeavesAFragmentAndOneNewReply(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Parts: []scripted.Part{say("Your order has been sent and will arrive soon", 400*ms)}, Outcome: scripted.Drop, DoneDelay: 100 * ms})
		r.Ask("my order")
		r.Lines("the record", r.Transcript(), "caller: my order", "A: Your order—", "A: A answers MY ORDER")
		r.Lines("the new session's history", calltest.Items(r.Knew("A")), "user: my order", "assistant: Your order")
		r.Expect("model.reconnected", `{"reason":"lost"}`)
	})
}

func TestAReconnectedAgentKnowsWhatItKnewAndStaysQuiet(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "context: none, recent_turns: 1"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Ask("one")
		r.Reply("A", do(toB))
		r.Ask("two")
		before := r.Session("B").Record()
		r.Session("B").Drop()
		r.Rest()
		after := r.Session("B").Record()
		r.Lines("the history", calltest.Items(after.Context), "user: two", "assistant: B answers TWO")
		if after.Session == before.Session || after.Instructions != before.Instructions || after.Voice != "cedar" || !after.HasTool("handoff_to_a") || len(after.Replies) > 0 {
			t.Errorf("the new session is %+v", after.Context)
		}
	})
}

func TestWordsSpokenIntoADeadSocketAreAnswered(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, LeavesDeadSockets: true}, func(r *calltest.Rig) {
		r.Ask("one")
		r.Session("A").GoDead()
		r.Speak("two", time.Second)
		r.RestFor(10 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: one", "A: A answers ONE", "caller: two", "A: A answers TWO")
	})
}

func TestATargetThatCannotSpeakIsRetriedAndThenTheSourceCarriesOn(t *testing.T) {
	for name, reply := range map[string]scripted.Reply{
		"failed": {Outcome: scripted.Failed},
		"empty":  {},
		"text":   {Parts: []scripted.Part{say("Hello", 200*ms)}, Outcome: scripted.TextOnly},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Script: always("B", reply)}, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Ask("billing")
				r.Expect("agent.handoff_failed", `{"reason":"model_error","phase":"first_audio","to_name":"B"}`)
				r.Lines("the caller heard", r.Heard(), "A 400ms")
				r.Lines("A's results", results(r, "A"), `{"error":"The handoff to B did not happen…`)
				if tries := len(r.Replies("B")); tries != 3 {
					t.Errorf("B was tried %d times", tries)
				}
			})
		})
	}
}

func TestWithNoAgentLeftTheCallerHearsAnApology(t *testing.T) {
	hits := 0
	config := calltest.Config{
		Team: pair(t, "", `on_failure: [{http: {url: "http://hooks/alarm"}}]`), Profile: scripted.Standard,
		Script:  always("A", scripted.Reply{Outcome: scripted.Failed}),
		Webhook: func(http.ResponseWriter, *http.Request) { hits++ },
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Speak("hello", 400*ms)
		r.Await("call.ended")
		r.Expect("call.ended", `{"reason":"model_error"}`)
		r.Lines("the record", r.Transcript(), "caller: hello", "A: "+stored.Apology.Text)
		if heard := r.Line.Heard(); hits != 1 || len(heard) == 0 || heard[len(heard)-1].End.Sub(heard[0].Start) < 2*time.Second {
			t.Errorf("on_failure ran %d times, and the caller heard %v", hits, r.Heard())
		}
	})
}

func TestAFailureOfTheTargetNamesItsPhase(t *testing.T) {
	for _, test := range []struct {
		name           string
		connect, setup scripted.Faults
		event          string
	}{
		{"refused with 429", scripted.Faults{Status: 429}, scripted.Faults{}, `{"reason":"model_error","phase":"connect"}`},
		{"refused with 503", scripted.Faults{Status: 503}, scripted.Faults{}, `{"reason":"model_error","phase":"connect"}`},
		{"slow to connect", scripted.Faults{ConnectDelay: 6 * time.Second}, scripted.Faults{}, `{"reason":"timeout","phase":"connect"}`},
		{"never confirms", scripted.Faults{}, scripted.Faults{NeverConfirm: true}, `{"reason":"timeout","phase":"seed"}`},
		{"confirms late", scripted.Faults{}, scripted.Faults{ConfirmDelay: 6 * time.Second}, `{"reason":"timeout","phase":"seed"}`},
		{"refuses its configuration", scripted.Faults{}, scripted.Faults{RefuseUpdate: true}, `{"reason":"model_error","phase":"seed"}`},
		{"drops while being seeded", scripted.Faults{}, scripted.Faults{DropAtItem: 1}, `{"reason":"model_error","phase":"seed"}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Warm: -1, Faults: faultsOf("B", 9, test.setup)}
			config.ConnectFaults = func(c scripted.Context) (f scripted.Faults) {
				if c.Session > 1 {
					f = test.connect
				}
				return f
			}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Speak("billing", 400*ms)
				r.RestFor(8 * time.Second)
				r.Expect("agent.handoff_failed", test.event)
				r.Lines("the caller heard", r.Heard(), "A 400ms")
				r.CheckResults()
				if choice := r.Knew("A").ToolChoice; choice != "none" {
					t.Errorf("A was free to try again in silence: tool_choice %q", choice)
				}
			})
		})
	}
}

func TestTheTimeoutDoesNotRunWhileTheSourceSpeaks(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "limits: {handoff_timeout: 1s}"), Faults: faultsOf("B", 1, scripted.Faults{ConfirmDelay: 3500 * ms}), Warm: -1}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("A long goodbye", 3*time.Second), toB))
		r.Ask("billing")
		r.Lines("the caller heard", r.Heard(), "A 3s", "B 400ms")
	})
}

func TestAWarmSocketThatDiedUnnoticedIsReplacedInTime(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, LeavesDeadSockets: true}, func(r *calltest.Rig) {
		r.Ask("one")
		for _, s := range r.Server.Sessions() {
			if !s.Record().Configured {
				s.GoDead()
			}
		}
		r.Reply("A", do(toB))
		r.Speak("billing", 400*ms)
		r.RestFor(5 * time.Second)
		r.Expect("agent.handoff", `{"to_name":"B"}`)
	})
}

func TestAWrongKeyIsNotRetried(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Warm: -1, ConnectFaults: func(scripted.Context) scripted.Faults { return scripted.Faults{Status: 401} }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Await("call.ended")
		r.Expect("call.ended", `{"reason":"model_error"}`)
		expectIn(r, "the error", r.Await("model.error").Text("reason"), "key")
		if dials := r.Server.Connections(); dials != 1 {
			t.Errorf("%d dials", dials)
		}
	})
}

func TestAnEventOfFourMegabytesIsRead(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Parts: []scripted.Part{say("Large", 200*ms)}, Padding: 4 << 20})
		r.Ask("one")
		r.Lines("the record", r.Transcript(), "caller: one", "A: Large")
	})
}

func TestAStalledReplyIsGivenUp(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Outcome: scripted.Stall})
		r.Speak("one", 400*ms)
		r.RestFor(11 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: one", "A: A answers ONE")
	})
}

func TestAFallbackTakesOverFromAModelThatFailsOrHangs(t *testing.T) {
	for name, fault := range map[string]scripted.Faults{"fails": {Fatal: "insufficient_quota"}, "hangs": {NeverConfirm: true}} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: pair(t, "", twoModels, "A model: main", "B model: main"), Profile: scripted.Standard}
			config.Faults = func(agent string, _ int, c scripted.Context) (f scripted.Faults) {
				if agent == "B" && c.Model == "main" {
					f = fault
				}
				return f
			}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Speak("billing", 400*ms)
				r.RestFor(5 * time.Second)
				r.Expect("agent.handoff", `{"to_name":"B"}`)
				r.Expect("model.reconnected", `{"agent":"B","model":"spare","reason":"fallback"}`)
				r.Lines("the caller heard", r.Heard(), "B 400ms")
			})
		})
	}
}

func TestASessionThatKeepsDroppingDoesNotKeepTheCallForEver(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Faults: faultsOf("A", 99, scripted.Faults{DropAfter: 500 * ms})}, func(r *calltest.Rig) {
		r.Await("call.ended")
		r.Expect("call.ended", `{"reason":"model_error"}`)
	})
}

func TestAModelThatAnswersHistoryInTextIsRetriedWithItPacked(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}
	config.Script = func(agent string, c scripted.Context) (scripted.Reply, bool) {
		for _, item := range c.Items {
			if item.Kind == scripted.Assistant && item.FromClient {
				return scripted.Reply{Parts: []scripted.Part{say("In text", 200*ms)}, Outcome: scripted.TextOnly}, true
			}
		}
		return scripted.Reply{}, false
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("one")
		r.Reply("A", do(toB))
		r.Ask("two")
		r.Lines("the caller heard", r.Heard(), "A 400ms", "B 400ms")
		if knew := r.Knew("B"); !knew.Mentions("A answers ONE") {
			t.Errorf("B knew %q", calltest.Items(knew))
		}
	})
}

func TestARenewalThatHangsDoesNotSilenceAWorkingSession(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard,
		ConnectFaults: func(c scripted.Context) scripted.Faults {
			if time.Now().Second() < 5 && time.Now().Minute() == 0 {
				return scripted.Faults{ExpireAfter: 90 * time.Second}
			}
			return scripted.Faults{ConnectDelay: 20 * time.Second}
		}, LeavesDeadSockets: true}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("one")
		for start := time.Now(); time.Since(start) < 70*time.Second; r.Rest() {
			r.Speak("two", 400*ms)
			asked := time.Now().Add(400 * ms)
			r.Hears("A", 100*ms)
			if wait := time.Since(asked); wait > 2*time.Second {
				t.Errorf("the caller waited %v", wait)
			}
		}
	})
}

func TestToolNotesDoNotPushOutTheConversation(t *testing.T) {
	team := pair(t, "", `A tools: [{name: look, operations: [{http: {url: "http://hooks/"}}]}]`)
	limit := 0
	config := calltest.Config{Team: team, Webhook: slowHook(0, `{"x":"`+strings.Repeat("x", 15000)+`"}`),
		Model: func(_ *calltest.Rig, _ *agents.Model, m llm.Model) llm.Model {
			limit = m.Traits().HistoryLimit
			return m
		}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("my order is zebra")
		for range 12 {
			r.Reply("A", do(scripted.Call("look", "")))
			r.Ask("look")
		}
		r.Session("A").Drop()
		r.Rest()
		r.Ask("which order")
		size := 0
		for _, item := range r.Knew("A").Items {
			size += len(item.Text)
		}
		if !r.Knew("A").Mentions("zebra") || size > limit+100 {
			t.Errorf("knows the order: %v; history %d bytes, limit %d", r.Knew("A").Mentions("zebra"), size, limit)
		}
	})
}

type textOnly struct{ llm.Model }

func (textOnly) Traits() llm.Traits { return llm.Traits{} }

func TestATurnWhoseSessionDropsBeforeItsTextIsReplayed(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Field, Model: func(_ *calltest.Rig, _ *agents.Model, m llm.Model) llm.Model { return textOnly{m} }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("one")
		r.Speak("cancel my order", 400*ms)
		time.Sleep(1300 * ms)
		r.Session("A").Drop()
		r.RestFor(5 * time.Second)
		if !r.Knew("A").Mentions("cancel my order") {
			t.Error(calltest.Items(r.Knew("A")))
		}
	})
}

func TestAModelWithNothingToAddAfterAToolKeepsTheCall(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A gather: [name, dob]"), Profile: scripted.Standard,
		Script: func(string, scripted.Context) (scripted.Reply, bool) { return scripted.Reply{}, true }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("Thanks. And your date of birth?", 6*time.Second), scripted.Call("save_fields", `{"name":"Kim"}`)))
		r.Speak("kim", 400*ms)
		time.Sleep(25 * time.Second)
		r.Expect("call.ended")
	})
}
