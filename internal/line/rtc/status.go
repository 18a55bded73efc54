package rtc

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/webrtc/v4"

	"github.com/callengine/callengine/call"
)

// maxUnreadKeys is how many presses may wait for the call. Later ones are dropped.
const maxUnreadKeys = 64

// status turns pion's state changes, which come on goroutines of their own and
// in any order, into at most one start and one end, with keys between them.
type status struct {
	signals chan call.Signal // always has room for the start and the end
	// impatient says that an interrupted connection is not waited for.
	impatient atomic.Bool

	mu               sync.Mutex
	connected, ended bool
	deadline         *time.Timer // for connecting; ICE alone would miss a stuck DTLS handshake
}

func newStatus(connectWithin time.Duration) *status {
	s := &status{signals: make(chan call.Signal, maxUnreadKeys+2)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = time.AfterFunc(connectWithin, func() { s.signal(call.Lost) })
	return s
}

func (s *status) change(state webrtc.PeerConnectionState) {
	switch state {
	case webrtc.PeerConnectionStateConnected:
		s.signal(call.Connected)
	case webrtc.PeerConnectionStateClosed:
		s.signal(call.HungUp)
	case webrtc.PeerConnectionStateFailed:
		s.signal(call.Lost)
	case webrtc.PeerConnectionStateDisconnected:
		if s.impatient.Load() {
			s.signal(call.Lost)
		}
	}
}

func (s *status) press(digit byte) {
	s.signal(call.Connected) // the packet may have overtaken pion's news
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended && len(s.signals) < maxUnreadKeys {
		s.signals <- call.Signal{Kind: call.Pressed, Digit: digit}
	}
}

func (s *status) signal(kind call.SignalKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.connected && kind == call.Connected {
		return
	}
	s.deadline.Stop()
	s.connected, s.ended = true, kind != call.Connected
	s.signals <- call.Signal{Kind: kind}
}
