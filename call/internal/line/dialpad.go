package line

import (
	"math"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/handoff"
)

// A key is down for the first 100 ms of its time.
const keyDown, keyTime = 100 * time.Millisecond, 200 * time.Millisecond

// keyingLeg is a leg that may be able to signal a key, and reports whether it has.
type keyingLeg interface{ SendKey(key byte) bool }

// A key sounds the pitches of its row and its column, in hertz.
var KeyRows, KeyColumns = [4]float64{697, 770, 852, 941}, [4]float64{1209, 1336, 1477, 1633}

// Dialpad holds the keys that the engine is to press. Speech waits while they go out.
type Dialpad struct {
	waiting []press
	frame   int    // of the first
	sound   []byte // of the first; nil if the leg signals it
}

type press struct {
	key   byte
	after *handoff.Message // may be nil
}

// Press queues keys, to go out once a message has been played.
func (d *Dialpad) Press(keys string, after *handoff.Message) {
	for _, key := range []byte(keys) {
		d.waiting = append(d.waiting, press{key, after})
	}
}

func (d *Dialpad) due() bool {
	return len(d.waiting) > 0 && (d.waiting[0].after == nil || !d.waiting[0].after.Playing)
}

// next is the frame to play while a key is due, or nil for silence.
func (d *Dialpad) next(leg Leg, format audio.Format) (frame []byte) {
	if d.frame == 0 {
		key := d.waiting[0].key
		if keying, ok := leg.(keyingLeg); !ok || !keying.SendKey(key) {
			d.sound = keyTone(key, format)
		}
	}
	if size := format.FrameSize(); len(d.sound) > 0 {
		frame, d.sound = d.sound[:size], d.sound[size:]
	}
	if d.frame++; d.frame == Frames(keyTime) {
		d.waiting, d.frame = d.waiting[1:], 0
	}
	return frame
}

// keyTone is the two pitches of ITU-T Q.23.
func keyTone(key byte, format audio.Format) []byte {
	const level = 7000
	at := strings.IndexByte("123A456B789C*0#D", key)
	row, column := KeyRows[at/4], KeyColumns[at%4]
	samples := make([]int16, format.Rate()*int(keyDown)/int(time.Second))
	for i := range samples {
		turn := 2 * math.Pi * float64(i) / float64(format.Rate())
		samples[i] = int16(level * (math.Sin(row*turn) + math.Sin(column*turn)))
	}
	return format.Encode(nil, samples)
}
