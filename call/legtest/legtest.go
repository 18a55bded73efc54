// Package legtest holds the tests that every kind of [call.Leg] must pass.
package legtest

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

// Phone is the far end of a line. Its sound is in the leg's format.
type Phone interface {
	// Write sends one frame, and is called once a frame. A nil frame is silence.
	Write(frame []byte)
	// Press keys in digits, at once or in the course of the next Writes.
	Press(keys string) error
	// HangUp says goodbye.
	HangUp()
	// Ended reports whether the leg's goodbye has come.
	Ended() bool
}

// Connect places a call and returns both ends, with the leg's signals unread. The
// phone calls hear with the sound that it plays. The suite closes the leg;
// everything else must be gone once t's cleanups have run.
type Connect func(t *testing.T, hear func(sound []byte)) (call.Leg, Phone)

// Run runs the suite. It looks for leaked goroutines, so no other test may be
// running beside it.
func Run(t *testing.T, connect Connect) {
	before := goleak.IgnoreCurrent()
	var tests sync.WaitGroup // they mostly sleep, so all run at once whatever -parallel says
	for name, test := range map[string]func(*line){
		"tones cross both ways in order":   tonesCross,
		"silence is silent":                silence,
		"each key comes once":              keys,
		"the far end hangs up":             farEndHangsUp,
		"we hang up":                       weHangUp,
		"nothing waits for the other side": nothingBlocks,
	} {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(newLine(t, connect)) }) })
	}
	tests.Wait()
	// goleak waits less than half a second for goroutines that are on their way out.
	for deadline := time.Now().Add(patience); goleak.Find(before) != nil && time.Now().Before(deadline); {
		continue
	}
	goleak.VerifyNone(t, before)
}

const toneFrames = 12

func tonesCross(l *line) {
	said, played := []int{3, 9, 5}, []int{12, 2, 7}
	for i := range said {
		for range toneFrames {
			l.tick(tone.Frame(l.format, said[i]), tone.Frame(l.format, played[i]))
		}
	}
	l.until("the end of the tones", func() bool { return endedOn(l.format, l.read, said[2]) && endedOn(l.format, l.heard(), played[2]) })
	l.expectTones("the leg", l.read, said, toneFrames)
	l.expectTones("the phone", l.heard(), played, toneFrames)

	if g711 := l.format == audio.PCMU || l.format == audio.PCMA; g711 {
		if !bytes.Contains(l.read, tone.Frame(l.format, said[1])) || !bytes.Contains(l.heard(), tone.Frame(l.format, played[1])) {
			l.t.Error("G.711 was changed on its way")
		}
	}
}

func silence(l *line) {
	frame := slices.Clone(tone.Frame(l.format, 1))
	if l.leg.Read(frame); l.format.Loud(frame) {
		l.t.Error("with nothing to read, Read left the frame as it was")
	}
	for range 15 {
		l.tick(nil, nil)
	}
	// A tone that follows shows that the silence has had time to cross.
	for range toneFrames {
		l.tick(tone.Frame(l.format, 4), tone.Frame(l.format, 6))
	}
	l.until("the tones after the silence", func() bool { return endedOn(l.format, l.read, 4) && endedOn(l.format, l.heard(), 6) })
	l.expectTones("the leg", l.read, []int{4}, toneFrames)
	l.expectTones("the phone", l.heard(), []int{6}, toneFrames)
}

func keys(l *line) {
	const want = "112*0#"
	l.press(want)
	frames := 0
	for deadline := time.Now().Add(patience); len(l.pressed) < len(want) && time.Now().Before(deadline); frames++ {
		l.tick(tone.Frame(l.format, 8), nil)
	}
	for range toneFrames { // repeats of the last key would come in this time
		l.tick(tone.Frame(l.format, 8), nil)
	}
	l.until("the end of the tone", func() bool { return endedOn(l.format, l.read, 8) })
	if string(l.pressed) != want {
		l.t.Errorf("got the keys %q, want %q", l.pressed, want)
	}
	l.expectTones("the leg, while keys were pressed,", l.read, []int{8}, frames+toneFrames)
}

func farEndHangsUp(l *line) {
	l.tick(nil, nil)
	l.phone.HangUp()
	l.expect(call.HungUp)
	// The call may move a few more frames before it sees the signal.
	l.promptly("a line that has ended", func() { l.burst(10) })
	select {
	case signal, open := <-l.leg.Signals():
		l.t.Errorf("after HungUp came %v (channel open: %v)", signal, open)
	default:
	}
}

func weHangUp(l *line) {
	l.tick(nil, tone.Frame(l.format, 1))
	l.promptly("Close", l.close)
	for deadline := time.Now().Add(patience); !l.phone.Ended(); time.Sleep(audio.FrameDuration) {
		if time.Now().After(deadline) {
			l.t.Fatal("the phone was not told")
		}
	}
}

// nothingBlocks runs far ahead of the clock, and leaves signals unread.
func nothingBlocks(l *line) {
	l.press("123")
	for range 25 {
		l.phone.Write(nil)
		time.Sleep(audio.FrameDuration)
	}
	l.promptly("a burst of frames", func() { l.burst(500) })
	l.promptly("Close with signals unread", l.close)
}
