package sip

import (
	"encoding/base64"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pion/rtcp"
	"github.com/pion/rtp"
	"github.com/pion/srtp/v3"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/tone"
)

// often is a configuration that reports often.
var often = Config{reportEvery: 20 * time.Millisecond}

// awaitReport reads compound packets until one is wanted. decrypt may be nil.
func (s socket) awaitReport(decrypt *srtp.Context, wanted func([]rtcp.Packet) bool) netip.AddrPort {
	s.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		data, from := s.next("RTCP")
		if decrypt != nil {
			data, _ = decrypt.DecryptRTCP(nil, data, nil)
		}
		packets, err := rtcp.Unmarshal(data)
		if err != nil || len(packets) < 2 || rtcp.CompoundPacket(packets).Validate() != nil {
			s.t.Fatalf("not a compound packet: %x; error: %v", data, err)
		}
		if wanted(packets) {
			return from
		}
	}
	s.t.Fatal("no report was the one wanted")
	return netip.AddrPort{}
}

func TestReportsSayWhatWasSentAndReceived(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, often)
	s := leg.Leg.(ringingLeg).stream
	theirs, _ := (&rtcp.SenderReport{SSRC: 7, NTPTime: 0x1122334455667788}).Marshal()
	p.rtcp.send(netip.AddrPortFrom(p.media.Addr(), p.media.Port()+1), theirs)
	eventually(t, "their report", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.reports.theirSSRC == 7
	})
	for i, number := range []uint16{65534, 65535, 2} {
		data, _ := (&rtp.Packet{Header: rtp.Header{Version: 2, SSRC: 7, SequenceNumber: number, Timestamp: uint32(160 * i)}, Payload: make([]byte, 160)}).Marshal()
		p.rtp.send(p.media, data)
	}
	from := p.rtcp.awaitReport(nil, func(packets []rtcp.Packet) bool {
		blocks := packets[0].(*rtcp.ReceiverReport).Reports
		if len(blocks) == 0 || blocks[0].LastSequenceNumber != 1<<16+2 {
			return false
		}
		if b := blocks[0]; b.SSRC != 7 || b.TotalLost != 2 || b.FractionLost < 2*256/5 || b.LastSenderReport != 0x33445566 || b.Delay == 0 {
			t.Errorf("got %+v", b)
		}
		return true
	})
	if from.Port() != p.media.Port()+1 {
		t.Errorf("it came from %v, and the audio from %v", from, p.media)
	}

	leg.Write(nil)
	leg.Write(nil)
	sent := p.rtp.nextPacket()
	p.rtcp.awaitReport(nil, func(packets []rtcp.Packet) bool {
		r, ok := packets[0].(*rtcp.SenderReport)
		return ok && r.SSRC == sent.SSRC && r.PacketCount == 2 && r.OctetCount == 320 && r.RTPTime-sent.Timestamp < 8000*20 &&
			time.Since(time.Unix(int64(r.NTPTime>>32)-ntpEpoch, 0)).Abs() < patience
	})
	leg.Close()
	p.rtcp.awaitReport(nil, func(packets []rtcp.Packet) bool { return len(packets) == 3 })
}

func TestReportsGoWhereTheOfferSays(t *testing.T) {
	t.Parallel()
	n, elsewhere := newNode(t, often), newSocket(t, "127.0.0.1")
	isAny := func([]rtcp.Packet) bool { return true }
	p := newPeer(t, n.Addr())
	p.invite(p.sdp("RTP/AVP 0\na=rtcp:" + strings.TrimPrefix(elsewhere.addr().String(), "127.0.0.1:")))
	elsewhere.awaitReport(nil, isAny)
	p.ask(200, "BYE", "")

	p = newPeer(t, n.Addr())
	expectText(t, p.invite(p.sdp("RTP/AVP 0\na=rtcp-mux")), "a=rtcp-mux")
	if from := p.rtp.awaitReport(nil, isAny); from != p.media {
		t.Errorf("it came from %v", from)
	}
	p.ask(200, "BYE", "")
}

func TestKeysWithParameters(t *testing.T) {
	t.Parallel()
	const spare = "inline:QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVphYmNk"
	context := func(key string, options ...srtp.ContextOption) *srtp.Context {
		secret, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(key, "inline:"))
		c, err := srtp.CreateContext(secret[:16], secret[16:], srtp.ProtectionProfileAes128CmHmacSha1_80, options...)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	n := newNode(t, often)
	for parameters, index := range map[string][]byte{
		testKey + "|2^31": nil, testKey + "|1048576 KDR=0 WSH=64 FEC_ORDER=FEC_SRTP -X-VENDOR=1": nil, testKey + " UNENCRYPTED_SRTCP": nil,
		testKey + "|2^20|1:4": {0, 0, 0, 1}, spare + "|1:2;" + testKey + "|2^20|258:2": {1, 2},
	} {
		p := newPeer(t, n.Addr())
		answer := p.invite(p.sdp("RTP/SAVP 0\na=crypto:1 " + usualSuite + " " + parameters))
		leg, theirs, sender := n.nextCall(), context(testKey, srtp.MasterKeyIndicator(index)), media.NewSender(media.PCMU, 0)
		for range 6 {
			data, _ := sender.Packet(time.Now(), tone.Frame(audio.PCMU, 4)).Marshal()
			data, _ = theirs.EncryptRTP(nil, data, nil)
			p.rtp.send(p.media, data)
		}
		expectTone(t, leg, 4)
		clearReports := strings.Contains(parameters, "UNENCRYPTED")
		raw, _ := p.rtcp.next("SRTCP")
		if isEncrypted := raw[len(raw)-14]&0x80 != 0; isEncrypted == clearReports || strings.Contains(answer, "UNENCRYPTED_SRTCP") != clearReports {
			t.Errorf("%s: reports are encrypted: %v, after:\n%s", parameters, isEncrypted, answer)
		}
		p.rtcp.awaitReport(context(regexp.MustCompile(`inline:\S+`).FindString(answer)), func([]rtcp.Packet) bool { return true })
		p.ask(200, "BYE", "")
	}
	for _, parameters := range []string{" UNENCRYPTED_SRTP", " UNAUTHENTICATED_SRTP", " KDR=10", " UNKNOWN", "|256:1", "|1:0", ";" + spare, "|1:1;" + spare + "|2:2"} {
		p := newPeer(t, n.Addr())
		p.ask(488, "INVITE", p.sdp("RTP/SAVP 0\na=crypto:1 "+usualSuite+" "+testKey+parameters))
	}
}

func TestG722(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	expectText(t, p.invite(p.sdp("RTP/AVP 9 0\na=ptime:40")), "RTP/AVP 9\r\na=rtpmap:9 G722/8000")
	leg, sender := n.nextCall(), media.NewSender(media.G722, 9)
	expectSignals(t, leg, call.Connected)
	for range 6 {
		data, _ := sender.Packet(time.Now(), tone.Frame(audio.PCM16, 4)).Marshal()
		p.rtp.send(p.media, data)
		leg.Write(tone.Frame(audio.PCM16, 5))
	}
	expectTone(t, leg, 4)
	one, two := p.rtp.nextPacket(), p.rtp.nextPacket()
	sound := media.G722.NewDecoder().Decode(nil, one.Payload)
	if len(one.Payload) != 320 || two.Timestamp-one.Timestamp < 320 || tone.Identify(audio.PCM16, sound[640:]) != 5 {
		t.Errorf("it sent %v and %v", one, two)
	}
}
