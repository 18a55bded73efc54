package sip

import (
	"crypto/md5"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

// digestOf is RFC 2617's response with no qop.
func digestOf(who, nonce, what string) string {
	return fmt.Sprintf("%x", md5.Sum(fmt.Appendf(nil, "%x:%s:%x", md5.Sum([]byte(who)), nonce, md5.Sum([]byte(what)))))
}

func ring(t *testing.T, format audio.Format) (*peer, call.Leg, *sip.Request) {
	p := newPeer(t, netip.AddrPort{})
	leg := newNode(t, Config{}).Dial("sip:bob@"+p.addr().String(), "+15550123\r\nX: <y>", format)
	return p, leg, p.expectRequest(sip.INVITE)
}

func TestAnAnsweredCall(t *testing.T) {
	t.Parallel()
	p, leg, invite := ring(t, audio.PCMA)
	expectText(t, invite.String(), "RTP/AVP 8 0 111", "From: <sip:+15550123%0D%0AX%3A%20%3Cy%3E@127.0.0.1>")
	p.reply(invite, 200, p.sdp("RTP/AVP 0 8"), "Record-Route: <sip:far.example.com;lr>", "Record-Route: <sip:near.example.com;lr>")
	expectText(t, p.expectRequest(sip.ACK).String(), "ACK sip:phone@", "CSeq: 1 ACK", "Route: <sip:near.example.com;lr>\r\nRoute: <sip:far")
	if expectSignals(t, leg, call.Connected); leg.Format() != audio.PCMA {
		t.Errorf("the format is %v", leg.Format())
	}
	p.reply(invite, 200, p.sdp("RTP/AVP 0 8"))
	p.expectRequest(sip.ACK)

	fork := invite.Clone()
	fork.To().Params.Add("tag", "second")
	p.reply(fork, 200, p.sdp(pcmuLines))
	expectText(t, p.expectRequest(sip.BYE).String(), "tag=second")

	p.speak(p.rtp, 0, 1, speech(audio.PCMU, 4)) // the answer allows both
	expectTone(t, leg, 4)
	leg.Close()
	expectText(t, p.expectRequest(sip.BYE).String(), "tag=phone", "CSeq: 2 BYE")
}

func TestCallsThatAreNotAnswered(t *testing.T) {
	t.Parallel()
	for code, want := range map[int]call.SignalKind{486: call.Busy, 600: call.Busy, 603: call.Declined, 480: call.Unanswered, 404: call.Unreachable, 302: call.Unreachable} {
		p, leg, invite := ring(t, audio.PCMU)
		p.reply(invite, code, "")
		p.expectRequest(sip.ACK)
		expectSignals(t, leg, want)
	}
	p, leg, invite := ring(t, audio.PCMU)
	p.reply(invite, 200, p.sdp("RTP/AVP 18"))
	expectSignals(t, leg, call.Unreachable)
	p.expectRequest(sip.BYE)

	n := newNode(t, Config{})
	for _, to := range []string{"tel:+15550100", "mailto:bob@example.com", "sip:bob@127.0.0.1;transport=ws", ""} {
		expectSignals(t, n.Dial(to, "", audio.PCMU), call.Unreachable)
	}
	expectText(t, n.logged(), "needs --sip-trunk")
}

func TestClosingStopsTheRinging(t *testing.T) {
	t.Parallel()
	for _, crossed := range []bool{false, true} {
		p, leg, invite := ring(t, audio.PCMU)
		leg.Close()
		p.reply(invite, 180, "")
		cancel := p.expectRequest(sip.CANCEL)
		expectText(t, cancel.String(), invite.Via().String(), "CSeq: 1 CANCEL")
		p.reply(cancel, 200, "")
		if crossed {
			p.reply(invite, 200, p.sdp(pcmuLines))
			p.expectRequest(sip.ACK)
			p.expectRequest(sip.BYE)
		} else {
			p.reply(invite, 487, "")
			p.expectRequest(sip.ACK)
		}
	}
}

func TestCredentialsGoOnlyToTheTrunk(t *testing.T) {
	t.Parallel()
	const challenge = `Proxy-Authenticate: Digest realm="carrier", nonce="n1"`
	trunk := newPeer(t, netip.AddrPort{})
	n := newNode(t, Config{Trunk: "sip:acct:hunter%402@" + trunk.addr().String(), CallerID: "+15550111"})

	leg := n.Dial("tel:+1-555-0199", "+15550123", audio.PCMU)
	trunk.reply(trunk.expectRequest(sip.INVITE), 407, "", challenge)
	invite, uri := trunk.expectRequest(sip.INVITE), "sip:+15550199@"+trunk.addr().String()
	expectText(t, invite.String(), "INVITE "+uri, "From: <sip:+15550111@", "CSeq: 2 INVITE", digestOf("acct:carrier:hunter@2", "n1", "INVITE:"+uri))
	trunk.reply(invite, 407, "", challenge)
	expectSignals(t, leg, call.Unreachable)

	// The trunk steps out of this call's way, and the phone itself asks.
	phone := newPeer(t, netip.AddrPort{})
	phone.socket = newSocket(t, "127.0.0.2")
	leg = n.Dial("sip:bob@example.com", "", audio.PCMU)
	invite = trunk.expectRequest(sip.INVITE)
	expectText(t, invite.String(), "INVITE sip:bob@example.com", "Route: <sip:"+trunk.addr().String()+";lr>")
	trunk.reply(invite, 200, trunk.sdp(pcmuLines), "Contact: <sip:bob@"+phone.addr().String()+">")
	expectSignals(t, leg, call.Connected)
	leg.(call.ReferringLeg).Refer("sip:carol@example.com")
	phone.reply(phone.expectRequest(sip.REFER), 407, "", challenge)
	expectSignals(t, leg, call.ReferRefused)
	leg.Close()
	expectText(t, phone.expectRequest(sip.BYE).String(), "CSeq: 3 BYE") // so no second REFER
	if strings.Contains(n.logged(), "hunter") {
		t.Error("the password was logged")
	}
}

func TestRegistration(t *testing.T) {
	t.Parallel()
	trunk := newPeer(t, netip.AddrPort{})
	uri := "sip:" + trunk.addr().String()
	n := newNode(t, Config{Listen: "127.0.0.1:0", Trunk: uri, TrunkUser: "acct", TrunkPassword: "secret\n", Register: true})
	trunk.reply(trunk.expectRequest(sip.REGISTER), 423, "", "Min-Expires: 600")
	trunk.reply(trunk.expectRequest(sip.REGISTER), 401, "", `WWW-Authenticate: Digest realm="carrier", nonce="n1"`)
	register := trunk.expectRequest(sip.REGISTER)
	contact := "Contact: <sip:acct@" + n.Addr().String() + ">"
	expectText(t, register.String(), contact, "Expires: 600", digestOf("acct:carrier:secret", "n1", "REGISTER:"+uri))
	trunk.reply(register, 200, "", contact+";expires=1")

	renewal := trunk.expectRequest(sip.REGISTER)
	expectText(t, renewal.String(), register.CallID().String(), "CSeq: 4 REGISTER")
	trunk.reply(renewal, 200, "")

	trunk.write(strings.Replace(trunk.compose("INVITE", trunk.sdp(pcmuLines)), "+15550100", "acct", 1))
	trunk.expectStatus(200)
	if to := n.nextCall().request.To; to != "+15550100" {
		t.Errorf("the number dialled is %q", to)
	}
	n.shut()
	expectText(t, trunk.expectRequest(sip.REGISTER).String(), "Expires: 0")
}

func TestReliableRingingIsAcknowledged(t *testing.T) {
	t.Parallel()
	p, leg, invite := ring(t, audio.PCMU)
	expectText(t, invite.String(), "Supported: timer, 100rel")
	for i, rseq := range []string{"7", "8"} {
		for range 2 {
			p.reply(invite, 183, p.sdp(pcmuLines), "Require: 100rel", "RSeq: "+rseq, "Record-Route: <sip:"+p.addr().String()+";lr>")
		}
		prack := p.expectRequest(sip.PRACK)
		expectText(t, prack.String(), "PRACK sip:phone@", "Route: <", "tag=phone", "RAck: "+rseq+" 1 INVITE", fmt.Sprint("CSeq: ", i+2, " PRACK"))
		p.reply(prack, 200, "")
	}
	// The carrier moves the audio before anyone has answered.
	p.callID, p.to, p.rtp = invite.CallID().Value(), invite.From().Value(), newSocket(t, "127.0.0.1")
	expectText(t, p.ask(200, "UPDATE", p.sdp("RTP/AVP 8")), "RTP/AVP 8")
	p.reply(invite, 200, "")
	expectText(t, p.expectRequest(sip.ACK).String(), "CSeq: 1 ACK")
	expectSignals(t, leg, call.Connected)
	leg.Write(nil)
	if packet := p.rtp.nextPacket(); packet.PayloadType != 8 {
		t.Errorf("it sent %v", packet)
	}
	leg.Close()
	expectText(t, p.expectRequest(sip.BYE).String(), "CSeq: 4 BYE")
}

func TestAnAnswerThatCameEarlyStands(t *testing.T) {
	t.Parallel()
	p, leg, invite := ring(t, audio.PCMU)
	p.reply(invite, 183, p.sdp("RTP/AVP 9"), "Require: 100rel", "RSeq: 1")
	p.expectRequest(sip.PRACK)
	p.reply(invite, 200, "")
	if expectSignals(t, leg, call.Connected); leg.Format() != audio.PCM16 {
		t.Errorf("the format is %v", leg.Format())
	}
}

func TestATimeoutIsNoAnswerOnlyIfAPhoneRang(t *testing.T) {
	t.Parallel()
	p, leg, invite := ring(t, audio.PCMU)
	p.reply(invite, 408, "")
	expectSignals(t, leg, call.Unreachable)

	p, leg, invite = ring(t, audio.PCMU)
	p.reply(invite, 180, "", "Require: 100rel", "RSeq: 1")
	p.expectRequest(sip.PRACK)
	p.reply(invite, 408, "")
	expectSignals(t, leg, call.Unanswered)
}
