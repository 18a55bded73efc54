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
	// maxConcealed is the most sound that is made up for one loss.
	maxConcealed = 120 * time.Millisecond
	// lossMemory is how long a line is known for losing packets.
	lossMemory = 10 * time.Second
)

// Receiver is a jitter buffer: packets go in as they come, and frames come out
// in order, once. What was lost is concealed, and what the sender left out is
// silence. A late packet adds delay instead of being lost, unless a later one has
// been played, and delay is shed again by shortening pauses. The calls to Read
// are the clock for all that.
//
// One goroutine may Push while another Reads.
type Receiver struct {
	codec   Codec
	decoder concealingDecoder

	mu    sync.Mutex // guards the next three; never held while decoding
	queue queue
	meter meter
	now   time.Duration // a frame for each Read

	backlog backlog
	pauses  pauseFinder
	payload []byte // of the packet being decoded
	ready   []byte // decoded, and not yet read

	last       played
	lossyUntil time.Duration
}

// played is about the last packet that was played.
type played struct {
	stream    int64
	number    uint16
	length    time.Duration
	end       uint32        // the timestamp that follows it
	wait      time.Duration // its time in the queue
	filled    time.Duration // made up since
	concealed time.Duration // the part of that which stood for a loss
	starved   bool          // whether the queue has run dry since
}

// NewReceiver returns an empty receiver.
func NewReceiver(codec Codec) *Receiver {
	return &Receiver{
		codec:   codec,
		decoder: codec.newDecoder(),
		queue:   queue{codec: codec},
		pauses:  pauseFinder{format: codec.Format()},
		meter:   meter{codec: codec},
		last:    played{starved: true},
	}
}

// Push takes a packet of the receiver's codec, which it does not keep.
func (r *Receiver) Push(p *rtp.Packet) {
	if len(p.Payload) == 0 || len(p.Payload) > maxPayload {
		r.Skip(p)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, ok := r.queue.place(p, r.now); ok {
		r.meter.audio(&p.Header, at.stream, time.Now())
		r.queue.add(p, at, r.now)
	}
}

// Skip takes a packet that is not to be played, such as a key press or comfort
// noise, so that its sequence number is not taken for a loss.
func (r *Receiver) Skip(p *rtp.Packet) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.meter.stream != 0 && p.SSRC == r.queue.ssrc {
		r.meter.count(p.SequenceNumber)
	}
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

// Quality is how many packets never came, and the latest estimate of their jitter.
func (r *Receiver) Quality() (packetsLost int, jitter time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.meter.lost, r.meter.jitter
}

// Reception is what an RTCP report says of the latest stream.
type Reception struct {
	SSRC           uint32
	Highest        uint32 // sequence number, extended past its wraps
	Expected, Lost int    // packets
	Jitter         uint32 // in timestamp units
}

// Reception expects no packets until one has come.
func (r *Receiver) Reception() Reception {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := &r.meter
	return Reception{r.queue.ssrc, uint32(int(m.first) + m.expected - 1), m.expected, m.lost - m.lostBefore, r.codec.units(m.jitter)}
}

func (r *Receiver) next(frame []byte) {
	format := r.codec.Format()
	for len(r.ready) < len(frame) {
		before := len(r.ready)
		gap := r.take(len(frame) - before)
		switch {
		case gap.size == 0:
			r.ready = r.decoder.Decode(r.ready, r.payload)
			r.last.length = format.Duration(len(r.ready) - before)
			r.last.end += r.codec.units(r.last.length)
		case gap.lost:
			r.ready = r.decoder.conceal(r.ready, gap.size, gap.next)
			r.last.concealed += format.Duration(gap.size)
		default:
			r.ready = appendSilence(r.ready, format, gap.size)
		}
		r.last.filled += format.Duration(gap.size)
	}
	r.ready = slices.Delete(r.ready, 0, copy(frame, r.ready))
}

// gap is sound that has to be made up.
type gap struct {
	size int    // in bytes
	lost bool   // and not left out by the sender
	next []byte // the payload after a loss, if this is the last of it
}

// take returns the gap that comes next, which is longer than room only to keep a
// lost packet whole. If none does, it has moved the next packet to r.payload.
func (r *Receiver) take(room int) gap {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue.packets) == 0 {
		r.last.starved = true
		return gap{size: room, lost: r.conceals(r.seemsLost())}
	}
	head, format := &r.queue.packets[0], r.codec.Format()
	wait, follows := r.now-head.arrived, head.stream == r.last.stream
	missed := follows && r.meter.missed(r.last.number, head.number)
	if missed {
		r.lossyUntil = r.now + lossMemory
	}
	length := r.codec.between(r.last.end, head.timestamp) - r.last.filled
	if size := format.Size(length); size > 0 && follows && length <= maxGap && wait < r.last.wait+maxGapDelay {
		if missed && length <= min(r.last.length, maxConcealed) {
			r.payload = append(r.payload[:0], head.payload...)
			return gap{size: size, lost: true, next: r.payload}
		}
		return gap{size: min(size, room), lost: r.conceals(missed)}
	}
	if r.last.starved && wait < cushion {
		return gap{size: room, lost: r.conceals(false)}
	}
	r.last = played{stream: head.stream, number: head.number, end: head.timestamp, wait: wait}
	r.payload = append(r.payload[:0], head.payload...)
	r.queue.drop()
	r.backlog.observe(r.now, wait)
	return gap{}
}

// seemsLost judges an empty queue, which may as well be a sender that has fallen
// silent. Loss is the likelier only in the midst of sound, on a line known for it.
func (r *Receiver) seemsLost() bool {
	if r.meter.highest != r.last.number { // such as a key press, or comfort noise
		return r.meter.missed(r.last.number, r.meter.highest)
	}
	return r.now < r.lossyUntil && r.pauses.quiet == 0
}

// conceals reports whether a gap is concealed. That begins only straight after
// sound, and then goes on until it has faded.
func (r *Receiver) conceals(lost bool) bool {
	return (lost || r.last.concealed > 0) && r.last.filled == r.last.concealed && r.last.concealed < maxConcealed
}
