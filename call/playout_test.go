package call_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// gap is the quiet between the last two sounds that the caller heard.
func gap(r *calltest.Rig) time.Duration {
	heard := r.Line.Heard()
	return heard[len(heard)-1].Start.Sub(heard[len(heard)-2].End)
}

func TestTheSourcesWordsPlayToTheirEnd(t *testing.T) {
	for _, length := range []time.Duration{3 * time.Second, 12 * time.Second} {
		for pause, want := range map[string]time.Duration{"0s": 0, "150ms": 160 * ms} {
			calltest.Run(t, calltest.Config{Team: pair(t, "", "limits: {handoff_pause: "+pause+"}"), Profile: scripted.Standard}, func(r *calltest.Rig) {
				r.Reply("A", do(say("Goodbye", length), toB, scripted.Part{Continues: true, Text: " now", Length: 200 * ms}))
				r.Ask("billing")
				r.Lines("the caller heard", r.Heard(), fmt.Sprint("A ", length+200*ms), "B 400ms")
				r.Lines("B's history", calltest.Items(r.Knew("B")), "user: billing", "assistant: Goodbye now")
				r.Expect("agent.handoff", fmt.Sprintf(`{"silence_ms":%d}`, want.Milliseconds()))
				if gap(r) != want {
					t.Errorf("the pause was %v, want %v", gap(r), want)
				}
			})
		}
	}
}

func TestTheTargetIsHeardWithinAFrameOfTheFloor(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "context: summary"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		const floor = 390 * ms // in virtual time, so this counts round trips and not speed
		if wait := r.Line.Heard()[0].Start.Sub(r.Replies("A")[0].Ended); wait < floor || wait > floor+audio.FrameDuration {
			t.Errorf("B was heard after %v", wait)
		}
		event := r.Await("agent.handoff")
		if got := fmt.Sprint(event.Payload["timings_ms"]); got != "map[arguments:200 connect:0 first_audio:360 seed:60]" {
			t.Errorf("the timings are %s", got)
		}
		spokeUntil := r.Await("call.started").Time.Add(400*ms + audio.FrameDuration)
		if got, want := event.Payload["silence_ms"], float64(r.Line.Heard()[0].Start.Sub(spokeUntil).Milliseconds()); got != want {
			t.Errorf("silence_ms is %v, want %v", got, want)
		}
	})
}

func TestAGoodbyeIsHeardWholeBeforeHangingUp(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A tools: [{name: end, operations: [hang_up]}]"), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Goodbye", 12*time.Second), scripted.Call("end", "{}")))
		r.Ask("that is all")
		r.Lines("the caller heard", r.Heard(), "A 12s")
		r.Expect("call.ended", `{"reason":"agent_hangup"}`)
	})
}

func TestABargeInStopsTheSoundAndCutsTheRecord(t *testing.T) {
	const words = "one two six ten red big old new cat dog"
	for name, profile := range map[string]scripted.Profile{"after the reply has ended": scripted.Zero, "with late chunks": {AudioSpeed: 2, Cancel: 200 * ms, LateAudio: time.Second}} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: profile}, func(r *calltest.Rig) {
				r.Reply("A", do(say(words, 10*time.Second)))
				r.Speak("count", 400*ms)
				r.Hears("A", 2*time.Second)
				r.Ask("stop")

				first := r.Line.Heard()[0]
				heard := first.End.Sub(first.Start)
				if heard > 2*time.Second+4*audio.FrameDuration {
					t.Errorf("A was heard for %v", heard)
				}
				r.Lines("the caller heard", r.Heard(), "A 2…", "A 400ms")
				if item := r.Session("A").Record().Items[1]; !item.Truncated || item.Audio != heard {
					t.Errorf("the model's item is %+v after %v was heard", item, heard)
				}
				cut, marked := strings.CutSuffix(strings.TrimPrefix(r.Transcript()[1], "A: "), "—")
				if count := len(strings.Fields(cut)); !marked || !strings.HasPrefix(words, cut) || count < 2 || count > 5 {
					t.Errorf("the record has %q", r.Transcript()[1])
				}
			})
		})
	}
}

func TestATypedTurnInterruptsAndIsAnsweredOnce(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Long long long", 30*time.Second)))
		r.Speak("one", 400*ms)
		r.Hears("A", time.Second)
		if err := r.Call.Say("two"); err != nil {
			r.T.Fatal(err)
		}
		r.Rest()
		r.Lines("the record", r.Transcript(), "caller: one", "A: Long—", "caller: two", "A: A answers TWO")
	})
}

func TestEachLineFormatReachesTheTargetWithItsOwnVoiceAndTools(t *testing.T) {
	team := calltest.Team(t, `agents:
  - {name: A, voice: marin, tools: [{name: only_a}], handoffs: [{name: B, description: b}]}
  - {name: B, voice: cedar}`)
	for _, format := range []audio.Format{audio.PCMU, audio.PCMA, audio.PCM24, audio.PCM16} {
		calltest.Run(t, calltest.Config{Team: team, Format: format}, func(r *calltest.Rig) {
			r.Reply("A", do(say("Goodbye", 200*ms), toB))
			r.Ask("billing")
			r.Ask("again")
			r.Lines("the caller heard", r.Heard(), "A 2…", "B 4…", "B 4…")
			if knew := r.Knew("B"); len(knew.Tools) > 0 || knew.Last().Text != "again" {
				t.Errorf("%v: B has %v and knew %q", format, knew.Tools, calltest.Items(knew))
			}
		})
	}
}

// slowFarEnd is a line whose far end is always a second behind with the speech.
type slowFarEnd struct {
	*calltest.Line
	sounds  []bool // of the last second's frames
	cleared bool
}

func (l *slowFarEnd) Write(frame []byte) {
	l.Line.Write(frame)
	l.sounds = append(l.sounds[max(len(l.sounds)-49, 0):], frame != nil)
}

func (l *slowFarEnd) Unheard() (count int) {
	for _, sound := range l.sounds {
		if sound {
			count++
		}
	}
	return count
}

func (l *slowFarEnd) Clear() { l.sounds, l.cleared = nil, true }

func TestWhatWaitsAtTheFarEndWasNotHeard(t *testing.T) {
	var far *slowFarEnd
	config := calltest.Config{Team: pair(t, ""), Leg: func(line *calltest.Line) call.Leg {
		far = &slowFarEnd{Line: line}
		return far
	}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("one two six ten", 2*time.Second)))
		r.Speak("count", 400*ms)
		r.Hears("A", 2*time.Second)
		time.Sleep(200 * ms) // all of it has been written, and 1.2 s heard
		r.Ask("stop")
		r.HangUp()
		words, heard := "A: one two six—", 1240*ms
		if r.EngineTurns() { // the far end plays on until the sound is known to be a turn
			words, heard = "A: one two six ten—", 1800*ms
		}
		r.Lines("the record", r.Transcript(), "caller: count", words, "caller: stop", "A: A answers STOP")
		if item := r.Session("A").Record().Items[1]; !far.cleared || (item.Audio-heard).Abs() > 40*ms {
			t.Errorf("cleared: %v; the model's item is %+v", far.cleared, item)
		}
	})
}
