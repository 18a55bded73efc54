package sip

import (
	"cmp"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"time"

	"github.com/pion/rtcp"

	"github.com/callengine/callengine/internal/line/media"
)

// ntpEpoch is the seconds from 1900 to 1970.
const ntpEpoch = 2208988800

// reports is a stream's RTCP (RFC 3550, 6), by which a carrier measures the line.
type reports struct {
	socket *net.UDPConn
	source netip.AddrPort // of the far end's last one
	name   string         // empty until we have sent one
	ssrc   uint32

	// These are as of our last report.
	sent      uint32 // packets
	reception media.Reception

	// These are of the far end's last sender report.
	theirSSRC, theirTime uint32
	arrived              time.Time
}

// isReport tells RTCP from RTP on one port (RFC 5761, 4).
func isReport(data []byte) bool { return len(data) > 1 && data[1] >= 192 && data[1] <= 223 }

// receiveReports runs until the socket is closed.
func (s *stream) receiveReports() {
	var buffer [maxPacket]byte
	for {
		size, source, err := s.reports.socket.ReadFromUDPAddrPort(buffer[:])
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			s.takeReport(buffer[:size], unmap(source))
		}
	}
}

func (s *stream) takeReport(data []byte, source netip.AddrPort) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.in == nil || source.Addr() != s.latch.target.Addr() {
		return
	}
	var err error
	if s.decrypt.context != nil {
		if data, err = s.decrypt.context.DecryptRTCP(nil, data, nil); err != nil {
			return
		}
	}
	// Only the first of a compound packet matters, and it must be one of these.
	r, sender := &s.reports, rtcp.SenderReport{}
	var header rtcp.Header
	if header.Unmarshal(data) != nil || header.Type != rtcp.TypeSenderReport && header.Type != rtcp.TypeReceiverReport {
		return
	}
	r.source = source
	if sender.Unmarshal(data[:min(len(data), 4*(int(header.Length)+1))]) == nil {
		r.theirSSRC, r.theirTime, r.arrived = sender.SSRC, uint32(sender.NTPTime>>16), time.Now()
	}
}

// report says what has been sent and received. The last one is left out if it would be the only one.
func (s *stream) report(isLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &s.reports
	if s.in == nil || isLast && r.name == "" || s.terms.remote.Addr().IsUnspecified() {
		return
	}
	r.name, r.ssrc = cmp.Or(r.name, rand.Text()), cmp.Or(s.out.sent.ssrc, r.ssrc, mathrand.Uint32())
	packets := []rtcp.Packet{s.account(time.Now()), rtcp.NewCNAMESourceDescription(r.ssrc, r.name)}
	if isLast {
		packets = append(packets, &rtcp.Goodbye{Sources: []uint32{r.ssrc}})
	}
	data, err := rtcp.Marshal(packets)
	if encrypt := s.out.encrypt.context; err == nil && encrypt != nil {
		data, err = encrypt.EncryptRTCP(nil, data, nil)
	}
	if err != nil {
		return
	}
	socket, to := r.socket, netip.AddrPortFrom(s.latch.target.Addr(), cmp.Or(s.terms.reportPort, s.terms.remote.Port()+1))
	if s.terms.multiplexed {
		socket, to = s.socket, s.latch.target
	} else if r.source.Addr() == to.Addr() && s.latch.target != s.terms.remote { // NAT has changed this port too
		to = r.source
	}
	_, _ = socket.WriteToUDPAddrPort(data, to) // a failed write is a lost packet
}

// account is a sender report, or a receiver report if nothing was sent since the last.
func (s *stream) account(now time.Time) rtcp.Packet {
	r, sent := &s.reports, s.out.sent
	var blocks []rtcp.ReceptionReport
	if got := s.in.receiver.Reception(); got.Expected > 0 && got != r.reception {
		before := r.reception
		if before.SSRC != got.SSRC || before.Expected > got.Expected {
			before = media.Reception{}
		}
		block := rtcp.ReceptionReport{
			SSRC: got.SSRC, LastSequenceNumber: got.Highest, TotalLost: uint32(min(got.Lost, 1<<23-1)), Jitter: got.Jitter,
			FractionLost: uint8(min(max(got.Lost-before.Lost, 0)<<8/max(got.Expected-before.Expected, 1), 255)),
		}
		if r.theirSSRC == got.SSRC && !r.arrived.IsZero() {
			block.LastSenderReport, block.Delay = r.theirTime, uint32(now.Sub(r.arrived).Seconds()*(1<<16))
		}
		blocks, r.reception = append(blocks, block), got
	}
	if sent.packets == r.sent {
		return &rtcp.ReceiverReport{SSRC: r.ssrc, Reports: blocks}
	}
	r.sent = sent.packets
	return &rtcp.SenderReport{
		SSRC: r.ssrc, PacketCount: sent.packets, OctetCount: sent.octets, Reports: blocks,
		NTPTime: uint64(now.Unix()+ntpEpoch)<<32 | uint64(now.Nanosecond())<<32/uint64(time.Second),
		RTPTime: sent.timestamp + uint32(now.Sub(sent.at).Seconds()*float64(s.terms.sending.codec.ClockRate())),
	}
}
