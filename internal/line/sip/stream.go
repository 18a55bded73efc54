package sip

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/line/media"
)

const maxPacket = 1600 // bytes

// stream is a call's RTP, both ways on one socket. One goroutine receives, one
// reads and writes frames, and any may change the terms.
type stream struct {
	socket *net.UDPConn
	press  func(digit byte)
	// tap, if set, is given the audio packets in place of the jitter buffer.
	tap func(media.Codec, *rtp.Packet)

	mu      sync.Mutex
	format  audio.Format // of frames; the first terms fix it
	fixed   bool         // before those
	terms   terms
	latch   latch
	decrypt cipher
	in      *inflow
	out     outflow
	reports reports
	heard   time.Time // the last sign of life
	lost    int       // packets, in the inflows before this one
}

// inflow is the far end's audio in one codec.
type inflow struct {
	codec     media.Codec
	receiver  *media.Receiver
	converter *audio.Converter // nil if the codec gives the call's format
	frame     []byte
}

func newInflow(codec media.Codec, format audio.Format) *inflow {
	in := &inflow{codec: codec, receiver: media.NewReceiver(codec)}
	if codec.Format() != format {
		in.converter, in.frame = audio.NewConverter(codec.Format(), format), make([]byte, codec.Format().FrameSize())
	}
	return in
}

func (s *stream) port() uint16 { return s.socket.LocalAddr().(*net.UDPAddr).AddrPort().Port() }

// fix settles the format of frames before there are terms.
func (s *stream) fix(codec media.Codec) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.format, s.fixed = codec.Format(), true
}

// apply puts terms into force.
func (s *stream) apply(t terms, from origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.in == nil {
		if !s.fixed {
			s.format = t.sending.codec.Format()
		}
		s.in = newInflow(t.sending.codec, s.format)
	}
	s.terms, s.heard = t, time.Now()
	s.latch.expect(t.remote, from, s.heard)
	s.decrypt.rekey(t.theirs)
	s.out.apply(t, s.format)
}

func (s *stream) close() {
	s.report(true)
	_, _ = s.socket.Close(), s.reports.socket.Close()
}

func (s *stream) lastHeard() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard
}

func (s *stream) quality() (packetsLost int, jitter time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.in != nil {
		packetsLost, jitter = s.in.receiver.Quality()
	}
	return s.lost + packetsLost, jitter
}

// receive runs until the socket is closed.
func (s *stream) receive() {
	var (
		buffer [maxPacket]byte
		packet rtp.Packet
		digits media.Digits
	)
	for {
		size, source, err := s.socket.ReadFromUDPAddrPort(buffer[:])
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			continue // some systems report a packet that bounced, or was too long
		}
		if isReport(buffer[:size]) {
			s.takeReport(buffer[:size], unmap(source))
			continue
		}
		switch in, isEvent := s.admit(buffer[:size], unmap(source), &packet); {
		case isEvent:
			if digit, ok := digits.Push(&packet); ok {
				s.press(digit)
			}
		case in != nil && s.tap != nil:
			s.tap(in.codec, &packet)
		case in != nil:
			in.receiver.Push(&packet)
		}
	}
}

// admit parses data into packet, and says what to do with it, which may be nothing.
func (s *stream) admit(data []byte, source netip.AddrPort, packet *rtp.Packet) (in *inflow, isEvent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.in == nil {
		return nil, false
	}
	var err error
	secure := s.decrypt.context != nil
	if secure {
		data, err = s.decrypt.context.DecryptRTP(data, data, &packet.Header)
	}
	if err != nil || packet.Unmarshal(data) != nil || packet.Version != 2 {
		return nil, false
	}
	now := time.Now()
	known := slices.IndexFunc(s.terms.receiving, func(p payload) bool { return p.number == packet.PayloadType })
	isEvent = known < 0 && slices.ContainsFunc(s.terms.receiveEvents, func(e events) bool { return e.number == packet.PayloadType })
	if known < 0 && !isEvent {
		if source == s.latch.target {
			s.heard = now // comfort noise, say
			s.in.receiver.Skip(packet)
		}
		return nil, false
	}
	if !s.latch.admit(source, packet.SSRC, secure, now) {
		return nil, false
	}
	s.heard = now
	if isEvent || s.terms.held { // music on hold is not the caller speaking
		s.in.receiver.Skip(packet)
		return nil, isEvent
	}
	if codec := s.terms.receiving[known].codec; codec != s.in.codec {
		lost, _ := s.in.receiver.Quality()
		s.in, s.lost = newInflow(codec, s.format), s.lost+lost
	}
	return s.in, false
}

func (s *stream) read(frame []byte) {
	s.mu.Lock()
	in := s.in
	s.mu.Unlock()
	if in.converter == nil {
		in.receiver.Read(frame)
		return
	}
	in.receiver.Read(in.frame)
	in.converter.Convert(frame[:0], in.frame)
}

func (s *stream) write(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out.write(frame, func(data []byte) {
		_, _ = s.socket.WriteToUDPAddrPort(data, s.latch.target) // a failed write is a lost packet
	})
}
