package call_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/text"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// textLine is the rig's line, which would show any sound, as that of a text call.
type textLine struct{ *calltest.Line }

func (textLine) TextOnly() {}

func inText(config calltest.Config) calltest.Config {
	config.Leg, config.Prompts = func(l *calltest.Line) call.Leg { return textLine{l} }, true
	return config
}

func write(r *calltest.Rig, words string) {
	r.T.Helper()
	if err := r.Call.Say(words); err != nil {
		r.T.Fatal(err)
	}
}

func TestATextCallHandsOffWithoutWaitingForSpeech(t *testing.T) {
	team := pair(t, "context: transcript, message: One moment.")
	onProviders(t, inText(calltest.Config{Team: team}), func(r *calltest.Rig) {
		r.Reply("A", do(say("Hello there. How can I help?", 5*time.Second)), do(toB))
		write(r, "hi")
		r.Rest()
		write(r, "my bill")
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: hi", "A: Hello there. How can I help?", "caller: my bill", "A: One moment.", "B: B answers…")
		expectIn(r, "what A knew", told(r.Asked()[1]), "How can I help?")
		expectIn(r, "what B knew", told(lastAsked(r)), "How can I help?", "my bill")
		r.Lines("the sound", r.Heard())
		if silence := r.Events("agent.handoff")[0].Payload["silence_ms"]; silence != nil {
			t.Errorf("silence_ms is %v, which would count in the statistics of voice calls", silence)
		}
		messages := r.Events("message")
		expectBetween(r, "the wait for A", messages[1].Time.Sub(messages[0].Time), 0, time.Second)
		expectBetween(r, "the wait for B", messages[4].Time.Sub(messages[2].Time), 0, time.Second)
	})
}

func TestATextCallPaysForNoSpeech(t *testing.T) {
	config := calltest.Config{Team: pair(t, "message: One moment.", lookup("")), Webhook: slowHook(6*time.Second, `{"ok":1}`), Profile: scripted.Standard}
	calltest.Run(t, inText(config), func(r *calltest.Rig) {
		r.Reply("A", do(look))
		write(r, "look")
		r.RestFor(8 * time.Second)
		r.Lines("the record", r.Transcript(), "caller: look", "A: A answers LOOK")
		if sessions := r.Server.Records(); len(r.Line.Filled()) > 0 || len(r.Asked()) != 2 || len(r.Session("A").Record().Heard) > 0 {
			t.Errorf("%d frames of the working sound, %d replies and %d sessions", len(r.Line.Filled()), len(r.Asked()), len(sessions))
		}
		for _, record := range r.Server.Records() {
			for _, reply := range record.Replies {
				if reply.Usage.OutputAudioTokens > 0 || reply.Usage.OutputTokens == 0 {
					t.Errorf("a reply used %+v", reply.Usage)
				}
			}
		}
	})
}

func TestSayIsWrittenInATextCall(t *testing.T) {
	team := pair(t, "", "B on_enter: [{say: Billing here}]", `A tools: [{name: look, operations: [{say: Looking}]}]`)
	calltest.Run(t, inText(calltest.Config{Team: team}), func(r *calltest.Rig) {
		r.Reply("A", do(look), do(toB))
		write(r, "look")
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: look", "A: Looking", "B: Billing here", "B: B answers…")
		for _, record := range r.Server.Records() {
			for _, reply := range record.Replies {
				if reply.Usage.OutputAudioTokens > 0 {
					t.Errorf("a model was asked for speech: %+v", reply.Usage)
				}
			}
		}
	})
}

func TestAReplyThatIsTypedOverIsNeitherShownNorRemembered(t *testing.T) {
	calltest.Run(t, inText(calltest.Config{Team: pair(t, "")}), func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Parts: []scripted.Part{say("Half a thought", time.Second)}, DoneDelay: 2 * time.Second})
		write(r, "one")
		time.Sleep(time.Second)
		write(r, "two")
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: one", "caller: two", "A: A answers TWO")
		r.Lines("what A knew", calltest.Items(r.Knew("A")), "user: one", "user: two")
	})
}

func TestAnEndlessWrittenReplyIsCutOff(t *testing.T) {
	calltest.Run(t, inText(calltest.Config{Team: pair(t, "")}), func(r *calltest.Rig) {
		r.Reply("A", scripted.Reply{Parts: []scripted.Part{say(strings.Repeat("again ", 3000), time.Second)}, Outcome: scripted.Stall})
		write(r, "go")
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: go", "A: again again again…")
		r.Expect("message", `{}`, `{"interrupted":true}`)
	})
}

func TestATextCallIsNotCheckedOnAndEndsAfterTenIdleMinutes(t *testing.T) {
	calltest.Run(t, inText(calltest.Config{Team: pair(t, "")}), func(r *calltest.Rig) {
		write(r, "hi")
		<-r.Call.Done()
		r.Expect("caller.quiet")
		r.Expect("call.ended", `{"reason":"idle"}`)
		r.Expect("message", `{}`, `{}`, `{"role":"assistant"}`) // the goodbye
		expectBetween(r, "its length", r.Await("call.ended").Time.Sub(r.Await("call.started").Time), 10*time.Minute, 10*time.Minute+time.Second)
	})
}

func TestWhatNeedsAPhoneFailsAtOnceInATextCall(t *testing.T) {
	team := pair(t, "message: One moment.", "B private: true", `A tools: [{name: pay, operations: [{collect: {into: card}}]},
      {name: person, operations: [{transfer: {to: "tel:+15550100", mode: warm}}]}]`)
	phones := &exchange{}
	calltest.Run(t, inText(calltest.Config{Team: team, Options: call.Options{Dialer: phones}}), func(r *calltest.Rig) {
		for _, tool := range []scripted.Part{scripted.Call("pay", ""), scripted.Call("person", ""), toB} {
			r.Reply("A", do(tool))
			write(r, "please")
			r.Rest()
			expectIn(r, "the result of "+tool.Tool, r.Knew("A").Last().Text, "text chat")
		}
		r.Expect("call.transfer", `{"outcome":"failed"}`)
		r.Expect("agent.handoff_failed", `{"reason":"condition"}`)
		r.Lines("the record", r.Transcript(), "caller: please", "A: A answers PLEASE", "caller: please", "A: A answers PLEASE", "caller: please", "A: A answers PLEASE")
		if _, err := r.Engine.Start(text.NewLeg(), call.Request{Agent: "B"}); !errors.Is(err, call.ErrInvalid) || phones.ringing() {
			t.Errorf("a text call to a private agent gave %v, and a phone rang: %v", err, phones.ringing())
		}
	})
}

func TestANumberThatIsReadBackInTextComesAtOnceAndMasked(t *testing.T) {
	calltest.Run(t, inText(calltest.Config{Team: pair(t, "", "A gather: [{name: ssn, sensitive: true}]")}), func(r *calltest.Rig) {
		r.Reply("A", do(say("Is 078 05 1120 right for claim 5521?", time.Second)), save(`{"ssn":"078051120"}`))
		write(r, "it is 078-05-1120")
		r.Rest()
		r.Lines("the record so far", r.Transcript(), "A: Is [masked] right for claim 5521?")
		write(r, "yes")
		r.Rest()
		r.HangUp()
		expectNowhere(r, "1120")
	})
}
