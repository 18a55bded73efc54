package media

import (
	"slices"
	"sync"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
)

const (
	// maxGap is the most that a timestamp can be ahead of the clock and still
	// mean a pause. More is a sender that has changed its time base.
	maxGap = 5 * time.Second
	// maxGapDelay is the most delay that playing out one gap may add.
	maxGapDelay = 500 * time.Millisecond
)

// Receiver is a jitter buffer: packets go in as they come, and frames come out
// in order, once, with silence for what is missing. A late packet adds delay
// instead of being lost, unless a later one has been played, and delay is shed
// again by shortening pauses. Its only clock is the calls to Read.
//
// One goroutine may Push while another Reads.
type Receiver struct {
	codec   Codec
	decoder Decoder

	mu    sync.Mutex // guards queue and now; never held while decoding
	queue queue
	now   time.Duration // a frame for each Read

	backlog backlog
	pauses  pauseFinder
	payload []byte // of the packet being decoded
	ready   []byte // decoded, and not yet read

	// The rest is about the last packet that was played.
	stream  int64
	end     uint32        // the timestamp that follows it
	wait    time.Duration // its time in the queue
	filled  time.Duration // silence made up since
	starved bool          // whether the queue has run dry since
}

// NewReceiver returns an empty receiver.
func NewReceiver(codec Codec) *Receiver {
	return &Receiver{
		codec:   codec,
		decoder: codec.NewDecoder(),
		queue:   queue{codec: codec},
		pauses:  pauseFinder{format: codec.Format()},
		starved: true,
	}
}

// Push takes a packet of the receiver's codec, which it does not keep. Packets
// of other payload types, such as keypad events, are simply left out.
func (r *Receiver) Push(p *rtp.Packet) {
	if len(p.Payload) == 0 || len(p.Payload) > maxPayload {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue.add(p, r.now)
}

// Read fills frame, which is one frame long, with the next audio.
func (r *Receiver) Read(frame []byte) {
	r.next(frame)
	if r.pauses.inPause(frame) && r.backlog.excess >= audio.FrameDuration {
		r.backlog.shed()
		r.next(frame)
		r.pauses.inPause(frame)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now += audio.FrameDuration
}

func (r *Receiver) next(frame []byte) {
	format := r.codec.Format()
	for len(r.ready) < len(frame) {
		before := len(r.ready)
		if size := r.take(len(frame) - before); size > 0 {
			r.ready = slices.Grow(r.ready, size)[:before+size]
			format.Silence(r.ready[before:])
			r.filled += format.Duration(size)
		} else {
			r.ready = r.decoder.Decode(r.ready, r.payload)
			r.end += r.codec.units(format.Duration(len(r.ready) - before))
		}
	}
	r.ready = slices.Delete(r.ready, 0, copy(frame, r.ready))
}

// take returns how many bytes of silence come next, up to room. If none do, it
// has moved the next packet to r.payload.
func (r *Receiver) take(room int) (silence int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue.packets) == 0 {
		r.starved = true
		return room
	}
	head := &r.queue.packets[0]
	wait := r.now - head.arrived
	if r.starved && wait < cushion {
		return room
	}
	gap := r.codec.between(r.end, head.timestamp) - r.filled
	if head.stream == r.stream && gap <= maxGap && wait < r.wait+maxGapDelay {
		if size := r.codec.Format().Size(gap); size > 0 {
			return min(size, room)
		}
	}
	r.stream, r.end, r.wait, r.filled, r.starved = head.stream, head.timestamp, wait, 0, false
	r.payload = append(r.payload[:0], head.payload...)
	r.queue.drop()
	r.backlog.observe(r.now, wait)
	return 0
}
