package teamtest

import (
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/destination"
	"github.com/callengine/callengine/internal/sound/stored"
)

const (
	// testNumber is rung by a test that names no `to`.
	testNumber = "+15550100"
	// screening outlasts the engine's wait for a first word, and for a beep.
	screening      = 4 * time.Second
	greetingLength = 6 * time.Second
)

// readPhone reads what a conversation says of the phone network.
func (l *loader) readPhone(keys map[string]*node) {
	t := l.test
	t.request.CallID = l.text(keys["call_id"])
	if n := keys["headers"]; n != nil {
		t.request.Headers = map[string]string{}
		for _, m := range l.members(n, "`headers`") {
			t.request.Headers[m.Key.Text] = l.text(m.Value)
		}
	}
	for _, n := range items(keys["allow_destination"]) {
		t.destinations = append(t.destinations, l.text(n))
		if _, err := destination.NewList([]string{n.Text}); err != nil {
			l.fail(n, "%v", err)
		}
	}
	if keys["dialled"] == nil {
		return
	}
	if t.dialled = new(l.readPickUp(keys["dialled"], "dialled")); t.isText() {
		l.fail(keys["dialled"], "a text call is not dialled; remove this, or `channel`")
	}
	if keys["channel"] == nil {
		t.request.Channel = "sip"
	}
	if keys["to"] == nil {
		t.request.To = testNumber
	}
	if address, err := destination.Parse(t.request.To); err != nil {
		l.fail(keys["to"], "`to` is %v", err)
	} else {
		t.destinations = append(t.destinations, address.Entries()...)
	}
}

// start begins the test's call, and has its far end pick up.
func (r *run) start(engine *call.Engine) (err error) {
	dialled := r.test.dialled
	if dialled == nil {
		var leg call.Leg = r.line
		if r.test.isText() {
			leg = textLine{r.line}
		}
		if r.call, err = engine.Start(leg, r.test.request); err == nil {
			_ = r.signal(call.Signal{Kind: call.Connected}) // on_enter may have hung up
		}
		return err
	}
	r.people.first = r.line
	if r.call, err = engine.Dial(r.test.request, 0); err != nil {
		return err
	}
	if dialled.signal == 0 {
		<-r.call.Done()
		return nil
	}
	_ = r.signal(call.Signal{Kind: dialled.signal})
	if r.pulse.beat(screening); dialled.machine {
		r.line.recording.Store(new(machineGreeting(r.line.format)))
		r.pulse.beat(greetingLength + screening)
	}
	return nil
}

// machineGreeting is speech with no pause. It is real, since a live test's detector knows a voice.
func machineGreeting(format audio.Format) (sound []byte) {
	size := format.Size(greetingLength)
	for speech := stored.Briefing.Audio(format); len(sound) < size; {
		for frame := range slices.Chunk(speech, format.FrameSize()) {
			if len(frame) == format.FrameSize() && format.Loud(frame) {
				sound = append(sound, frame...)
			}
		}
	}
	return sound[:size]
}
