package rtc

import (
	"sync"

	"github.com/pion/rtp"
	"github.com/pion/webrtc/v4"
)

// track sends packets under their own payload types. pion's track would put the
// audio's on key presses too.
type track struct {
	*webrtc.TrackLocalStaticRTP

	mu     sync.Mutex
	stream webrtc.TrackLocalWriter // nil until bound
	header rtp.Header
	ssrc   uint32
}

func (t *track) Bind(context webrtc.TrackLocalContext) (webrtc.RTPCodecParameters, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream, t.ssrc = context.WriteStream(), uint32(context.SSRC())
	return t.TrackLocalStaticRTP.Bind(context)
}

func (t *track) send(p *rtp.Packet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stream != nil {
		t.header = p.Header
		t.header.SSRC = t.ssrc
		// A failed write is a lost packet; a dead connection shows in Signals.
		_, _ = t.stream.WriteRTP(&t.header, p.Payload)
	}
}
