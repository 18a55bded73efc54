package scripted

import "time"

// Profile is how long the server takes over things. All but Latency are times
// at the server.
type Profile struct {
	Connect       time.Duration // before the upgrade is answered
	Latency       time.Duration // of every message, each way
	FirstAudio    time.Duration // from the start of a reply to its first part
	Arguments     time.Duration // from a tool's name to the end of its arguments
	Summary       time.Duration // in place of Arguments for those with a summary, if set
	Transcription time.Duration // from the end of a caller's turn to its text
	PerItem       time.Duration // for each item created; later events wait behind it
	AudioSpeed    float64       // how much faster than it plays audio is sent; 0 for at once
	VADOnset      time.Duration // sound needed before speech is noticed, beyond one frame
	VADSilence    time.Duration // quiet that ends a turn; 0 for what the client asks
	Cancel        time.Duration // from a cancel to response.done
	LateAudio     time.Duration // of speech under way that still comes after a cancel
}

var (
	// Zero takes no time over anything.
	Zero = Profile{}

	// Standard is a quick provider. From a finished tool call to another
	// session's first audio, no client can take less than 390 ms.
	Standard = Profile{
		Connect:       300 * time.Millisecond,
		Latency:       30 * time.Millisecond,
		FirstAudio:    300 * time.Millisecond,
		Arguments:     200 * time.Millisecond,
		Transcription: 200 * time.Millisecond,
		AudioSpeed:    8,
		Cancel:        50 * time.Millisecond,
		LateAudio:     1200 * time.Millisecond,
	}

	// Field follows a third party's timings of gpt-realtime-2.1
	// (Edartruwu/waveport), with the times of arguments assumed.
	Field = Profile{
		Connect:       750 * time.Millisecond,
		Latency:       75 * time.Millisecond,
		FirstAudio:    630 * time.Millisecond,
		Arguments:     200 * time.Millisecond,
		Summary:       1300 * time.Millisecond,
		Transcription: 800 * time.Millisecond,
		PerItem:       20 * time.Millisecond,
		AudioSpeed:    5,
		Cancel:        50 * time.Millisecond,
		LateAudio:     1200 * time.Millisecond,
	}
)

// Faults are what goes wrong on one connection. Those of one reply are in [Reply].
type Faults struct {
	// These four count only at connection.
	Status       int           // refuse the upgrade with this HTTP status
	RetryAfter   time.Duration // with Status, in that header
	ConnectDelay time.Duration // on top of the profile's
	ExpireAfter  time.Duration // in place of an hour; expires_at says so, in whole seconds

	Fatal     string        // send this error code, such as insufficient_quota, and close
	DropAfter time.Duration // from when the faults were chosen, as is DeadAfter
	DeadAfter time.Duration // see Session.GoDead

	NeverConfirm bool          // from a session.update on, answer nothing but pings
	ConfirmDelay time.Duration // before session.updated; later events wait behind it
	RefuseUpdate bool          // answer session.update with an error
	DropAtItem   int           // drop the socket at this conversation.item.create, from 1

	TranscriptionFails bool
	TranscriptionEmpty bool
	TranscriptionDelay time.Duration // on top of the profile's
}
