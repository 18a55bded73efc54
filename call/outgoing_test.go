package call_test

import (
	"errors"
	"io"
	"net/http"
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

func outgoing(t *testing.T, extras ...string) calltest.Config {
	return calltest.Config{
		Team: pair(t, "", append(extras, "A greeting: This is Northwind")...), Profile: scripted.Standard, Outgoing: true, Prompts: true,
		Request: call.Request{To: "tel:+1 555 0100", From: "+15550199"}, Options: call.Options{AllowDestinations: []string{"+1555"}},
	}
}

func awaitRinging(r *calltest.Rig) {
	r.Until("the ringing", func() bool { return r.RungAt.Load() != nil })
}

func pickUp(r *calltest.Rig) time.Time {
	awaitRinging(r)
	r.Line.Signal(call.Connected)
	return time.Now()
}

// beep is at a pitch that no voice of these tests has.
func beep(format audio.Format) []byte { return tone.Make(format, 7, 400*ms) }

func TestAnOutgoingCallLetsAPersonSpeakFirst(t *testing.T) {
	onProviders(t, outgoing(t), func(r *calltest.Rig) {
		pickUp(r)
		r.Pause(700 * ms)
		r.Ask("hello")
		r.Rest()
		r.Expect("call.started", `{"direction":"outbound","channel":"sip","to":"+15550100","from":"+15550199","contact":"+15550100"}`)
		r.Expect("call.answered", `{"by":"person"}`)
		r.Lines("they heard", r.Heard(), "A 400ms")
		r.Lines("the record", r.Transcript(), "caller: hello", "A: …")
		expectBetween(r, "the wait after hello", r.Line.Heard()[0].Start.Sub(r.Said("hello").End), 500*ms, 1600*ms)
		if r.EngineTurns() {
			expectIn(r, "what A was asked", told(lastAsked(r)), "This is Northwind")
		}
	})
}

func TestAnOutgoingCallGreetsASilentLineAfterTwoSeconds(t *testing.T) {
	calltest.Run(t, outgoing(t), func(r *calltest.Rig) {
		answered := pickUp(r)
		r.RestFor(4 * time.Second)
		r.Expect("call.answered", `{"by":"unknown"}`)
		expectBetween(r, "the wait", r.Line.Heard()[0].Start.Sub(answered), 2*time.Second, 2100*ms)
		if asked := r.Asked(); len(asked) != 1 || !asked[0].At.Before(*r.RungAt.Load()) || len(r.Line.Filled()) > 0 {
			t.Errorf("the greeting was not made once, ahead of the ringing: %d replies", len(asked))
		}
	})
}

func TestAPersonWhoAnswersAtLengthGetsTheAgent(t *testing.T) {
	calltest.Run(t, outgoing(t), func(r *calltest.Rig) {
		pickUp(r)
		r.Speak("good morning, Northside Dental, how can I help", 4*time.Second)
		r.RestFor(7 * time.Second)
		r.Expect("call.answered", `{"by":"machine"}`, `{"by":"person"}`)
		r.Lines("the record", r.Transcript(), "caller: good morning, Northside Dental, how can I help", "A: …")
	})
}

func TestAnOutgoingCallThatIsNotAnswered(t *testing.T) {
	for signal, reason := range map[call.SignalKind]string{
		call.Busy: "busy", call.Declined: "declined", call.Unreachable: "failed", call.Unanswered: "no_answer", 0: "no_answer",
	} {
		config := outgoing(t)
		config.Options.IdleTimeout = 5 * time.Second
		calltest.Run(t, config, func(r *calltest.Rig) {
			if awaitRinging(r); signal != 0 {
				r.Line.Signal(signal)
			}
			ended := r.Await("call.ended")
			r.Expect("call.ended", `{"reason":"`+reason+`"}`)
			r.Expect("call.answered")
			r.Expect("message")
			if signal == 0 {
				expectBetween(r, "the ringing", ended.Time.Sub(*r.RungAt.Load()), 29990*ms, 30100*ms)
			}
		})
	}
}

func TestNobodyIsRungWithNoAgentToSpeakToThem(t *testing.T) {
	down := outgoing(t)
	down.ConnectFaults = func(scripted.Context) scripted.Faults { return scripted.Faults{Status: http.StatusUnauthorized} }
	for reason, config := range map[string]calltest.Config{"model_error": down, "agent_hangup": outgoing(t, "A on_enter: [hang_up]")} {
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Await("call.ended")
			r.Expect("call.ended", `{"reason":"`+reason+`"}`)
			if r.RungAt.Load() != nil {
				t.Errorf("%s: the phone rang", reason)
			}
		})
	}
}

func TestWhatHappensWhileItRingsCostsThePersonNothing(t *testing.T) {
	for name, test := range map[string]struct {
		extra   []string
		disturb func(*calltest.Rig)
		heard   string
	}{
		"a long wait":    {nil, func(*calltest.Rig) { time.Sleep(25 * time.Second) }, "A 400ms"},
		"a lost session": {nil, func(r *calltest.Rig) { time.Sleep(20 * time.Second); r.Drop("A") }, "A 400ms"},
		"sessions lost again and again": {nil, func(r *calltest.Rig) {
			for range 8 {
				time.Sleep(3 * time.Second)
				r.Drop("A")
			}
		}, "A 400ms"},
		"an operator":     {nil, func(r *calltest.Rig) { _ = r.Call.Handoff(call.HandoffRequest{Name: "B"}) }, "B 400ms"},
		"a first handoff": {[]string{"A on_enter: [{handoff: {name: B}}]"}, func(*calltest.Rig) { time.Sleep(25 * time.Second) }, "B 400ms"},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, outgoing(t, test.extra...), func(r *calltest.Rig) {
				awaitRinging(r)
				test.disturb(r)
				pickUp(r)
				r.Pause(500 * ms)
				r.Ask("hello")
				r.Rest()
				r.Expect("call.answered", `{"by":"person"}`)
				r.Lines("they heard", r.Heard(), test.heard)
				expectBetween(r, "the wait after hello", r.Line.Heard()[0].Start.Sub(r.Said("hello").End), 500*ms, 1600*ms)
				expectIn(r, "what the agent was asked", told(lastAsked(r)), "You have placed this call")
			})
		})
	}
}

func TestAMachineIsHungUpOnAndStartsNoTool(t *testing.T) {
	config := outgoing(t)
	config.Script = func(string, scripted.Context) (scripted.Reply, bool) { return do(toB), true }
	calltest.Run(t, config, func(r *calltest.Rig) {
		pickUp(r)
		r.Speak("you have reached", 8*time.Second)
		r.Await("call.ended")
		r.Expect("call.answered", `{"by":"machine"}`)
		r.Expect("call.ended", `{"reason":"voicemail"}`)
		r.Expect("handoff")
		r.Lines("the machine heard", r.Heard())
		expectBetween(r, "the verdict", r.Events("call.answered")[0].Time.Sub(r.Said("you have reached").Start), 2900*ms, 3200*ms)
	})
}

func TestAMessageIsLeftAfterTheBeep(t *testing.T) {
	for name, test := range map[string]struct {
		greeting    time.Duration
		beeps       bool
		least, most time.Duration // from the machine's last word
	}{
		"a long greeting":  {7 * time.Second, true, 900 * ms, 1400 * ms},
		"a short one":      {1500 * ms, true, 900 * ms, 2500 * ms},
		"one with no beep": {7 * time.Second, false, 3 * time.Second, 3200 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			config := outgoing(t, `A on_voicemail: [{say: "Ring us, {{userdata.name}}"}, {press: "1#"}, {set: {userdata.left: true}}]`)
			config.Request.Userdata = map[string]any{"name": "Ann"}
			calltest.Run(t, config, func(r *calltest.Rig) {
				pickUp(r)
				r.Speak("leave a message", test.greeting)
				if r.Pause(500 * ms); test.beeps {
					r.Line.Play(beep(audio.PCMU))
				}
				r.Await("call.ended")
				r.Expect("call.answered", `{"by":"machine"}`)
				r.Expect("call.ended", `{"reason":"voicemail"}`)
				r.Expect("tool.called", `{"name":"on_voicemail","status":"ok"}`)
				r.Lines("the machine heard", r.Heard(), "A 2s", "? 100ms", "? 100ms")
				r.Lines("the record", r.Transcript(), "A: Ring us, Ann")
				expectBetween(r, "the message", r.Line.Heard()[0].Start.Sub(r.Said("leave a message").End), test.least, test.most)
				if len(r.Line.Filled()) > 0 {
					t.Error("the machine was played the working sound")
				}
			})
		})
	}
}

func TestTheMessageIsThatOfTheAgentWhoWouldHaveSpoken(t *testing.T) {
	for extra, want := range map[string]string{"B on_voicemail: [{say: Llame}]": "B: Llame", "B greeting: Hola": "A: Ring us"} {
		calltest.Run(t, outgoing(t, "A on_enter: [{handoff: {name: B}}]", "A on_voicemail: [{say: Ring us}]", extra), func(r *calltest.Rig) {
			pickUp(r)
			r.Speak("leave a message", 7*time.Second)
			r.Await("call.ended")
			r.Expect("call.ended", `{"reason":"voicemail"}`)
			r.Lines("the record", r.Transcript(), want)
			r.Lines("the machine heard", r.Heard(), want[:1]+" 2s")
		})
	}
}

func TestAnOutgoingCallGoesOnAsAnyOtherOnALineOfAnotherFormat(t *testing.T) {
	config := outgoing(t)
	config.Format = audio.PCM16
	calltest.Run(t, config, func(r *calltest.Rig) {
		pickUp(r)
		r.Ask("hello")
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Expect("agent.handoff", `{"to_name":"B"}`)
		r.Lines("the record", r.Transcript(), "caller: hello", "A: …", "caller: billing", "B: …")
	})
}

func TestWhatMayBeDialled(t *testing.T) {
	config := outgoing(t)
	config.Options.DialRate, config.Options.MaxCalls = 1, 2
	calltest.Run(t, config, func(r *calltest.Rig) {
		refused := func(request call.Request, want error) {
			t.Helper()
			if _, err := r.Engine.Dial(request, 0); !errors.Is(err, want) {
				t.Errorf("%+v gave %v, want %v", request, err, want)
			}
		}
		refused(call.Request{To: "+19005550100"}, call.ErrDestination)
		refused(call.Request{To: "+15550100\r\nRoute: x"}, call.ErrInvalid)
		refused(call.Request{To: "+15550100", From: "a\r\nRoute: x"}, call.ErrInvalid)
		refused(call.Request{To: "+15550100"}, call.ErrDialRate)
		other := r.MoreCalls(1)[0]
		defer other.Signal(call.HungUp)
		refused(call.Request{To: "+15550100"}, call.ErrFull)
	})
}

// keyingLine signals keys, as a SIP line does.
type keyingLine struct {
	*calltest.Line
	keys chan byte
}

func (l keyingLine) SendKey(key byte) bool { l.keys <- key; return true }

func TestSayAndPressKeepTheirOrderInATool(t *testing.T) {
	keys := make(chan byte, 8)
	config := calltest.Config{
		Team: pair(t, "", `A tools: [{name: menu, parameters: {type: object, properties: {keys: {}}}, operations: [{say: First}, {press: "{{args.keys}}"}, {say: Second}]}]`),
		Leg:  func(line *calltest.Line) call.Leg { return keyingLine{line, keys} },
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("menu", `{"keys":"4 2#"}`)))
		r.Ask("go")
		r.Lines("the record", r.Transcript(), "caller: go", "A: First", "A: Second", "A: …")
		heard := r.Line.Heard()
		if gap := heard[1].Start.Sub(heard[0].End); gap != 600*ms || len(keys) != 3 || string([]byte{<-keys, <-keys, <-keys}) != "42#" {
			t.Errorf("the keys took %v between the two", gap)
		}
		expectIn(r, "what A knew", sent(r, "A"), "First", "Second")

		r.Reply("A", do(scripted.Call("menu", `{"keys":"one"}`)))
		r.Ask("again")
		r.Expect("tool.called", `{"status":"ok"}`, `{"status":"error"}`)
	})
}

func TestSayOnEntering(t *testing.T) {
	team := pair(t, "", "A greeting: Hello", "A on_enter: [{say: This is recorded}]", "B on_enter: [{say: We are closed}, hang_up]")
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Rest()
		expectIn(r, "what A was asked", told(lastAsked(r)), "Hello")
		r.Reply("A", do(say("Goodbye", 600*ms), toB))
		r.Ask("billing")
		r.Await("call.ended")
		r.Lines("the record", r.Transcript(), "A: This is recorded", "A: A opens", "caller: billing", "A: Goodbye", "B: We are closed")
		r.Lines("heard", r.Heard()[len(r.Heard())-2:], "A 600ms", "B 2s")
	})
	calltest.Run(t, calltest.Config{Team: pair(t, "", "B on_enter: [{say: Billing here}]"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("the record", r.Transcript(), "caller: billing", "B: Billing here", "B: …")
		expectIn(r, "what B knew", sent(r, "B"), "Billing here")
	})
}

func TestTheNetworksClaimsAreSystemVarsAndSurviveATakeover(t *testing.T) {
	posted := make(chan string, 2)
	config := calltest.Config{
		Team:    pair(t, "", `A tools: [{name: tell, operations: [{http: {url: "http://hooks/", body: ["{{system_vars.call_id}}", "{{system_vars.headers.x-account}}", "{{system_vars.direction}}"]}}]}]`),
		Request: call.Request{CallID: "a84b@pbx", Headers: map[string]string{"x-account": "{{vars.x}} 42"}},
		Webhook: func(_ http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			posted <- strings.TrimSpace(string(body))
		},
	}
	for range 2 {
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Rest()
			config.Resume, _ = r.Fork()
			r.Reply("A", do(scripted.Call("tell", "")))
			r.Ask("tell")
			r.Expect("call.started", `{"call_id":"a84b@pbx","direction":"inbound"}`)
			r.Lines("the service was sent", []string{<-posted}, `["a84b@pbx","{{vars.x}} 42","inbound"]`)
			if slices.ContainsFunc(r.Events("call.started"), func(e calltest.Event) bool { return e.Payload["headers"] != nil }) {
				t.Error("the headers are in an event")
			}
		})
	}
}
