package media

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
)

const (
	// A press takes pressFrames: the key is down for downFrames, the last of which
	// is the first of three end packets, and the rest is the gap before the next.
	downFrames  = 4
	endPackets  = 3
	pressFrames = 7

	eventVolume = 10 // -dBm0
	maxKeys     = 256
)

// Keypad sends key presses as RFC 4733 telephone events, within the stream of a
// [Sender]. The zero value is ready. Any goroutine may Press.
type Keypad struct {
	mu      sync.Mutex
	waiting string // the first is being sent

	frame   int // of the press being sent
	packet  rtp.Packet
	payload [eventSize]byte
}

// Press queues keys, which go out at one in 140 ms.
func (k *Keypad) Press(keys string) error {
	if strings.Trim(keys, Keys) != "" {
		return fmt.Errorf("a phone has only the keys %s", Keys)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.waiting)+len(keys) > maxKeys {
		return fmt.Errorf("at most %d keys can wait to be sent", maxKeys)
	}
	k.waiting += keys
	return nil
}

// Packet is called once a frame, when the sender's own packet has been sent. It
// returns the event to send next, which is valid until the next call, or nil.
func (k *Keypad) Packet(s *Sender, payloadType uint8) *rtp.Packet {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.waiting == "" {
		return nil
	}
	k.frame++
	if k.frame == pressFrames {
		k.waiting, k.frame = k.waiting[1:], 0
	}
	if k.frame == 0 || k.frame >= downFrames+endPackets {
		return nil
	}
	if k.frame == 1 {
		k.packet = rtp.Packet{Header: s.packet.Header, Payload: k.payload[:]}
	}
	s.packet.SequenceNumber++
	k.packet.PayloadType, k.packet.SequenceNumber, k.packet.Marker = payloadType, s.packet.SequenceNumber, k.frame == 1
	k.payload[0], k.payload[1] = byte(strings.IndexByte(Keys, k.waiting[0])), eventVolume
	if k.frame >= downFrames {
		k.payload[1] |= eventEndBit
	}
	binary.BigEndian.PutUint16(k.payload[2:], uint16(min(k.frame, downFrames))*uint16(s.codec.units(audio.FrameDuration)))
	return &k.packet
}
