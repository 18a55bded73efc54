package twilio

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

// The agent says a word a second, and Twilio plays two seconds late.
func TestTheRecordHoldsWhatTwilioPlayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, store := memnet.New(), &calltest.Store{}
		defer network.Close()
		server := scripted.New(scripted.Options{Profile: scripted.Standard, Script: func(c scripted.Context) scripted.Reply {
			return scripted.Do(scripted.Part{Text: "aa bb cc dd ee ff gg hh", Tone: 1 + c.Replies, Length: 8 * time.Second})
		}})
		defer server.Close()
		network.Serve("model", server)
		engine, err := call.NewEngine(call.Options{
			Team: calltest.Team(t, "agents: [{name: A, instructions: Help., greeting: Hello}]"), Store: store,
			Models: map[string]llm.Model{"main": openai.New(openai.Config{URL: "ws://model", HTTPClient: network.Client(), Warm: -1})},
		})
		if err != nil {
			t.Fatal(err)
		}
		handler, err := New(Config{Engine: engine, AuthToken: token})
		if err != nil {
			t.Fatal(err)
		}
		defer handler.Close()
		network.Serve("engine", handler)

		var heard time.Duration // of the greeting
		account := twiliotest.Account{Server: "http://engine", Client: network.Client(), Token: token, Lag: 100, Hear: func(frame []byte) {
			if tone.Identify(audio.PCMU, frame) == 1 {
				heard += audio.FrameDuration
			}
		}}
		phone, err := account.Dial(t.Context(), "+15550100", "+15550199")
		if err != nil {
			t.Fatal(err)
		}
		defer phone.Close()
		for range 400 {
			time.Sleep(audio.FrameDuration)
			if heard < 2400*time.Millisecond {
				phone.Write(nil)
			} else {
				phone.Write(tone.Frame(audio.PCMU, 15))
			}
		}
		phone.HangUp()
		if err := engine.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}

		if said := store.Events("message")[0].Text("text"); said != "aa bb cc" || heard > 2700*time.Millisecond {
			t.Errorf("the caller heard %v, and the record holds %q", heard, said)
		}
		if reason := store.Events("call.ended")[0].Text("reason"); reason != "caller_hangup" {
			t.Errorf("the call ended as %s", reason)
		}
	})
}
