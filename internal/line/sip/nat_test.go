package sip

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
)

func TestAPhoneBehindNATAndAProxyIsHeard(t *testing.T) {
	t.Parallel()
	const via = "Via: SIP/2.0/UDP 10.0.0.9:5060;branch=z9hG4bKphone"
	for name, c := range map[string]struct {
		header string
		known  bool // its address
	}{
		"received":     {via + ";received=127.0.0.2;rport=9", true},
		"alias":        {"Record-Route: <sip:proxy.test;lr>", true},
		"nothing said": {via, false},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, Config{})
			p, phone, stranger := newPeer(t, n.Addr()), newSocket(t, "127.0.0.2"), newSocket(t, "127.0.0.3")
			contact := "phone@10.0.0.9"
			if name == "alias" {
				contact += ";alias=127.0.0.2~9~1"
			}
			offer := p.sdp("RTP/AVP 0\nc=IN IP4 10.0.0.9")
			p.write(strings.Replace(p.compose("INVITE", offer, c.header), "phone@"+p.addr().String(), contact, 1))
			p.expectStatus(200)
			p.write(p.compose("ACK", ""))
			leg := n.nextCall()
			if c.known {
				p.speak(stranger, 0, 1, speech(audio.PCMU, 9))
			}
			p.speak(phone, 0, 2, speech(audio.PCMU, 4))
			expectTone(t, leg, 4)
			p.speak(stranger, 0, 2, speech(audio.PCMU, 9))
			p.speak(phone, 0, 3, speech(audio.PCMU, 5))
			expectTone(t, leg, 5)
			leg.Write(nil)
			phone.nextPacket()
		})
	}
}

func TestAProxyOpensNoDoorToAPhoneThatCanBeReached(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{}, "Via: SIP/2.0/UDP 127.0.0.1;branch=z9hG4bKphone")
	p.speak(newSocket(t, "127.0.0.2"), 0, 1, speech(audio.PCMU, 9))
	p.speak(p.rtp, 0, 2, speech(audio.PCMU, 4))
	expectTone(t, leg, 4)
}

func TestRequestsFollowTheRouteSetAndTheContact(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"Contact: <sip:phone@127.0.0.1:%d>", "Contact: <sip:phone@phone.test:%d>", "Record-Route: <sip:127.0.0.1:%d;lr>"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			listening := newPeer(t, netip.AddrPort{})
			config := Config{LostAfter: 1500 * time.Millisecond, dnsServer: serveDNS(t, "phone.test. A 127.0.0.1")}
			_, leg := connect(t, config, fmt.Sprintf(form, listening.addr().Port()))
			listening.reply(listening.expectRequest(sip.OPTIONS), 200, "")
			leg.Close()
			listening.expectRequest(sip.BYE)
		})
	}
}

func TestAContactBehindNATIsNotFollowed(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{})
	p, inside := newPeer(t, n.Addr()), newSocket(t, "127.0.0.2")
	p.write(strings.ReplaceAll(p.compose("INVITE", p.sdp(pcmuLines)), p.addr().String(), inside.addr().String()))
	p.expectStatus(200)
	p.write(p.compose("ACK", ""))
	n.nextCall().Close()
	p.expectRequest(sip.BYE)
}

func TestAContactOverTCPIsDialled(t *testing.T) {
	t.Parallel()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	_, leg := connect(t, Config{}, "Contact: <sip:phone@"+listener.Addr().String()+";transport=tcp>")
	leg.Close()
	_ = listener.SetDeadline(time.Now().Add(patience))
	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = connection.Close() }()
	buffer := make([]byte, 2000)
	size, _ := connection.Read(buffer)
	expectText(t, string(buffer[:size]), "BYE sip:phone@", "SIP/2.0/TCP")
}

func TestThePublicAddressIsForThoseWhoNeedIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, Config{PublicIP: "192.0.2.7"})
	for name, c := range map[string]struct{ via, audio, contact, media string }{
		"on the same network":   {"127.0.0.1", "127.0.0.1", "127.0.0.1", "127.0.0.1"},
		"through a near proxy":  {"127.0.0.1", "198.51.100.1", "127.0.0.1", "192.0.2.7"},
		"through a NAT gateway": {"198.51.100.1", "127.0.0.1", "192.0.2.7", "192.0.2.7"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPeer(t, n.Addr())
			p.write(strings.Replace(p.compose("INVITE", p.sdp("RTP/AVP 0\nc=IN IP4 "+c.audio)), "UDP 127.0.0.1", "UDP "+c.via, 1))
			expectText(t, p.expectStatus(200), "Contact: <sip:callengine@"+c.contact+":", "c=IN IP4 "+c.media+"\r\n")
		})
	}
	p := newPeer(t, netip.AddrPort{})
	leg := n.Dial("sip:bob@"+p.addr().String(), "", audio.PCMU)
	invite := p.expectRequest(sip.INVITE)
	expectText(t, invite.String(), "Contact: <sip:callengine@127.0.0.1:", "c=IN IP4 127.0.0.1")
	p.reply(invite, 486, "")
	expectSignals(t, leg, call.Busy)

	own, _ := net.InterfaceAddrs()
	for _, address := range own {
		if ip := netip.MustParsePrefix(address.String()).Addr(); isPrivate(ip) && n.sockets.isFar(ip) {
			t.Errorf("%v is taken to be far", address)
		}
	}
	if !n.sockets.isFar(netip.MustParseAddr("fdab:cdef:123::1")) {
		t.Error("a private network that this machine is not on is taken to be near")
	}
}
