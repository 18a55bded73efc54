package sip

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/tone"
)

func TestACallFromStartToEnd(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{PublicIP: "192.0.2.7"})
	p := newPeer(t, n.Addr())
	invite := strings.Replace(p.compose("INVITE", p.sdp(pcmuLines)), p.server.String(), "192.0.2.7", 1) // as through a forwarded port
	p.write(invite)
	p.write(invite)
	answer := p.expectStatus(200)
	expectText(t, answer, "c=IN IP4 192.0.2.7", "Contact: <sip:callengine@192.0.2.7:", "RTP/AVP 0 101")
	clear(p.seen)
	if again := p.expectStatus(200); again != answer {
		t.Errorf("with no ACK, the 200 was repeated as:\n%s", again)
	}
	leg := n.nextCall()
	if r := leg.request; r.Channel != "sip" || r.From != "+15550123" || r.To != "+15550100" || len(leg.Signals()) > 0 {
		t.Errorf("got %+v, with %d signals before the ACK", r, len(leg.Signals()))
	}
	p.write(p.compose("ACK", ""))
	expectSignals(t, leg, call.Connected)

	stranger := newPeer(t, n.Addr())
	stranger.callID, stranger.to = p.callID, "<sip:x@example.com>;tag=guess"
	stranger.ask(481, "BYE", "")

	bye := p.compose("BYE", "")
	p.write(bye)
	p.expectStatus(200)
	expectSignals(t, leg, call.HungUp)
	clear(p.seen)
	p.write(bye)
	p.expectStatus(200)
	n.expectNoCall()
}

func TestRefusalsComeBeforeACall(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	p.ask(200, "OPTIONS", "")
	expectText(t, p.ask(488, "INVITE", p.sdp("RTP/AVP 18 4")), "no common codec")
	p.ask(488, "INVITE", p.sdp("RTP/SAVP 0"))
	p.ask(488, "INVITE", p.sdp("UDP/TLS/RTP/SAVPF 0"))
	p.ask(400, "INVITE", "v=0\r\nm=audio 99999 RTP/AVP 0\r\n")
	p.ask(400, "INVITE", "hello")
	p.ask(415, "INVITE", "hello", "Content-Type: text/plain")
	p.ask(420, "INVITE", p.sdp(pcmuLines), "Require: precondition")
	expectText(t, p.ask(422, "INVITE", p.sdp(pcmuLines), "k: timer", "x: 30"), "Min-SE: 90")
	p.ask(405, "REGISTER", "")
	p.ask(481, "CANCEL", "")
	n.refuseWith(call.ErrFull)
	expectText(t, p.ask(503, "INVITE", p.sdp(pcmuLines)), "Retry-After: 5", "all lines are in use")
	n.refuseWith(call.ErrDraining)
	p.ask(503, "INVITE", p.sdp(pcmuLines))
	p.ask(503, "OPTIONS", "")
	n.expectNoCall()
}

func TestWhoMayCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config Config
		status int
	}{
		"inside the list":          {Config{Allow: []string{"192.0.2.0/24", " 127.0.0.1"}}, 200},
		"outside it":               {Config{Allow: []string{"192.0.2.0/24"}}, 403},
		"inside, with a password":  {Config{Allow: []string{"127.0.0.0/8"}, User: "a", Password: "b"}, 200},
		"outside, with a password": {Config{Allow: []string{"192.0.2.0/24"}, User: "a", Password: "b"}, 401},
		"a port for dialling out":  {Config{Trunk: "sip:127.0.0.1:9"}, 403},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, c.config)
			p := newPeer(t, n.Addr())
			if p.ask(c.status, "INVITE", p.sdp(pcmuLines)); c.status != 200 {
				n.expectNoCall()
			}
		})
	}
}

func TestAPasswordCannotBeReplayed(t *testing.T) {
	t.Parallel()
	g, _ := newGate(Config{User: "alice", Password: "secret"})
	now := time.Now()
	try := func(source, authorization string, after time.Duration) (status int, nonce string) {
		request := sip.NewRequest(sip.INVITE, sip.Uri{Host: "example.com"})
		request.SetSource(source + ":5060")
		request.AppendHeader(sip.NewHeader("Authorization", authorization))
		refused, headers := g.check(request, now.Add(after))
		if refused == nil {
			return 200, ""
		} else if refused.code == 401 {
			nonce = regexp.MustCompile(`nonce="(.*?)"`).FindStringSubmatch(headers[0].Value())[1]
		}
		return refused.code, nonce
	}
	_, nonce := try("192.0.2.1", "", 0)
	sign := func(password, nonce string) string {
		return fmt.Sprintf(`Digest username="alice", realm="callengine", nonce="%s", uri="sip:example.com", response="%s"`,
			nonce, digestOf("alice:callengine:"+password, nonce, "INVITE:sip:example.com"))
	}
	for _, step := range []struct {
		what, source, authorization string
		after                       time.Duration
		want                        int
	}{
		{"a wrong password", "192.0.2.1", sign("guess", nonce), 0, 403},
		{"a made-up nonce", "192.0.2.1", sign("secret", "9"+nonce), 0, 401},
		{"another address", "192.0.2.2", sign("secret", nonce), 0, 401},
		{"too late", "192.0.2.1", sign("secret", nonce), 2 * nonceLife, 401},
		{"the right one", "192.0.2.1", sign("secret", nonce), 0, 200},
		{"the same again", "192.0.2.1", sign("secret", nonce), time.Second, 401},
	} {
		if got, _ := try(step.source, step.authorization, step.after); got != step.want {
			t.Errorf("%s: got %d, want %d", step.what, got, step.want)
		}
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	t.Parallel()
	taken := newSocket(t, "127.0.0.1").addr().String()
	for want, config := range map[string]Config{
		"set --sip-allow":       {Listen: "192.0.2.1:5060"},
		"at your cost":          {TLSListen: "192.0.2.1:5061", TLSCert: "a", TLSKey: "b"},
		"not HOST:PORT":         {Listen: "5060"},
		"go together":           {Listen: "127.0.0.1:0", User: "alice"},
		"needs --sip-tls-cert":  {TLSListen: "127.0.0.1:0"},
		"missing.pem":           {TLSListen: "127.0.0.1:0", TLSCert: "missing.pem", TLSKey: "missing.pem"},
		`--sip-allow "1.2.3/8"`: {Listen: "127.0.0.1:0", Allow: []string{"1.2.3/8"}},
		"--sip-rtp-ports":       {Listen: "127.0.0.1:0", RTPPorts: "101-101"},
		"--public-ip":           {Listen: "127.0.0.1:0", PublicIP: "example.com"},
		"--sip-trunk: not":      {Trunk: "http://alice:hunter2@example.com"},
		"--sip-outbound-proxy":  {OutboundProxy: "http://alice:hunter2@example.com"},
		"--sip-trace":           {Listen: "127.0.0.1:0", Trace: t.TempDir()},
		"already in use":        {Listen: taken},
	} {
		if _, err := Listen(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATrunkOutOfReachIsAWarning(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{Listen: "127.0.0.1:0", Trunk: "sip:alice:hunter2@trunk.invalid"})
	if log := n.logged(); !strings.Contains(log, "cannot reach a trunk") || strings.Contains(log, "hunter2") {
		t.Errorf("the log is %s", log)
	}
	p := newPeer(t, n.Addr())
	p.ask(200, "INVITE", p.sdp(pcmuLines))
}

func TestLateOffer(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	expectText(t, p.ask(200, "INVITE", ""), "RTP/AVP 0 8 111 9 101 102")
	leg := n.nextCall()
	format := leg.Format() // which the call reads while it rings
	p.write(p.compose("ACK", p.sdp("RTP/AVP 8")))
	if expectSignals(t, leg, call.Connected); leg.Format() != format {
		t.Errorf("the format is %v", leg.Format())
	}
	p.speak(p.rtp, 8, 1, speech(audio.PCMA, 4))
	expectTone(t, leg, 4)
	leg.Write(speech(format, 5)[:format.FrameSize()])
	if packet := p.rtp.nextPacket(); packet.PayloadType != 8 || tone.Identify(audio.PCMA, packet.Payload) != 5 {
		t.Errorf("it sent %v", packet)
	}

	p = newPeer(t, n.Addr())
	p.invite("") // and no answer in the ACK
	p.expectRequest(sip.BYE)
	expectSignals(t, n.nextCall(), call.Lost)
}

func TestGoodbyeWaitsForTheAckAndFollowsTheRoute(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	p.ask(200, "INVITE", p.sdp(pcmuLines), "Record-Route: <sip:edge.example.com;lr>, <sip:core.example.com;lr>")
	n.nextCall().Close()
	if data, _ := p.next("the 200 again"); !strings.HasPrefix(string(data), "SIP/2.0 200") {
		t.Fatalf("before the ACK came:\n%s", data)
	}
	p.write(p.compose("ACK", ""))
	expectText(t, p.expectRequest(sip.BYE).String(), "BYE sip:phone@", "Route: <sip:edge.example.com;lr>\r\nRoute: <sip:core.example.com;lr>", ";tag=phone")
}

func TestDigitsInINFO(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{})
	for _, body := range []string{"Signal=1\r\nDuration=160\r\n", "signal = 1", "Duration=90\nSignal= 11\n", "Signal=flash", "Signal=16", "Signal=a"} {
		p.ask(200, "INFO", body, "Content-Type: application/dtmf-relay")
	}
	p.ask(200, "INFO", "*", "Content-Type: application/dtmf")
	p.ask(200, "INFO", "5", "Content-Type: text/plain")
	got := ""
	for len(leg.Signals()) > 0 {
		got += string((<-leg.Signals()).Digit)
	}
	if got != "11#A*" {
		t.Errorf("got %q", got)
	}
}

func TestAQuietPhoneIsAskedAndADeadOneIsLost(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{LostAfter: 1500 * time.Millisecond})
	p.reply(p.expectRequest(sip.OPTIONS), 501, "") // any response shows life
	p.expectRequest(sip.OPTIONS)
	expectSignals(t, leg, call.Lost)
	p.expectRequest(sip.BYE)
}

func TestACallWithNoAckIsLost(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{LostAfter: 100 * time.Millisecond})
	p := newPeer(t, n.Addr())
	p.ask(200, "INVITE", p.sdp(pcmuLines))
	expectSignals(t, n.nextCall(), call.Lost)
}

func TestSessionTimers(t *testing.T) {
	t.Parallel()
	short := Config{minSession: time.Second, LostAfter: 6 * time.Second}
	t.Run("they fail to refresh", func(t *testing.T) {
		t.Parallel()
		p, leg := connect(t, short)
		expectText(t, p.ask(200, "UPDATE", "", "Supported: timer", "Session-Expires: 1"), "Session-Expires: 1;refresher=uac", "Require: timer")
		if first := p.read("BYE", func(sip.Message) bool { return true }); first.CSeq().MethodName != sip.BYE {
			t.Errorf("got:\n%s", first)
		}
		expectSignals(t, leg, call.Lost)
	})
	t.Run("we refresh by UPDATE", func(t *testing.T) {
		t.Parallel()
		p, leg := connect(t, short, "Supported: timer", "Allow: INVITE, UPDATE", "Session-Expires: 1;refresher=uas")
		update := p.expectRequest(sip.UPDATE)
		expectText(t, update.String(), "Session-Expires: 1;refresher=uac")
		p.reply(update, 200, "", "Session-Expires: 1;refresher=uac")
		p.reply(p.expectRequest(sip.UPDATE), 481, "")
		expectSignals(t, leg, call.Lost)
	})
	t.Run("we refresh by INVITE", func(t *testing.T) {
		t.Parallel()
		p, leg := connect(t, short, "Session-Expires: 1")
		p.reply(p.expectRequest(sip.INVITE), 491, "")
		p.expectRequest(sip.ACK)
		invite := p.expectRequest(sip.INVITE)
		expectText(t, string(invite.Body()), " 1 IN IP4") // the version: nothing has changed
		p.reply(invite, 200, p.sdp(pcmuLines))
		p.expectRequest(sip.ACK)
		p.ask(200, "BYE", "")
		expectSignals(t, leg, call.HungUp)
	})
}

func TestRefer(t *testing.T) {
	t.Parallel()
	p, started := connect(t, Config{})
	leg := started.Leg.(call.ReferringLeg)
	notify := func(status string) {
		p.ask(200, "NOTIFY", "SIP/2.0 "+status, "Event: refer;id=1", "Content-Type: message/sipfrag")
	}
	leg.Refer("sip:a@example.com>\r\nX: y")
	expectSignals(t, leg, call.Unreachable)

	leg.Refer("sip:alice@example.com")
	p.reply(p.expectRequest(sip.REFER), 603, "")
	expectSignals(t, leg, call.ReferRefused)

	leg.Refer("tel:+1 (555) 010-0199")
	refer := p.expectRequest(sip.REFER)
	expectText(t, refer.String(), "Refer-To: <tel:+15550100199>")
	p.reply(refer, 202, "")
	notify("100 Trying")
	notify("486 Busy Here")
	expectSignals(t, leg, call.Busy)

	for status, want := range map[string]call.SignalKind{"416 Unsupported URI Scheme": call.ReferRefused, "500 Call Error": call.ReferRefused, "404 Not Found": call.Unreachable} {
		leg.Refer("tel:+15550199")
		p.reply(p.expectRequest(sip.REFER), 202, "")
		notify(status)
		expectSignals(t, leg, want)
	}

	leg.Refer("sip:alice@example.com")
	p.reply(p.expectRequest(sip.REFER), 202, "")
	notify("200 OK")
	expectSignals(t, leg, call.Referred)
	p.expectRequest(sip.BYE)

	p, started = connect(t, Config{})
	started.Leg.(call.ReferringLeg).Refer("sip:alice@example.com")
	p.reply(p.expectRequest(sip.REFER), 202, "")
	p.ask(200, "BYE", "")
	expectSignals(t, started, call.Referred)
}

func TestBrokenMessagesHarmNoCall(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{})
	other := newPeer(t, p.server)
	for _, method := range []string{"INVITE", "ACK", "BYE", "CANCEL"} {
		lines := strings.SplitAfter(other.compose(method, other.sdp(pcmuLines)), "\r\n")
		for i, line := range lines {
			before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
			name, _, _ := strings.Cut(line, ":")
			for j, broken := range []string{before, before + after, before + name + ":\r\n" + after, before + line[:len(line)/2] + "\r\n" + after} {
				other.write(strings.Replace(broken, "z9hG4bK", fmt.Sprint("z9hG4bK", i, "-", j), 1))
			}
			p.ask(200, "OPTIONS", "")
		}
	}
	connection, err := net.Dial("tcp", p.server.String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = connection.Close() }()
	_, _ = connection.Write([]byte("INVITE sip:a SIP/2.0\r\nContent-Length: 99999999\r\n\r\n"))
	_ = connection.SetDeadline(time.Now().Add(patience))
	if _, err := connection.Read(make([]byte, 1)); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("a message past the limit left its connection open: %v", err)
	}
	p.ask(400, "INVITE", "m=")
	p.speak(p.rtp, 0, 1, speech(audio.PCMU, 4))
	expectTone(t, leg, 4)
}

func TestOldAddressesAreForgotten(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	old, p := newPeer(t, n.Addr()), newPeer(t, n.Addr())
	old.invite(old.sdp(pcmuLines))
	for i := range shiftLength {
		if p.write("\r\n\r\n"); i%100 == 0 {
			p.ask(200, "OPTIONS", "")
		}
	}
	eventually(t, "the address to go", func() bool { return n.sockets.transports.Pool(overUDP).Get(old.addr().String()) == nil })
	n.nextCall().Close()
	old.expectRequest(sip.BYE)
	old.to = "<sip:x@example.com>"
	old.ask(200, "OPTIONS", "")
}

func TestCancelBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p := newPeer(t, n.Addr())
	n.mu.Lock() // holds up Admit
	invite := p.compose("INVITE", p.sdp(pcmuLines))
	p.write(invite)
	p.read("100 Trying", func(sip.Message) bool { return true })
	p.write(strings.ReplaceAll(invite, "INVITE", "CANCEL"))
	p.expectStatus(200)
	p.expectStatus(487)
	n.mu.Unlock()
	clear(p.seen)
	p.expectStatus(487) // again, for want of an ACK
	n.expectNoCall()
}
