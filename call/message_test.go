package call_test

import (
	"bytes"
	"testing"
	"testing/fstest"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const withMessage = "context: summary, message: 'One moment, from {{system_vars.agent}}'"

func TestTheMessageCoversTheWritingOfTheSummary(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, withMessage, "limits: {handoff_pause: 0s}"), Profile: scripted.Field}, func(r *calltest.Rig) {
		r.Ask("one")
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("the caller heard", r.Heard(), "A 400ms", "A 2s", "B 400ms")
		r.Lines("B's history", calltest.Items(r.Knew("B")), "system: …", "user: one", "assistant: A answers ONE", "user: billing", "assistant: One moment, from A")
		if gap(r) > 300*ms {
			t.Errorf("the caller waited %v after it", gap(r))
		}
	})
}

func TestTheMessageIsSkipped(t *testing.T) {
	for name, test := range map[string]struct {
		edge  string
		reply scripted.Reply
		heard []string
	}{
		"if the source has spoken": {withMessage, do(say("Goodbye", 200*ms), toB), []string{"A 400ms", "A 200ms", "B 400ms"}},
		"if the guard is false":    {withMessage + ", when: userdata.ready", do(toB), []string{"A 400ms", "A 400ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: pair(t, test.edge), Profile: scripted.Standard}, func(r *calltest.Rig) {
				r.Ask("one")
				r.Reply("A", test.reply)
				r.Ask("billing")
				r.Lines("the caller heard", r.Heard(), test.heard...)
			})
		})
	}
	t.Run("if it is not ready", func(t *testing.T) {
		calltest.Run(t, calltest.Config{Team: pair(t, withMessage), Profile: scripted.Profile{AudioSpeed: 1}}, func(r *calltest.Rig) {
			r.Reply("A", do(toB))
			r.Ask("billing")
			r.Lines("the record", r.Transcript(), "caller: billing", "B: B answers BILLING")
		})
	})
}

func TestAMessageIsRenderedOnceForAllVisits(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, withMessage)}, func(r *calltest.Rig) {
		for range 3 {
			r.Reply("A", do(toB))
			r.Ask("there")
			r.Reply("B", do(toA))
			r.Ask("back")
		}
		used := 0
		for _, record := range r.Server.Records() {
			if record.Configured {
				used++
			}
		}
		if renders := used - len(r.Sessions("A")) - len(r.Sessions("B")); renders != 2 {
			t.Errorf("two messages were rendered %d times", renders)
		}
	})
}

func TestASourceThatStaysIsToldOfItsMessage(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, withMessage), Faults: faultsOf("B", 9, scripted.Faults{RefuseUpdate: true})}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("the record", r.Transcript(), "caller: billing", "A: One moment, from A", "A: A answers BILLING")
		if knew := r.Knew("A"); !knew.Mentions("One moment, from A") {
			t.Errorf("A knew %q", calltest.Items(knew))
		}
	})
}

func TestMessageAudioIsPlayedAsItIs(t *testing.T) {
	var wav bytes.Buffer
	if err := audio.WriteWAV(&wav, audio.PCM24, tone.Make(audio.PCM24, tone.Max, time.Second)); err != nil {
		t.Fatal(err)
	}
	team, err := agents.LoadFS(fstest.MapFS{"chime.wav": {Data: wav.Bytes()}, "team.yaml": {Data: []byte(`agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: b, message_audio: chime.wav}]}
  - {name: B, voice: cedar}`)}}, "team.yaml")
	if err != nil {
		t.Fatal(err)
	}
	calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("the caller heard", r.Heard(), "? 1s", "B 400ms")
	})
}
