package call_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const card = "4929174638520917"

func TestASensitiveValueIsMasked(t *testing.T) {
	const gathers = "A gather: [{name: card, sensitive: true}]"
	saves := do(scripted.Call("save_fields", `{"card":"`+card+`"}`))
	t.Run("when the caller goes on talking", func(t *testing.T) {
		calltest.Run(t, calltest.Config{Team: pair(t, "", gathers), Profile: scripted.Field}, func(r *calltest.Rig) {
			r.Rest()
			r.Reply("A", saves, saves)
			r.Speak(card+" is my card", 400*ms)
			time.Sleep(1200 * ms)
			r.Speak("and it expires in may", 2*time.Second)
			r.RestFor(6 * time.Second)
			r.Expect("fields.updated", `{}`)
			expectNowhere(r, card)
		})
	})
	t.Run("when it is read back first", func(t *testing.T) {
		calltest.Run(t, calltest.Config{Team: pair(t, "", gathers), Profile: scripted.Standard}, func(r *calltest.Rig) {
			r.Reply("A", do(say("Is that right?", time.Second)), saves)
			r.Line.Press(card + "#")
			r.Rest()
			r.Ask("yes")
			r.Expect("dtmf", `{"digits":"[masked]#"}`)
			expectNowhere(r, card)
		})
	})
	t.Run("when it is inferred", func(t *testing.T) {
		team := calltest.Team(t, `
agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: b, infer: [card]}]}
  - {name: B, voice: cedar, gather: [{name: card, sensitive: true}]}`)
		calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
			r.Reply("A", do(scripted.Call("handoff_to_b", `{"card":"`+card+`"}`)))
			r.Reply("B", do(say("Hello", time.Second)))
			r.Ask("pay with " + card)
			expectNowhere(r, card)
		})
	})
	t.Run("when the request before its set fails", func(t *testing.T) {
		team := pair(t, "", "userdata: {card: {sensitive: true}}", `A tools: [{name: pay, parameters: {type: object, properties: {number: {}}},
      operations: [{http: {url: "http://hooks/"}}, {set: {userdata.card: "{{args.number}}"}}]}]`)
		calltest.Run(t, calltest.Config{Team: team, Webhook: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(402) }}, func(r *calltest.Rig) {
			r.Reply("A", do(scripted.Call("pay", `{"number":"`+card+`"}`)))
			r.Ask("pay")
			expectNowhere(r, card)
		})
	})
	t.Run("in a guard's error", func(t *testing.T) {
		team := pair(t, `when: "int(userdata.card) > 0"`, "userdata: {card: {sensitive: true}}")
		calltest.Run(t, calltest.Config{Team: team, Request: call.Request{Userdata: map[string]any{"card": "4929-1746"}}}, func(r *calltest.Rig) {
			r.Reply("A", do(toB))
			r.Ask("pay")
			t.Log(r.Events("handoff_condition_check"))
			if strings.Contains(fmt.Sprint(r.Events()), "4929-1746") {
				t.Error("in an event")
			}
		})
	})
}

func TestCollectedDigitsAreNotInAnError(t *testing.T) {
	team := pair(t, "", `A tools: [{name: pay, operations: [{collect: {into: card, max: 16}}, {http: {url: "http://hooks/{{collected.card}}", timeout: 1s}}]}]`)
	calltest.Run(t, calltest.Config{Team: team, Webhook: slowHook(2*time.Second, "")}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")))
		r.Ask("pay")
		r.Line.Press(card)
		r.RestFor(5 * time.Second)
		expectNowhere(r, card)
		expectNeverSent(r, "A", card)
	})
}

func TestKeysPressedForAPrivateAgentStayWithIt(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A private: true"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Rest()
		r.Reply("A", do(toB))
		r.Speak("here is my pin, then billing please", 400*ms)
		time.Sleep(600 * ms)
		r.Line.Press("86427531")
		r.RestFor(5 * time.Second)
		expectNowhere(r, "86427531")
		expectNeverSent(r, "B", "86427531")
	})
}

func TestSpeechOnHoldFromAPrivateAgentIsNotRecorded(t *testing.T) {
	e, rec := &exchange{}, &loudness{}
	team := pair(t, "", "A private: true", `A tools: [{name: human, operations: [{transfer: {to: "tel:+15550123", mode: warm}}]}]`)
	calltest.Run(t, calltest.Config{Team: team, Options: call.Options{Dialer: e, Recorder: rec}}, func(r *calltest.Rig) {
		e.mu.Lock()
		e.person = calltest.NewLine(audio.PCM24)
		e.mu.Unlock()
		r.Reply("A", do(scripted.Call("human", "")))
		r.Speak("a person", 400*ms)
		r.Until("the ringing", e.ringing)
		r.Speak("the last digits again", time.Second)
		time.Sleep(2 * time.Second)
		e.person.Signal(call.Busy)
		r.Rest()
		r.HangUp()
		if rec.frames > 0 {
			t.Errorf("%d frames of a private turn were recorded: %q", rec.frames, r.Transcript())
		}
	})
}

type loudness struct{ frames int }

func (l *loudness) Record(string, audio.Format) call.Recording { return l }

func (l *loudness) Close() {}

func (l *loudness) Write(fromCaller, _ []byte) {
	if fromCaller != nil && audio.PCMU.Loud(fromCaller) {
		l.frames++
	}
}

func TestAPrivateUtteranceIsNotSplitByAPassThrough(t *testing.T) {
	team := calltest.Team(t, `
agents:
  - {name: A, voice: marin, private: true, handoffs: [{name: B, description: b}]}
  - {name: B, voice: cedar, on_enter: [{http: {url: "http://hooks/"}}, {handoff: {name: C}}]}
  - {name: C, voice: ash}`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard, Webhook: slowHook(time.Second, "{}"), DivertsCaller: true}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("done", 400*ms)
		r.Await("handoff")
		r.Speak("secret", 3*time.Second)
		r.RestFor(6 * time.Second)
		expectNowhere(r, "secret")
	})
}
