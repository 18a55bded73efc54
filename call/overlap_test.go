package call_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

var quickAndLateWords = map[string]scripted.Profile{"quick words": scripted.Standard, "late words": scripted.Field}

func withoutBackchannels(r *calltest.Rig) []string {
	return slices.DeleteFunc(r.Transcript(), func(line string) bool { return strings.HasSuffix(line, "[backchannel]") })
}

func TestFloorIsNotTakenByAListenersSound(t *testing.T) {
	for speed, profile := range quickAndLateWords {
		for name, test := range map[string]struct {
			words string
			after time.Duration // the reply was asked for
		}{"mm-hm": {"Mm-hm.", 3 * time.Second}, "a cough": {"", 3 * time.Second}, "okay to a model that is thinking": {"Okay.", 700 * ms}} {
			t.Run(speed+"/"+name, func(t *testing.T) {
				onProviders(t, calltest.Config{Team: pair(t, ""), Profile: profile}, func(r *calltest.Rig) {
					r.Reply("A", scripted.Reply{Parts: []scripted.Part{say("A long answer", 4*time.Second)}, Delay: time.Second})
					r.Speak("tell me", 400*ms)
					r.Until("the request", func() bool { return len(r.Asked()) > 0 })
					time.Sleep(test.after)
					r.Speak(test.words, 280*ms)
					r.RestFor(3 * time.Second)
					expectBetween(r, "the answer", heardInAll(r, "A"), 3960*ms, 4040*ms)
					expectAsked(r, 1, 0)
					r.Ask("thanks a lot")
					r.Lines("the record", withoutBackchannels(r), "caller: tell me", "A: A long answer", "caller: thanks a lot", "A: …")
					known := calltest.Items(lastAsked(r).Context)
					r.Lines("what the model knew", known[len(known)-3:], "user: tell me", "assistant: A long answer", "user: thanks a lot")
				})
			})
		}
	}
}

func TestFloorIsTakenByAWordThatMeansSomething(t *testing.T) {
	for speed, profile := range quickAndLateWords {
		for name, test := range map[string]struct {
			agent, caller string
			at            time.Duration
		}{
			"stop":                       {"Here is all of it", "Stop.", time.Second},
			"yes, as a question ends":    {"Shall I book it?", "Yes.", 3800 * ms},
			"yes, straight after one":    {"Shall I book it? It will only take me a moment or two, you see.", "Yes.", 1200 * ms},
			"okay, when all is finished": {"It is booked.", "Okay.", 4000 * ms},
		} {
			t.Run(speed+"/"+name, func(t *testing.T) {
				calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: profile}, func(r *calltest.Rig) {
					r.Reply("A", do(say(test.agent, 4*time.Second)))
					r.Speak("tell me", 400*ms)
					r.Hears("A", test.at)
					r.Ask(test.caller)
					r.Lines("the record", r.Transcript()[2:], "caller: "+test.caller, "A: A answers "+strings.ToUpper(test.caller))
					// After a pause the voice goes on, until the words show what they were.
					expectBetween(r, "the first answer", heardInAll(r, "A")-calltest.AnswerLength, test.at, test.at+max(80*ms, profile.Transcription-100*ms))
				})
			})
		}
	}
}

func TestFloorLetsAHandoffGoAheadOverAnOkay(t *testing.T) {
	for speed, profile := range quickAndLateWords {
		t.Run(speed, func(t *testing.T) {
			onProviders(t, calltest.Config{Team: pair(t, "context: summary"), Profile: profile}, func(r *calltest.Rig) {
				r.Reply("A", do(say("Let me put you through", 2*time.Second), toB))
				r.Reply("B", do(say("Billing here", 400*ms)))
				r.Speak("billing", 400*ms)
				r.Hears("A", 100*ms)
				r.Ask("Okay.")
				r.Lines("the record", withoutBackchannels(r), "caller: billing", "A: Let me put you through", "B: Billing here")
				expectAsked(r, 2, 0)
			})
		})
	}
}

func TestFloorLetsSomeWordsBeHeard(t *testing.T) {
	const hello, words, sentence = "Hello?", "Billing please", "I need to talk to billing"
	for name, test := range map[string]struct {
		agent, edge string
		speaker     string
		cutBy       string
	}{
		"a greeting":              {agent: "greeting: Welcome,", speaker: "A", cutBy: sentence},
		"a greeting that must":    {agent: "greeting: Welcome, turns: {interruptible: false},", speaker: "A"},
		"a message":               {edge: "message: One moment", speaker: "A", cutBy: sentence},
		"a message that must":     {agent: "turns: {interruptible: false},", edge: "message: One moment", speaker: "A"},
		"a recording":             {edge: "message_audio: chime.wav", speaker: "?"},
		"an agent that must, too": {agent: "turns: {interruptible: false},", speaker: "A"},
	} {
		team := withChime(t, "agents: [{name: A, voice: marin, "+test.agent+" handoffs: [{name: B, description: b, "+test.edge+"}]}, {name: B, voice: cedar}]")
		for _, said := range []string{hello, words, sentence} {
			t.Run(name+"/"+said, func(t *testing.T) {
				calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
					opening, answered := do(say("Welcome", 2*time.Second)), time.Duration(0)
					if test.edge != "" {
						opening = do(toB)
					} else if said != hello {
						answered = calltest.AnswerLength
					}
					if r.Reply("A", opening); !strings.Contains(test.agent, "greeting") {
						time.Sleep(2 * time.Second) // for the message to be rendered
						r.Speak("help", 400*ms)
					}
					r.Hears(test.speaker, 400*ms)
					r.Ask(said)
					if heard := heardInAll(r, test.speaker) - answered; (heard < 1980*ms) != (said == test.cutBy) || heard > 2020*ms {
						t.Errorf("%v of it was heard", heard)
					}
					transcript := withoutBackchannels(r)
					if last := transcript[len(transcript)-1]; strings.HasSuffix(last, "answers "+strings.ToUpper(said)) == (said == hello) {
						t.Errorf("the record is %q", transcript)
					}
				})
			})
		}
	}
}

// speakerphone returns what it is played, 16 dB down and 160 ms late.
type speakerphone struct {
	*calltest.Line
	played [][]int16
}

func (p *speakerphone) Write(frame []byte) {
	p.Line.Write(frame)
	p.played = append(p.played, audio.PCMU.Decode(nil, frame))
}

func (p *speakerphone) Read(frame []byte) {
	const late, stamped = 8, 6 // frames; and the samples by which the rig knows a frame
	if p.Line.Read(frame); len(p.played) < late {
		return
	}
	mixed := audio.PCMU.Decode(nil, frame)
	for i, sample := range p.played[len(p.played)-late] {
		mixed[i] += sample / 6
	}
	from := 0
	if audio.PCMU.Loud(frame) {
		from = stamped
	}
	copy(frame[from:], audio.PCMU.Encode(nil, mixed[from:]))
}

func TestFloorIsNotTakenByTheAgentsEcho(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Leg: func(l *calltest.Line) call.Leg { return &speakerphone{Line: l} }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("A long answer", 2*time.Second)), do(say("And a second one", 4*time.Second)))
		r.Ask("tell me")
		r.Lines("heard", r.Heard(), "A 2s")
		r.Speak("tell me more", 400*ms)
		r.Hears("A", time.Second)
		r.Ask("that will do")
		r.Lines("the record", r.Transcript()[3:], "A: And a—", "caller: that will do", "A: A answers THAT WILL DO")
		expectAsked(r, 3, 0)
	})
}
