package sip

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/pion/rtp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/sim/tone"
)

func speech(format audio.Format, id int) []byte { return tone.Make(format, id, 120*time.Millisecond) }

// speak sends G.711 in packets of 30 ms.
func (p *peer) speak(from socket, payloadType uint8, ssrc uint32, sound []byte) {
	for i, chunk := range slices.Collect(slices.Chunk(sound, 240)) {
		data, _ := (&rtp.Packet{Payload: chunk, Header: rtp.Header{
			Version: 2, PayloadType: payloadType, SSRC: ssrc, SequenceNumber: uint16(i), Timestamp: uint32(240 * i),
		}}).Marshal()
		from.send(p.media, data)
	}
}

func (s socket) nextPacket() (packet rtp.Packet) {
	s.t.Helper()
	if data, _ := s.next("RTP"); packet.Unmarshal(data) != nil {
		s.t.Fatalf("not RTP: %x", data)
	}
	return packet
}

// expectTone reads until a tone comes, which no other may precede.
func expectTone(t *testing.T, leg call.Leg, want int) {
	t.Helper()
	frame := make([]byte, leg.Format().FrameSize())
	eventually(t, fmt.Sprint("tone ", want), func() bool {
		leg.Read(frame)
		got := tone.Identify(leg.Format(), frame)
		if got > tone.Silence && got != want {
			t.Fatalf("read tone %d, want %d", got, want)
		}
		return got == want
	})
	for tone.Identify(leg.Format(), frame) == want {
		leg.Read(frame)
	}
}

func TestOtherPacketTimes(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{})
	sound := speech(audio.PCMU, 5)
	for _, ms := range []int{10, 30, 40, 60} {
		expectText(t, p.invite(p.sdp(fmt.Sprint("RTP/AVP 0\na=ptime:", ms))), fmt.Sprint("a=ptime:", ms))
		for frame := range slices.Chunk(sound, 160) {
			leg.Write(frame)
		}
		var got []byte
		for last := (rtp.Packet{}); len(got) < len(sound); {
			packet := p.rtp.nextPacket()
			if len(packet.Payload) != 8*ms || got != nil && (packet.SequenceNumber != last.SequenceNumber+1 || int32(packet.Timestamp-last.Timestamp) < int32(8*ms)) {
				t.Fatalf("at %d ms, after %v came %v", ms, last, packet)
			}
			got, last = append(got, packet.Payload...), packet
		}
		if !bytes.Equal(got, sound) {
			t.Errorf("at %d ms the sound was changed", ms)
		}
	}
}

func TestHoldAndAChangeOfCodec(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{})
	for _, hold := range [][2]string{
		{p.sdp("RTP/AVP 0\na=sendonly"), "a=recvonly"},
		{p.sdp("RTP/AVP 0\na=inactive"), "a=inactive"},
		{p.sdp("RTP/AVP 0\nc=IN IP4 0.0.0.0"), "a=recvonly"},
	} {
		expectText(t, p.invite(hold[0]), hold[1])
		leg.Write(tone.Frame(audio.PCMU, 1)) // is not sent
		p.ask(200, "INVITE", "")
		p.write(p.compose("ACK", p.sdp("RTP/AVP 0")))
		expectSignals(t, leg, call.Held, call.Unheld)
	}
	p.ask(488, "INVITE", "v=0\r\nc=IN IP4 127.0.0.1\r\nm=image 4000 udptl t38\r\n")

	p.rtp = newSocket(t, "127.0.0.1")
	expectText(t, p.invite(p.sdp("RTP/AVP 8")), "a=rtpmap:8 PCMA/8000")
	p.speak(p.rtp, 8, 2, speech(audio.PCMA, 6))
	expectTone(t, leg, 6)
	leg.Write(tone.Frame(audio.PCMU, 7))
	if packet := p.rtp.nextPacket(); packet.PayloadType != 8 || tone.Identify(audio.PCMA, packet.Payload) != 7 || leg.Format() != audio.PCMU {
		t.Errorf("the leg has format %v, and sent %v", leg.Format(), packet)
	}

	p.invite(p.sdp("RTP/AVP 96\na=rtpmap:96 OPUS/48000/2"))
	sender := media.NewSender(media.Opus, 96)
	for range 6 {
		data, _ := sender.Packet(time.Now(), tone.Frame(audio.PCM24, 8)).Marshal()
		p.rtp.send(p.media, data)
	}
	expectTone(t, leg, 8)
}

func TestLossIsCountedAcrossCodecsAndKeysAreNoLoss(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	p.invite(p.sdp(pcmuLines))
	leg := n.nextCall().Leg.(call.MeasuredLeg)
	expectSignals(t, leg, call.Connected)
	const lost, comfortNoise, key = -1, 13, 101
	var number uint16
	send := func(payloadTypes ...int) {
		for _, payloadType := range payloadTypes {
			number++
			header := rtp.Header{Version: 2, PayloadType: uint8(payloadType), SequenceNumber: number, Timestamp: 160 * uint32(number)}
			if data, _ := (&rtp.Packet{Header: header, Payload: []byte{1, 0x8A, 0, 160}}).Marshal(); payloadType != lost {
				p.rtp.send(p.media, data)
			}
		}
		expectSignals(t, leg, call.Pressed) // so all before the key have been taken
	}
	send(0, lost, lost, 0, comfortNoise, 0, key)
	p.invite(p.sdp("RTP/AVP 8 101\na=rtpmap:101 telephone-event/8000"))
	send(8, lost, 8, key)
	if got, _ := leg.Quality(); got != 3 {
		t.Errorf("%d were lost, want 3", got)
	}
}

func TestAKeyIsSentInRTPIfTheFarEndTakesIt(t *testing.T) {
	t.Parallel()
	p, started := connect(t, Config{})
	leg := started.Leg.(ringingLeg)
	sent := leg.SendKey('#')
	leg.Write(nil)
	if _, event := p.rtp.nextPacket(), p.rtp.nextPacket(); !sent || event.PayloadType != 101 || event.Payload[0] != 11 {
		t.Errorf("it sent %v", event)
	}
	if p.invite(p.sdp("RTP/AVP 0")); leg.SendKey('1') {
		t.Error("a key is said to be sent with no way to send it")
	}
}

func TestNothingCrossesOnHold(t *testing.T) {
	t.Parallel()
	p, started := connect(t, Config{})
	s := started.Leg.(ringingLeg).stream
	p.invite(p.sdp("RTP/AVP 0\na=sendonly"))
	before := s.lastHeard()
	started.Write(tone.Frame(audio.PCMU, 1))
	p.speak(p.rtp, 0, 1, tone.Frame(audio.PCMU, 2))
	eventually(t, "the music", func() bool { return s.lastHeard().After(before) })
	p.invite(p.sdp("RTP/AVP 0"))
	started.Write(tone.Frame(audio.PCMU, 3))
	if got := tone.Identify(audio.PCMU, p.rtp.nextPacket().Payload); got != 3 {
		t.Errorf("the phone heard tone %d", got)
	}
	p.speak(p.rtp, 0, 2, speech(audio.PCMU, 4))
	expectTone(t, started, 4)
}

func TestNATWorksAndStrangersDoNot(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	p.write(strings.ReplaceAll(p.compose("INVITE", p.sdp("RTP/AVP 0\nc=IN IP4 10.0.0.9")), p.addr().String(), "10.0.0.9:5060"))
	p.expectStatus(200)
	p.write(p.compose("ACK", ""))
	leg, mapped := n.nextCall(), newSocket(t, "127.0.0.1")

	p.speak(newSocket(t, "127.0.0.2"), 0, 1, speech(audio.PCMU, 9))
	for _, junk := range []string{"", "\x80", "\x9f\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00", strings.Repeat("\x00", 4000)} {
		p.rtp.send(p.media, []byte(junk))
	}
	p.speak(mapped, 0, 2, speech(audio.PCMU, 4))
	expectTone(t, leg, 4)
	p.speak(p.rtp, 0, 3, speech(audio.PCMU, 9))
	p.speak(mapped, 0, 4, speech(audio.PCMU, 5))
	expectTone(t, leg, 5)
	leg.Write(nil)
	mapped.nextPacket()
	leg.Close()
	p.expectRequest(sip.BYE)
}

func TestLatch(t *testing.T) {
	at, now := netip.MustParseAddrPort, time.Now()
	var l latch
	for _, c := range [][2]string{{"127.0.0.1", "192.0.2.1"}, {"169.254.0.1", "192.0.2.1"}, {"10.0.0.1", "192.0.2.1"}, {"224.0.0.1", "192.0.2.1"}, {"192.0.2.9", "192.0.2.9"}} {
		if l.expect(at(c[0]+":4000"), origin{signalling: netip.MustParseAddr("192.0.2.1")}, now); l.target != at(c[1]+":4000") {
			t.Errorf("audio for %s goes to %v", c[0], l.target)
		}
	}
	for _, step := range []struct {
		what, source string
		ssrc         uint32
		proven       bool
		after        time.Duration
		want         bool
	}{
		{"a stranger comes first", "198.51.100.1:4000", 1, false, 0, false},
		{"the signalling host", "192.0.2.1:5000", 2, false, 0, true},
		{"the named address", "192.0.2.9:4000", 3, false, 0, true},
		{"another port, mid-stream", "192.0.2.9:5000", 3, false, 0, false},
		{"another stream, in a pause", "192.0.2.9:5000", 4, false, time.Minute, false},
		{"a stranger who knows the SSRC", "198.51.100.1:4000", 3, false, 0, false},
		{"NAT maps the stream anew", "192.0.2.9:5000", 3, false, 0, true},
		{"a stranger with the SRTP key", "198.51.100.1:4000", 3, true, time.Second, true},
	} {
		now = now.Add(step.after)
		if got := l.admit(at(step.source), step.ssrc, step.proven, now); got != step.want || (l.target == at(step.source)) != step.want {
			t.Errorf("%s: admitted %v, and audio goes to %v", step.what, got, l.target)
		}
	}
}

func TestPortsComeFromTheRangeAndGoBack(t *testing.T) {
	t.Parallel()
	even, odd, err := new(portRange).listen(netip.MustParseAddr("127.0.0.3"))
	if err != nil {
		t.Skip(err)
	}
	blocker, _ := socket{even, t}, odd.Close()
	port := blocker.addr().Port()
	n := newNode(t, Config{Listen: "127.0.0.3:0", RTPPorts: fmt.Sprint(port, "-", port+1)})
	p := newPeer(t, n.Addr())
	p.ask(503, "INVITE", p.sdp(pcmuLines))
	_ = blocker.Close()
	for range 2 {
		p = newPeer(t, n.Addr())
		expectText(t, p.invite(p.sdp(pcmuLines)), fmt.Sprint("m=audio ", port))
		p.ask(200, "BYE", "")
		receive(t, n.nextCall().Leg.(ringingLeg).done)
	}
}

const testKey = "inline:MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"

var offers = map[string]string{
	"c=IN IP4 192.0.2.1\nm=audio 4 RTP/AVP 18 8 0 96\na=rtpmap:96 telephone-event/8000":                                 "RTP/AVP 8 96\r\n",
	"m=video 6 RTP/AVP 96\nm=audio 4/2 RTP/AVP 0\na=recvonly\nc=IN IP6 2001:db8::1\nm=image 8 udptl t38":                "m=video 0 RTP/AVP 96\r\nm=audio 2 RTP/AVP 0\r\na=rtpmap:0 PCMU/8000\r\na=ptime:20\r\na=sendonly\r\nm=image 0 udptl t38",
	"c=IN IP4 phone.example.com\nm=audio 4 RTP/AVP 97 98 99\na=ptime:60\na=rtpmap:97 opus/48000/2\n" + bothEvents:       "RTP/AVP 97 99\r\na=rtpmap:97 opus/48000/2\r\na=fmtp:97 useinbandfec=1\r\n",
	"c=IN IP4 192.0.2.1\nm=audio 4 RTP/AVP 0\nm=audio 6 RTP/SAVP 0\na=crypto:1 " + usualSuite + " " + testKey + "|2^31": "m=audio 0 RTP/AVP 0\r\nm=audio 2 RTP/SAVP 0",
	"c=IN IP4 192.0.2.1\nm=audio 4 RTP/SAVP 0\na=crypto:1 F8 " + testKey + "\na=crypto:7 " + usualSuite + " " + testKey: "a=crypto:7 " + usualSuite,
}

const bothEvents = "a=rtpmap:98 telephone-event/8000\na=rtpmap:99 telephone-event/48000"

func testNegotiation() *negotiation {
	return newNegotiation(netip.MustParseAddrPort("192.0.2.2:2"), false, codecsFor(audio.PCMU)...)
}

func TestAnswers(t *testing.T) {
	for offer, want := range offers {
		n := testNegotiation()
		answer, agreed, refused := n.answer(offer)
		if expectText(t, answer, want); refused != nil || strings.Contains(answer, testKey) {
			t.Errorf("got %v for:\n%s", refused, offer)
		}
		if again, _, _ := n.answer(offer); again != answer {
			t.Errorf("the same offer got another answer:\n%s", again)
		}
		if _, _, refused := n.answer("c=IN IP4 192.0.2.1\nm=audio 4 RTP/AVP 0"); (refused != nil) != (agreed.ours.suite != "") {
			t.Errorf("plain RTP after suite %q: %v", agreed.ours.suite, refused)
		}
	}
}

// FuzzMedia puts any offer that is accepted into force, and any datagram through it.
func FuzzMedia(f *testing.F) {
	for offer := range offers {
		f.Add(offer, []byte("\x80\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x01\xf8\x0a\x00\xa0"))
	}
	f.Fuzz(func(t *testing.T, offer string, datagram []byte) {
		_, _ = testNegotiation().accept(offer)
		n := testNegotiation()
		answer, agreed, refused := n.answer(offer)
		if refused != nil {
			return
		}
		if _, _, refused := testNegotiation().answer(answer); refused != nil {
			t.Fatalf("%v in our own answer:\n%s", refused, answer)
		}
		s := &stream{}
		s.apply(agreed, origin{signalling: netip.MustParseAddr("192.0.2.1")})
		var packet rtp.Packet
		if in, isEvent := s.admit(bytes.Clone(datagram), s.latch.target, &packet); isEvent {
			new(media.Digits).Push(&packet)
		} else if in != nil {
			in.receiver.Push(&packet)
		}
		s.takeReport(bytes.Clone(datagram), s.latch.target)
		s.account(time.Now())
		frame := make([]byte, s.format.FrameSize())
		for range 3 {
			s.read(frame)
			s.out.write(frame, func([]byte) {})
		}
	})
}

// FuzzMessage covers sipgo's parsers too, since a panic on their goroutines would
// end the process.
func FuzzMessage(f *testing.F) {
	head := []string{
		"INVITE sip:a@[::1]:5;transport=tcp?x=y SIP/2.0", "v: SIP/2.0/UDP [::1]:5;branch=z9hG4bK1;rport, SIP/2.0/TCP b", `f: "A" <tel:+1-2;x>;tag=1`,
		"t: sip:b@c", "i: 1", "CSeq: 1 INVITE", "m: <sip:a@b>;expires=1, *", "Record-Route: <sip:p;lr>", "Route: <sip:p;lr>", "Refer-To: <sip:a@b>",
		"Referred-By: <sip:a@b>", "x: 90;refresher=uas", `Authorization: Digest realm="callengine", nc=01, qop=auth`,
	}
	f.Add(withBody(head, "m=audio 4 RTP/AVP 0"))
	f.Add(withBody(append(head, "c: application/dtmf-relay"), "Signal=1"))
	f.Add(withBody(append(head, "Content-Type: multipart/mixed;boundary=b"), "--b\r\nContent-Type: application/sdp\r\n\r\nv=0\r\n--b--"))
	f.Add(withBody(append([]string{"SIP/2.0 200 OK"}, head[1:]...), ""))
	g, _ := newGate(Config{User: "a", Password: "b"})
	f.Fuzz(func(t *testing.T, text string) {
		_ = sip.NewParser().NewSIPStream().ParseSIPStream([]byte(text), func(sip.Message) {})
		message, err := sip.ParseMessage([]byte(text))
		if err != nil {
			return
		}
		_, _ = sip.ServerTxKeyMake(message)
		_, _ = sdpOf(message)
		sessionExpires(message)
		originOf(message)
		if digit, ok := digitIn(message); ok && !strings.Contains(media.Keys, string(digit)) {
			t.Errorf("%q is no key", digit)
		}
		if request, ok := message.(*sip.Request); ok {
			_ = sip.NewResponseFromRequest(request, 400, "Bad Request", nil).String()
			if refused, _ := g.check(request, time.Now()); refused == nil {
				t.Error("got in with no password")
			}
			if number := numberOf(request.Recipient); strings.ContainsAny(number, " \r\n<>{}") {
				t.Errorf("the number is %q", number)
			}
		}
	})
}
