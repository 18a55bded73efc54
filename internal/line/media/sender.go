package media

import (
	"math/rand/v2"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
)

// speechLag is how far RTP time may trail the clock during speech, where a jump
// would be heard as a gap that the far jitter buffer can otherwise absorb.
const speechLag = 4 * audio.FrameDuration

// Sender makes one RTP stream of a line's frames. It is not safe for concurrent
// use.
type Sender struct {
	codec   Codec
	encoder encoder
	packet  rtp.Packet
	due     time.Time     // when the last packet should have left, by its timestamp
	lag     time.Duration // how much later it did
}

// NewSender starts a stream with a random SSRC, sequence number and timestamp.
func NewSender(codec Codec, payloadType uint8) *Sender {
	return &Sender{codec: codec, encoder: codec.newEncoder(), packet: rtp.Packet{Header: rtp.Header{
		Version:     2,
		PayloadType: payloadType,
		SSRC:        rand.Uint32(),
		Timestamp:   rand.Uint32(),
		// An early wrap can leave SRTP's rollover counters out of step.
		SequenceNumber: rand.N[uint16](1 << 15),
	}}}
}

// ExpectRepeats has the sender use payloads again, for audio that is a few
// sounds over and over. They cost the receiver as much as fresh ones.
func (s *Sender) ExpectRepeats() {
	if s.codec == Opus {
		s.encoder = newRepeater(s.encoder)
	}
}

// Packet returns the packet for the frame that is sent at now. A nil frame is
// silence. The packet may share memory with frame, and is valid until the next
// call.
func (s *Sender) Packet(now time.Time, frame []byte) *rtp.Packet {
	s.packet.Marker = s.due.IsZero()
	if s.due.IsZero() {
		s.due = now.Add(-audio.FrameDuration)
	}
	step := audio.FrameDuration + s.missed(now, frame == nil)
	s.due = s.due.Add(step)
	if now.Before(s.due) {
		s.due = now // the packet that set the schedule was itself late
	}
	s.lag = now.Sub(s.due)

	s.packet.SequenceNumber++
	s.packet.Timestamp += s.codec.units(step)
	s.packet.Payload = s.encoder.encode(frame)
	return &s.packet
}

// missed is the time of the ticks that never came. One late tick proves nothing,
// as others may be right behind it: the next must be about as late.
func (s *Sender) missed(now time.Time, silent bool) time.Duration {
	lag := now.Sub(s.due) - audio.FrameDuration
	catchingUp := lag < s.lag-audio.FrameDuration/2
	lag = min(lag, s.lag)
	if catchingUp || !silent && lag < speechLag {
		return 0
	}
	return lag.Truncate(audio.FrameDuration)
}
