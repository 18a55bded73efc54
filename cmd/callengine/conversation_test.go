package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/caller"
)

func TestWhatExplainsAPauseIsPrinted(t *testing.T) {
	for _, eventType := range []string{"call.resumed", "call.transfer"} {
		var out strings.Builder
		(&conversation{out: &out}).show(call.Event{Type: eventType, Payload: []byte("{}")})
		if !strings.Contains(out.String(), eventType) {
			t.Errorf("%s printed %q", eventType, &out)
		}
	}
}

func TestABackchannelIsOwedNoAnswer(t *testing.T) {
	const okay, question = `{"role": "user", "text": "Okay.", "backchannel": true}`, `{"role": "user", "text": "Why?"}`
	for said, owed := range map[[2]string]bool{{okay, okay}: false, {question, okay}: true} {
		var out strings.Builder
		talk := &conversation{out: &out, owed: true}
		for _, payload := range said {
			talk.show(call.Event{Type: "message", Payload: []byte(payload)})
		}
		if talk.owed != owed || !strings.Contains(out.String(), "Okay. [not a turn]") {
			t.Errorf("after %s, owed is %t, and this was printed:\n%s", said, talk.owed, &out)
		}
	}
}

func TestAReplyShowsItsWait(t *testing.T) {
	for wait, want := range map[string]string{"640": "Desk: Hello. [after 640 ms]", "null": "Desk: Hello."} {
		if got := describe(call.Event{Type: "message", Payload: []byte(`{"role": "assistant", "agent": "Desk", "text": "Hello.", "wait_ms": ` + wait + `}`)}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoTurnIsTakenWhileTheLineRejoins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		talk := &conversation{line: &caller.Call{}, sound: newRecording(false), started: true, lastEvent: time.Now()}
		answered := make(chan error, 1)
		go func() { answered <- talk.awaitAnswer(t.Context()) }()
		hearSilence := func(length time.Duration) {
			for range length / audio.FrameDuration {
				talk.sound.hear(time.Now(), nil, make([]byte, callFormat.FrameSize()))
				time.Sleep(audio.FrameDuration)
			}
		}

		hearSilence(turnGap / 2)
		time.Sleep(3 * time.Second) // the node is gone
		hearSilence(turnGap / 2)
		if len(answered) > 0 {
			t.Fatal("the dead line was taken for the end of an answer")
		}
		hearSilence(turnGap)
		if err := <-answered; err != nil {
			t.Error(err)
		}
	})
}
