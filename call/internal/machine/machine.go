// Package machine tells a person who has picked up from a recorded greeting. A
// person says a little and waits; a greeting runs on, and ends in a beep. It has no
// I/O, goroutines or clock: time is the count of frames.
package machine

import (
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
)

// Times, in frames.
const (
	ms = int(audio.FrameDuration / time.Millisecond)

	// firstWordWait is how long one who has picked up may take to speak.
	firstWordWait = 2000 / ms
	// onset is the least speech that counts: more than the click of picking up.
	onset = 100 / ms
	// Speech that goes on this long is likely a greeting, and this long surely one.
	likelyGreeting = 3000 / ms
	surelyGreeting = 5500 / ms
	// A pause this long is a person's wait for an answer. It is longer after what
	// was likely a greeting, since a beep may follow.
	personsPause = 800 / ms
	longPause    = 1300 / ms
	// A greeting with no beep is over after this much quiet.
	greetingOver = 3000 / ms
)

// Verdict is who seems to have answered.
type Verdict int

// Person and Machine are final, but that a beep makes a Machine of anything.
const (
	Silent        Verdict = iota // nobody has spoken
	Speaking                     // it is too early to say
	Person                       // they spoke, and are waiting
	LikelyMachine                // or a person who answers at length
	Machine
)

// Detector follows one line from when it was answered.
type Detector struct {
	Verdict Verdict

	hearing  *floor.Hearing
	beep     beep
	now      int
	evidence int // of speech starting
	first    int // the frame at which it did
	last     int // the latest of speech
}

// New takes a hearing that has heard nothing.
func New(hearing *floor.Hearing) *Detector {
	return &Detector{hearing: hearing, beep: beep{format: hearing.Format()}}
}

// Played takes each frame that the far end is played, or nil, so that its echo is not taken for speech.
func (d *Detector) Played(frame []byte) { d.hearing.Played(frame) }

// Hear takes the far end's next frame.
func (d *Detector) Hear(frame []byte) {
	d.now++
	speech := d.hearing.Hear(frame, true) == floor.Speech
	if speech {
		d.evidence = min(d.evidence+1, onset)
	} else {
		d.evidence = max(d.evidence-1, 0)
	}
	if speech && d.evidence == onset {
		if d.last = d.now; d.Verdict == Silent {
			d.Verdict, d.first = Speaking, d.now-onset
		}
	}
	d.beep.hear(frame, d.Verdict != Silent, speech)

	switch length, pause := d.last-d.first, d.now-d.last; {
	case d.beep.heard:
		d.Verdict = Machine
	case d.Verdict != Speaking && d.Verdict != LikelyMachine:
	case length >= surelyGreeting:
		d.Verdict = Machine
	case d.beep.sounding():
	case pause >= longPause || pause >= personsPause && d.Verdict == Speaking:
		d.Verdict = Person
	case length >= likelyGreeting:
		d.Verdict = LikelyMachine
	}
}

// Undecided reports whether they may yet speak, or are speaking and may prove to be either.
func (d *Detector) Undecided() bool {
	if d.Verdict == Silent {
		return d.now < firstWordWait || d.evidence > 0
	}
	return d.Verdict == Speaking || d.Verdict == LikelyMachine
}

// Recording reports whether a machine has ended its greeting.
func (d *Detector) Recording() bool {
	return d.beep.heard || d.Verdict == Machine && d.now-d.last >= greetingOver && !d.beep.sounding()
}
