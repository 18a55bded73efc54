package twilio

import (
	"slices"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

// inbound passes the caller's audio to the jitter buffer of the RTP lines, since
// TCP stalls and bursts as UDP does.
type inbound struct {
	receiver *media.Receiver
	next     rtp.Packet    // its timestamp counts samples, which are bytes
	end      time.Duration // of the last chunk, by Twilio's timestamps
}

func (in *inbound) push(at time.Duration, sound []byte) {
	// Timestamps are rounded and wobble, so only a lost frame or more is a gap.
	if gap := (at - in.end).Round(audio.FrameDuration); at-in.end > audio.FrameDuration*3/4 {
		in.next.Timestamp += uint32(audio.PCMU.Size(min(gap, time.Minute)))
	}
	in.end = at + audio.PCMU.Duration(len(sound))
	for in.next.Payload = range slices.Chunk(sound, audio.PCMU.FrameSize()) {
		in.receiver.Push(&in.next)
		in.next.SequenceNumber++
		in.next.Timestamp += uint32(len(in.next.Payload))
	}
}
