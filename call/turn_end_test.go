package call_test

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/llm"
)

func TestFloorWaitsAsLongAsTheTurnNeeds(t *testing.T) {
	const booking = `A gather: [{name: booking, description: its reference, pattern: '^[A-Z]{2}[0-9]{3}$'}]`
	for name, test := range map[string]struct {
		setting, question, answer string
		wait                      time.Duration
	}{
		"finished":            {"", "What is wrong?", "I was charged twice.", 560 * ms},
		"without speculation": {"turns: {speculate: false}", "What is wrong?", "I was charged twice.", 860 * ms},
		"an agent's pause":    {"A turns: {pause: 900ms}", "What is wrong?", "I was charged twice.", 960 * ms},
		"unfinished":          {"", "What is wrong?", "I was charged twice and", 2500 * ms},
		"a team's patience":   {"turns: {patience: 4s}", "What is your address?", "Elm Street.", 4380 * ms},
		"half a value":        {booking, "Which booking is it?", "A B one.", 2880 * ms},
		"a value that fits":   {booking, "Which booking is it?", "A B one two three.", 820 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, "", test.setting), Profile: scripted.Standard}, func(r *calltest.Rig) {
				r.Reply("A", do(say(test.question, 400*ms)))
				_ = r.Call.Say("help")
				r.RestFor(time.Second)
				r.Speak(test.answer, 400*ms)
				r.RestFor(5 * time.Second)
				expectBetween(r, "the wait", waitAfter(r, test.answer), test.wait-20*ms, test.wait+20*ms)
			})
		})
	}
}

func TestFloorHearsANumberOutInGroups(t *testing.T) {
	onProviders(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("What is your phone number?", 400*ms)))
		r.Ask("call me back")
		for _, group := range []string{"415", "555", "0134"} {
			r.Speak(group, 600*ms)
			r.Pause(1200 * ms)
		}
		r.RestFor(8 * time.Second)
		r.Lines("the record", r.Transcript()[2:], "caller: 415 555 0134", "A: A answers …")
		expectIn(r, "what the model knew", told(lastAsked(r)), "415", "555", "0134")
		expectAsked(r, 2, 0)
	})
}

func TestFloorGivesALongerPauseToACallerWhoWasTalkedOver(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Let me see", 3*time.Second)))
		r.Speak("I paid", 400*ms)
		r.Pause(700 * ms)
		r.Ask("the wrong bill")
		r.Speak("it was gas", 400*ms)
		r.Pause(700 * ms)
		r.Ask("not water")
		r.Expect("message", `{}`, `{"interrupted":true}`, `{"text":"the wrong bill","talked_over":true}`, `{}`, `{"text":"it was gas not water"}`, `{}`)
	})
}

func TestFloorIsTheKeypadsWhileTheCallerIsKeying(t *testing.T) {
	for name, begin := range map[string]func(*calltest.Rig){
		"after a turn":  func(r *calltest.Rig) { r.Speak("here it comes", 400*ms); time.Sleep(500 * ms) },
		"during a tool": func(r *calltest.Rig) { r.Reply("A", do(look)); r.Speak("look", 400*ms); time.Sleep(1500 * ms) },
	} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: pair(t, "", lookup("")), Profile: scripted.Standard, Webhook: slowHook(time.Second, `{}`), Prompts: true}
			calltest.Run(t, config, func(r *calltest.Rig) {
				begin(r)
				for _, key := range "123" {
					r.Line.Press(string(key))
					time.Sleep(1500 * ms)
				}
				r.Lines("heard while keying", r.Heard())
				r.Rest()
				r.Lines("heard", r.Heard(), "A 400ms")
				r.Lines("the last words", []string{lastAsked(r).Last().Text}, "[keypad] 123")
			})
		})
	}
}

func TestFloorDropsAnEarlyReplyWithoutATrace(t *testing.T) {
	for name, early := range map[string]scripted.Reply{"speech": do(say("Too soon", time.Second)), "a tool": do(look), "a handoff": do(toB)} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: pair(t, "message: One moment", lookup("")), Script: func(_ string, c scripted.Context) (scripted.Reply, bool) {
				return early, !c.Mentions("no, leave it")
			}}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Speak("cancel my order", 400*ms)
				r.Pause(460 * ms)
				r.Ask("no, leave it")
				r.HangUp()
				r.Lines("the record", r.Transcript(), "caller: cancel my order no, leave it", "A: A answers NO, LEAVE IT")
				r.Lines("heard", r.Heard(), "A 400ms")
				r.Lines("what A knew", calltest.Items(r.Knew("A")), "user: cancel my order", "user: no, leave it")
				if events := r.Events("tool.called", "handoff", "agent.handoff_failed", "model.error"); len(events) > 0 {
					t.Errorf("it left %v", events)
				}
				if asked, dropped := r.Engine.EarlyReplies(); asked != 2 || dropped != 1 {
					t.Errorf("%d early replies, %d dropped", asked, dropped)
				}
				replies, usage := r.Replies("A"), r.Await("call.ended").Payload["usage"].(map[string]any)["A"].(map[string]any)
				if first := replies[0].Usage.InputTokens; first == 0 || usage["input_tokens"] != float64(first+replies[1].Usage.InputTokens) {
					t.Errorf("the usage is %v, with %d tokens dropped", usage, first)
				}
			})
		})
	}
}

func TestFloorAsksATargetEarlyAndAgainIfItWasToldWrong(t *testing.T) {
	const upgrade = `A tools: [{name: upgrade, operations: [{set: {userdata.tier: gold}}]}]`
	slowCall := scripted.Part{Tool: toB.Tool, Arguments: "{}", Length: time.Second}
	for name, test := range map[string]struct {
		edge, tier string
		reply      scripted.Reply
		meanwhile  string
		asked      int // before the tool call was whole
		sessions   int
	}{
		"nothing changes":   {"", "basic", do(slowCall), "", 1, 1},
		"userdata changes":  {"", "gold", do(slowCall), `"gold"`, 1, 2},
		"a later tool":      {"", "gold", do(slowCall, scripted.Call("upgrade", "{}")), "", 1, 2},
		"a summary to come": {"context: summary", "basic", do(slowCall), "", 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{
				Team: pair(t, test.edge, upgrade, `B instructions: "Tier {{userdata.tier}}."`), Profile: scripted.Standard,
				Request: call.Request{Userdata: map[string]any{"tier": "basic"}},
				Script: func(agent string, c scripted.Context) (scripted.Reply, bool) {
					tier, _, _ := strings.Cut(c.Instructions, ".")
					return do(say(tier, 400*ms)), agent == "B"
				},
			}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", test.reply)
				r.Speak("billing", 400*ms)
				time.Sleep(1800 * ms)
				if asked := len(r.Replies("B")); asked != test.asked || len(r.Heard()) > 0 {
					t.Errorf("B was asked %d times, and the caller heard %v", asked, r.Heard())
				}
				if test.meanwhile != "" {
					r.SetUserdata("tier", []byte(test.meanwhile))
				}
				r.Rest()
				r.Lines("the record", r.Transcript(), "caller: billing", "B: Tier "+test.tier)
				r.Lines("heard", r.Heard(), "B 400ms")
				if sessions := len(r.Sessions("B")); sessions != test.sessions || len(r.Replies("B")) != sessions {
					t.Errorf("B had %d sessions and %d replies", sessions, len(r.Replies("B")))
				}
			})
		})
	}
}

func TestFloorTimesEachReply(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A greeting: Hello", lookup("")), Profile: scripted.Standard, Webhook: slowHook(time.Second, `{}`)}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Rest()
		r.Ask("a question")
		r.Reply("A", do(look))
		r.Ask("my order")
		messages := r.Events("message")
		r.Expect("message", `{"wait_ms":null}`, `{}`, `{}`, `{}`, `{}`)
		for i, words := range []string{"a question", "my order"} {
			payload, heard := messages[2*i+2].Payload, waitAfter(r, words)
			timings := payload["timings_ms"].(map[string]any)
			length := func(value any) time.Duration { return time.Duration(value.(float64)) * ms }
			expectBetween(r, "wait_ms", length(payload["wait_ms"]), heard-20*ms, heard+20*ms)
			expectBetween(r, "the parts", length(timings["turn"])+length(timings["model"])+length(timings["tools"]), heard-20*ms, heard+20*ms)
			expectBetween(r, "the turn", length(timings["turn"]), 480*ms, 520*ms)
			expectBetween(r, "the tools", length(timings["tools"]), time.Duration(i)*980*ms, time.Duration(i)*1020*ms)
		}
	})
}

func TestFloorsDetectorDependsOnWhatThereIs(t *testing.T) {
	type test struct {
		top, voiceModel string
		embedders       bool
		want            string
	}
	tests := []test{
		{top: "models: {m: {provider: openai}}", want: "provider"},
		{top: "models: {m: {provider: gemini}}", want: "loudness"},
		{top: "models: {m: {provider: scripted}}", want: "loudness"},
		{top: "turns: {detector: loudness}", want: "loudness"},
		{top: "turns: {detector: loudness}", embedders: true, want: "provider"},
	}
	if file := cmp.Or(os.Getenv("CALLENGINE_VOICE_MODEL"), "none"); file != "none" {
		tests = append(tests, test{voiceModel: file, want: "voice"}, test{"models: {m: {provider: scripted}}", file, false, "loudness"},
			test{"turns: {detector: provider}", file, false, "provider"})
	}
	for _, test := range tests {
		config := calltest.Config{Team: pair(t, "", test.top), Options: call.Options{VoiceModel: cmp.Or(test.voiceModel, "none")}}
		if test.embedders {
			config.Model = traits(llm.Traits{})
		}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Expect("call.started", `{"detector":"`+test.want+`"}`)
			r.Line.Play(tone.Make(audio.PCMU, tone.FirstFree, time.Second)) // a pure one: the rig's own buzz like a voice
			if r.Rest(); (len(r.Heard()) == 0) != (test.want == "voice") {
				t.Errorf("%+v: a tone was answered with %v", test, r.Heard())
			}
		})
	}
}
