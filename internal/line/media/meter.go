package media

import (
	"time"

	"github.com/pion/rtp"
)

// meterWindow is how many sequence numbers back a meter knows, 20 s of the usual
// packets. A longer jump is a sender that has changed its numbering.
const meterWindow = 1024

// meter counts lost packets and follows the jitter, as RFC 3550 defines them,
// except that a repeat does not make up for a loss.
type meter struct {
	codec   Codec
	stream  int64
	highest uint16
	missing [meterWindow]bool // by sequence number
	lost    int

	// These are of the present stream.
	first                uint16
	expected, lostBefore int

	jitter    time.Duration
	timestamp uint32 // of the last audio
	arrived   time.Time
}

// audio notes a packet of sound, which the queue has placed in a stream.
func (m *meter) audio(p *rtp.Header, stream int64, now time.Time) {
	if stream != m.stream || !m.count(p.SequenceNumber) {
		m.stream, m.highest, m.missing = stream, p.SequenceNumber, [meterWindow]bool{}
		m.first, m.expected, m.lostBefore = p.SequenceNumber, 1, m.lost
	} else if change := (now.Sub(m.arrived) - m.codec.between(m.timestamp, p.Timestamp)).Abs(); change <= maxGap {
		m.jitter += (change - m.jitter) / 16
	}
	m.timestamp, m.arrived = p.Timestamp, now
}

// count notes that a packet came, and reports whether its number is within the window.
func (m *meter) count(number uint16) bool {
	ahead := int(int16(number - m.highest))
	if ahead <= -meterWindow || ahead >= meterWindow {
		return false
	}
	for range ahead {
		m.highest++
		m.expected++
		m.missing[m.highest%meterWindow] = true
		m.lost++
	}
	if m.missing[number%meterWindow] {
		m.missing[number%meterWindow] = false
		m.lost--
	}
	return true
}

// missed reports whether a packet between two sequence numbers has not come.
func (m *meter) missed(after, before uint16) bool {
	for i := range min(int(int16(before-after)), meterWindow) - 1 {
		if m.missing[(after+1+uint16(i))%meterWindow] {
			return true
		}
	}
	return false
}
