package media

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/pion/rtp"
)

// Keys lists the keys of a phone, each at its RFC 4733 event code.
const Keys = "0123456789*#ABCD"

const (
	eventSize   = 4    // bytes: code, end bit and volume, duration
	eventEndBit = 0x80 // of the second byte
	// remembered is how many presses a straggling packet can be behind.
	remembered = 8
	// replayGap is the quiet after which the start of a finished press is no longer
	// the network's duplicate, but a tool that plays one recording for each press.
	replayGap = 300 * time.Millisecond
)

// press is one press of a key, as far as its packets have shown it.
type press struct {
	code            uint8
	ssrc, timestamp uint32
	duration        uint16 // the longest reported, in timestamp units
	ended           bool
	endNumber       uint16 // sequence number of the first end packet seen
}

// covers reports whether a later packet, read as a press, is part of this one.
func (p *press) covers(q press, header *rtp.Header) bool {
	if p.ssrc != q.ssrc || p.code != q.code {
		return false
	}
	if p.ended && !q.ended && int16(header.SequenceNumber-p.endNumber) > 0 {
		return false // down again after its end, whatever the timestamp says
	}
	// A long press goes on in a new segment, and some phones move the timestamp
	// with every packet. Neither leaves a gap, as lifting a finger does.
	later := q.timestamp - p.timestamp
	return later == 0 || !header.Marker && (later <= uint32(p.duration) || !p.ended && later == math.MaxUint16)
}

// Digits finds key presses in RFC 4733 telephone events. It relies on neither
// marker bits nor durations nor end packets, since phones get each of them wrong.
// The zero value is ready. It is not safe for concurrent use.
type Digits struct {
	recent   []press // oldest first
	lastSeen time.Time
}

// Push takes a packet of the telephone-event payload type. It gives the key, one
// of [Keys], for the first packet to arrive of each press.
func (d *Digits) Push(p *rtp.Packet) (digit byte, ok bool) {
	if len(p.Payload) < eventSize || int(p.Payload[0]) >= len(Keys) {
		return 0, false
	}
	seen := press{
		code: p.Payload[0], ssrc: p.SSRC, timestamp: p.Timestamp,
		duration: binary.BigEndian.Uint16(p.Payload[2:]),
		ended:    p.Payload[1]&eventEndBit != 0, endNumber: p.SequenceNumber,
	}
	now := time.Now()
	if p.Marker && !seen.ended && now.Sub(d.lastSeen) >= replayGap && len(d.recent) > 0 && d.recent[len(d.recent)-1].ended {
		d.recent = d.recent[:0]
	}
	d.lastSeen = now

	for i := len(d.recent) - 1; i >= 0; i-- {
		known := &d.recent[i]
		if !known.covers(seen, &p.Header) {
			continue
		}
		if !known.ended {
			if seen.timestamp == known.timestamp {
				seen.duration = max(seen.duration, known.duration)
			}
			*known = seen
		}
		return 0, false
	}
	if len(d.recent) == remembered {
		d.recent = append(d.recent[:0], d.recent[1:]...)
	}
	d.recent = append(d.recent, seen)
	return Keys[seen.code], true
}
