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
