package call_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

func TestTheNumberDialledPicksTheFirstAgent(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", `numbers: {"+1 555-0100": B}`), Request: call.Request{To: "15550100"}}, func(r *calltest.Rig) {
		r.Expect("call.started", `{"agent":"B"}`)
	})
}

func TestDigitsKeyedAcrossAHandoffReachOneAgentAsOneTurn(t *testing.T) {
	for at := time.Duration(0); at < 1500*ms; at += 100 * ms {
		calltest.Run(t, calltest.Config{Team: pair(t, "context: none"), Profile: scripted.Standard}, func(r *calltest.Rig) {
			r.Reply("A", do(say("Goodbye", 600*ms), toB))
			r.Speak("billing", 400*ms)
			r.Await("handoff")
			time.Sleep(at)
			for _, key := range []string{"1", "1", "2", "#"} {
				r.Line.Press(key)
				time.Sleep(150 * ms)
			}
			r.Rest()
			r.Expect("dtmf", `{"digits":"112#"}`)
			transcript := r.Transcript()
			r.Lines("the end of the record", transcript[len(transcript)-2:], "caller: [keypad] 112#", "B: B answers [KEYPAD] 112#")
			expectNeverSent(r, "A", "keypad")
		})
	}
}

func TestAKeyTakesItsEdgeUnlessItIsPartOfANumber(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, `digit: "1"`), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Line.Press("21")
		r.RestFor(4 * time.Second)
		r.Line.Press("1")
		r.Rest()
		r.Expect("dtmf", `{"digits":"21"}`, `{"digits":"1"}`)
		r.Lines("the caller heard", r.Heard(), "A 400ms", "B 400ms")
	})
}

func TestAKeyDoesNotGetPastAGuard(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, `digit: "1", when: userdata.known`)}, func(r *calltest.Rig) {
		r.Rest()
		r.Line.Press("1")
		r.Rest()
		r.Expect("agent.handoff_failed", `{"reason":"condition"}`)
		expectIn(r, "A's note", r.Knew("A").Last().Text, "pressed 1")
	})
}

const payment = `A tools: [{name: pay, operations: [{collect: {into: card, max: 16, timeout: 10s}},
      {http: {url: "http://hooks/", body: {card: "{{collected.card}}"}}}, {set: {userdata.echo: "{{result.card}}"}}]}]`

func TestCollectedDigitsReachTheServiceAndNothingElse(t *testing.T) {
	const card = "4929174638520917"
	for name, test := range map[string]struct{ keys, digits string }{
		"ended by #":               {card[:15] + "#", card[:15]},
		"ended by a pause":         {card[:15], card[:15]},
		"with more after the last": {card + "5#", card},
	} {
		t.Run(name, func(t *testing.T) {
			posted := make(chan string, 2)
			config := calltest.Config{Team: pair(t, "", payment), DivertsCaller: true, Webhook: func(w http.ResponseWriter, request *http.Request) {
				body, _ := io.ReadAll(request.Body)
				posted <- string(body)
				_, _ = w.Write(body)
			}}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(say("Key it in", time.Second), scripted.Call("pay", "")))
				r.Speak("pay", 400*ms)
				r.Hears("A", 200*ms)
				r.Speak("tones in the audio", 400*ms)
				time.Sleep(500 * ms)
				r.Line.Press(test.keys)
				r.Speak("tones of the last key", 200*ms)
				r.RestFor(6 * time.Second)
				if got := <-posted; strings.TrimSpace(got) != `{"card":"`+test.digits+`"}` || len(posted) > 0 {
					t.Errorf("the service was sent %s", got)
				}
				r.Lines("the result", results(r, "A"), `{"card":"[masked]"}`)
				r.Expect("dtmf")
				expectNowhere(r, card[:8])
				expectNowhere(r, "tones")
				expectNeverSent(r, "A", card[:8], "keypad")
			})
		})
	}
}

func TestACollectionThatTimesOutSendsNothing(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", payment)}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Speak("pay", 400*ms)
		r.RestFor(11 * time.Second)
		r.Lines("the result", results(r, "A"), `{"error":"the caller did not key it in in time"}`)
	})
}

// exchange is a call.Dialer whose one line the test answers.
type exchange struct {
	mu     sync.Mutex
	person *calltest.Line
	rung   []string
}

func (e *exchange) Dial(to, _ string, _ audio.Format) call.Leg {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rung = append(e.rung, to)
	return e.person
}

func (e *exchange) ringing() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Equal(e.rung, []string{"tel:+15550123"})
}

const warm = `mode: warm, ring_timeout: 10s, summary: "About {{args.topic}}", then: {name: B, context: none}`

// transfer runs a call up to when the person's phone rings.
func transfer(t *testing.T, settings string, config calltest.Config, test func(r *calltest.Rig, person *calltest.Line)) {
	e := &exchange{}
	config.Team = pair(t, "", "vars: {desk: 'tel:+1 555 0123'}", `A tools: [{name: human, parameters: {type: object, properties: {topic: {}}},
      operations: [{transfer: {to: "{{vars.desk}}", `+settings+`}}]}]`)
	config.Options.Dialer, config.DivertsCaller = e, true
	calltest.Run(t, config, func(r *calltest.Rig) {
		e.mu.Lock()
		e.person = calltest.NewLine(audio.PCM24)
		e.mu.Unlock()
		r.Reply("A", do(say("Hold on", 3*time.Second), scripted.Call("human", `{"topic":"tax"}`)))
		r.Speak("a person", 400*ms)
		r.Until("the ringing", e.ringing)
		r.Lines("before the ringing the caller heard", r.Heard()[:1], "A 3s")
		test(r, e.person)
		r.HangUp()
		if e.person.Closes() != 1 {
			t.Errorf("the person's line was closed %d times", e.person.Closes())
		}
	})
}

func tones(line *calltest.Line) (ids []int) {
	for _, sound := range line.Heard() {
		if sound.End.Sub(sound.Start) >= 200*ms {
			ids = append(ids, sound.Tone)
		}
	}
	return ids
}

func TestAWarmTransferBriefsBridgesAndComesBack(t *testing.T) {
	transfer(t, warm, calltest.Config{Options: call.Options{IdleTimeout: 5 * time.Second}}, func(r *calltest.Rig, person *calltest.Line) {
		time.Sleep(time.Second)
		person.Signal(call.Connected)
		r.Await("call.transfer")
		r.Speak("to the person", time.Second)
		person.Play(tone.Make(audio.PCM24, tone.Max, time.Second))
		time.Sleep(20 * time.Second)
		person.Signal(call.HungUp)
		r.Rest()

		if got, want := tones(person), []int{tone.ForVoice("marin"), tone.FirstFree + 1}; !slices.Equal(got, want) {
			t.Errorf("the person heard the tones %v, want %v", got, want)
		}
		if got := tones(r.Line); !slices.Equal(got[len(got)-2:], []int{tone.Max, tone.ForVoice("cedar")}) || len(got) < 4 {
			t.Errorf("the caller heard the tones %v", got)
		}
		if !slices.ContainsFunc(r.Server.Records(), func(s scripted.Record) bool { return len(s.Items) == 1 && s.Items[0].Text == "About tax" }) {
			t.Error("no model said the briefing")
		}
		r.Expect("call.transfer", `{"to":"tel:+15550123","mode":"warm","outcome":"connected"}`)
		r.Expect("agent.handoff", `{"to_name":"B","via":"transfer"}`)
		r.Lines("the record", r.Transcript(), "caller: a person", "A: Hold on", "B: B opens")
	})
}

func TestAnAgentCarriesOnWhenThePersonCannotBeHad(t *testing.T) {
	for outcome, signals := range map[string][]call.SignalKind{
		"busy": {call.Busy}, "declined": {call.Connected, call.HungUp}, "failed": {call.Unreachable}, "no_answer": nil,
	} {
		transfer(t, warm, calltest.Config{}, func(r *calltest.Rig, person *calltest.Line) {
			for _, signal := range signals {
				person.Signal(signal)
			}
			r.Await("call.transfer")
			r.Rest()
			r.Expect("call.transfer", `{"outcome":"`+outcome+`"}`)
			r.Lines("A's result", results(r, "A"), `{"error":"The transfer did not happen: the person …`)
			expectAnswered(r)
		})
	}
}

func TestACallerWhoHangsUpCancelsTheRinging(t *testing.T) {
	transfer(t, warm, calltest.Config{}, func(r *calltest.Rig, _ *calltest.Line) {
		r.HangUp()
		r.Expect("call.transfer", `{"outcome":"cancelled"}`)
	})
}

func TestAPersonIsToldWhenTheCallerHangsUpDuringTheBriefing(t *testing.T) {
	transfer(t, warm, calltest.Config{}, func(r *calltest.Rig, person *calltest.Line) {
		person.Signal(call.Connected)
		time.Sleep(500 * ms)
		r.HangUp()
		r.Expect("call.transfer", `{"outcome":"cancelled"}`)
		if heard := person.Heard(); (heard[len(heard)-1].End.Sub(heard[0].Start) - 2500*ms).Abs() > 60*ms {
			t.Errorf("the person heard %v, want half a second of the briefing and the whole notice", heard)
		}
	})
}

func TestAColdTransferBridgesWithNoBriefingWhereTheLineCannotRefer(t *testing.T) {
	transfer(t, "mode: cold", calltest.Config{}, func(r *calltest.Rig, person *calltest.Line) {
		person.Signal(call.Connected)
		time.Sleep(time.Second)
		person.Signal(call.HungUp)
		r.Await("call.ended")
		r.Expect("call.ended", `{"reason":"transferred"}`)
		if heard := tones(person); len(heard) > 0 {
			t.Errorf("the person heard %v", heard)
		}
	})
}

type referringLine struct {
	*calltest.Line
	answer call.SignalKind
}

func (l referringLine) Refer(string) { l.Signal(l.answer) }

func TestAColdTransferRefersWhereItCan(t *testing.T) {
	for answer, events := range map[call.SignalKind][]string{call.Referred: {`{"reason":"transferred"}`}, call.Declined: nil} {
		config := calltest.Config{
			Team: pair(t, "", `A tools: [{name: human, operations: [{transfer: {to: "sip:desk@pbx.example"}}]}]`),
			Leg:  func(line *calltest.Line) call.Leg { return referringLine{line, answer} },
		}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Reply("A", do(scripted.Call("human", "")))
			r.Ask("a person")
			r.Expect("call.transfer", `{"mode":"cold"}`)
			r.Expect("call.ended", events...)
		})
	}
}

func TestADigitEdgeSaysItsMessage(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, `digit: "1", message: One moment`, "A greeting: Press one"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.RestFor(5 * time.Second)
		r.Line.Press("1")
		r.Rest()
		r.Lines("heard", r.Heard(), "A 400ms", "A 2s", "B 400ms")
	})
}

func TestAHashAfterAFullNumberDoesNotEndTheNextCollect(t *testing.T) {
	team := pair(t, "", `A tools: [{name: pay, operations: [{collect: {into: card, max: 16}}, {collect: {into: cvv, max: 3}}, {http: {url: "http://hooks/", body: {c: "{{collected.card}}", v: "{{collected.cvv}}"}}}]}]`)
	calltest.Run(t, calltest.Config{Team: team, Webhook: slowHook(0, `{"paid":true}`)}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Ask("pay")
		r.Line.Press(card + "#")
		time.Sleep(3 * time.Second)
		r.Line.Press("737#")
		r.RestFor(5 * time.Second)
		r.Lines("results", results(r, "A"), `{"paid":true}`)
		expectNeverSent(r, "A", "keypad")
		r.Expect("dtmf")
	})
}

func TestAWarmTransferOnEntryBriefsThePerson(t *testing.T) {
	e := &exchange{}
	team := pair(t, "", `B on_enter: [{transfer: {to: "tel:+15550123", mode: warm, summary: About tax}}]`)
	config := calltest.Config{Team: team, DivertsCaller: true, Options: call.Options{Dialer: e}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		e.mu.Lock()
		e.person = calltest.NewLine(audio.PCM24)
		e.mu.Unlock()
		r.Reply("A", do(toB))
		r.Speak("a person", 400*ms)
		r.Until("the ringing", e.ringing)
		time.Sleep(2 * time.Second)
		e.person.Signal(call.Connected)
		r.Await("call.transfer")
		if len(e.person.Heard()) == 0 {
			t.Error("bridged with no briefing")
		}
	})
}

func TestATransferThatNeverStartsHasAnOutcome(t *testing.T) {
	team := pair(t, "", `A tools: [{name: human, operations: [{transfer: {to: "tel:+15550123"}}]}]`)
	calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
		r.Reply("A", do(toB, scripted.Call("human", "")))
		r.Ask("a person")
		r.Expect("call.transfer", `{}`)
	})
}

func TestAnOperatorsHandoffDoesNotWaitOutACollect(t *testing.T) {
	team := pair(t, "", `A tools: [{name: pay, operations: [{collect: {into: card}}, {http: {url: "http://hooks/"}}]}]`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Ask("pay")
		at := time.Now()
		if err := r.Call.Handoff(call.HandoffRequest{Name: "B"}); err != nil {
			r.T.Fatal(err)
		}
		r.Await("agent.handoff")
		if wait := time.Since(at); wait > 5*time.Second {
			t.Errorf("the handoff took %v", wait)
		}
	})
}

func TestTheRestOfANumberKeyedAfterALongPauseReachesNoModel(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", payment), Webhook: slowHook(0, "{}")}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Ask("pay")
		r.Line.Press(card[:8])
		time.Sleep(12 * time.Second)
		r.Line.Press(card[8:] + "#")
		r.Rest()
		r.Line.Press("1#")
		r.Rest()
		r.Expect("dtmf", `{"digits":"1#"}`)
		expectNeverSent(r, "A", card[8:])
	})
}
