package media

import (
	"slices"
	"time"

	"github.com/pion/rtp"
)

const (
	// maxQueued is the bound on waiting packets: 15 s of the usual 20 ms, the
	// longest stall that a call survives. Past it the oldest is dropped.
	maxQueued = 750
	// maxLateness is how old a packet can be and still belong to the stream.
	maxLateness = 20 * time.Second
	// handover is how long stragglers from a replaced SSRC are ignored.
	handover = 200 * time.Millisecond
)

// position orders packets. Streams follow one another, and within one the
// sequence number is extended so that it never wraps.
type position struct{ stream, sequence int64 }

func (p position) after(q position) bool {
	return p.stream > q.stream || p.stream == q.stream && p.sequence > q.sequence
}

type packet struct {
	position
	number    uint16 // as sent
	timestamp uint32
	arrived   time.Duration // on the receiver's clock
	payload   []byte
}

// queue gives out packets in order, each once.
type queue struct {
	codec   Codec
	packets []packet
	spare   [][]byte // payload buffers to use again
	taken   position // of the last packet given out

	newest          position
	newestNumber    uint16
	newestTimestamp uint32
	ssrc, oldSSRC   uint32
	handoverEnds    time.Duration
}

// add copies a packet in at its place, unless it is a repeat or its turn has passed.
func (q *queue) add(p *rtp.Packet, at position, now time.Duration) {
	if !at.after(q.taken) {
		return
	}
	if len(q.packets) == maxQueued {
		q.drop()
	}
	i := len(q.packets)
	for i > 0 && q.packets[i-1].after(at) {
		i--
	}
	if i > 0 && q.packets[i-1].position == at || !at.after(q.taken) {
		return
	}
	var buffer []byte
	if last := len(q.spare) - 1; last >= 0 {
		buffer, q.spare = q.spare[last], q.spare[:last]
	}
	q.packets = slices.Insert(q.packets, i, packet{at, p.SequenceNumber, p.Timestamp, now, append(buffer, p.Payload...)})
}

// place finds a packet's position, and starts a new stream if the sender has.
func (q *queue) place(p *rtp.Packet, now time.Duration) (at position, ok bool) {
	ahead := int64(int16(p.SequenceNumber - q.newestNumber))
	age := q.codec.between(p.Timestamp, q.newestTimestamp)
	at = position{q.newest.stream, q.newest.sequence + ahead}
	switch {
	case q.newest.stream == 0:
		q.ssrc = p.SSRC
		at = position{stream: 1}
	case p.SSRC != q.ssrc:
		if p.SSRC == q.oldSSRC && now < q.handoverEnds {
			return at, false
		}
		q.ssrc, q.oldSSRC, q.handoverEnds = p.SSRC, q.ssrc, now+handover
		at = position{stream: at.stream + 1}
	case ahead <= 0 && (age < 0 || age > maxLateness):
		// An old number at a time that does not fit it: numbering has restarted.
		at = position{stream: at.stream + 1}
	}
	if at.after(q.newest) {
		q.newest, q.newestNumber, q.newestTimestamp = at, p.SequenceNumber, p.Timestamp
	}
	return at, true
}

// drop removes the first packet.
func (q *queue) drop() {
	q.taken = q.packets[0].position
	q.spare = append(q.spare, q.packets[0].payload[:0])
	q.packets = slices.Delete(q.packets, 0, 1)
}
