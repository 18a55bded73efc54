package call

import (
	"time"

	"github.com/callengine/callengine/audio"
)

// Leg is the caller's line. The call's goroutine calls Read and then Write once
// a frame, from the signal Connected on. No method may block.
type Leg interface {
	// Format is the format of every frame, both ways.
	Format() audio.Format
	// Read fills frame with the caller's next audio, or with silence.
	Read(frame []byte)
	// Write plays one frame, which it does not keep. A nil frame is silence.
	Write(frame []byte)
	// Signals returns the same channel each time. Its sender must not rely on a
	// reader once Close has been called. Closing it is as good as Lost.
	Signals() <-chan Signal
	// Close hangs up. It is called once, and nothing is called after it.
	Close()
}

// QueueingLeg is a line whose far end queues sound, so that what has been written
// may not have been heard.
type QueueingLeg interface {
	Leg
	// Unheard counts the latest frames, silence aside, that the far end is not
	// yet known to have played.
	Unheard() int
	// Clear drops those frames. Unheard is then 0.
	Clear()
}

// ReferringLeg is a line that can send its caller elsewhere and drop out.
type ReferringLeg interface {
	Leg
	// Refer is answered by the signal Referred, or by ReferRefused, Busy, Declined,
	// Unanswered or Unreachable, after which the line goes on as before. It cannot
	// be called off, and the answer may take as long as a phone rings.
	Refer(to string)
}

// RingingLeg is a line that has not been answered yet. It rings, and signals
// Connected only after Answer.
type RingingLeg interface {
	Leg
	// Answer is called once, when the first agent can speak.
	Answer()
}

// MeasuredLeg is a line that knows how well the caller's packets arrive.
type MeasuredLeg interface {
	Leg
	// Quality is called once, just before Close.
	Quality() (packetsLost int, jitter time.Duration)
}

// Dialer places the calls of transfers.
type Dialer interface {
	// Dial returns at once, and rings a sip: or tel: address on behalf of a
	// number that may be empty. The leg signals Connected when it is answered, and
	// only then knows its format, which is the given one if the far end allows.
	// Otherwise it signals Busy, Declined, Unanswered or Unreachable. Close stops the ringing.
	Dial(to, from string, format audio.Format) Leg
}

// Signal is news from a line.
type Signal struct {
	Kind  SignalKind
	Digit byte // for Pressed: one of 0-9, *, # and A-D
}

// SignalKind says what a [Signal] is about.
type SignalKind int

// The kinds of signal.
const (
	Connected    SignalKind = iota + 1 // audio can flow
	HungUp                             // the caller ended the call
	Lost                               // the connection has been dead for too long
	Pressed                            // the caller pressed a key; once for each press
	Held                               // the far end has put the line on hold
	Unheld                             // and has taken it off
	Referred                           // the caller has gone where they were sent
	Busy                               // the one who was rung is busy
	Declined                           // they refused the call
	Unreachable                        // they could not be rung, or the line cannot do what was asked
	Unanswered                         // their phone rang until the network gave up
	ReferRefused                       // the far end will not transfer its caller, and has rung nobody
)

// signalsClosed is what a closed channel gives.
const signalsClosed SignalKind = 0
