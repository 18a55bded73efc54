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

// brief is the patience of tests that wait for it to run out.
const brief = 400 * time.Millisecond

func TestServersAreFoundInOrder(t *testing.T) {
	t.Parallel()
	l := newLocator(serveDNS(t,
		`full.test. NAPTR 20 10 "s" "SIP+D2U" "" _sip._udp.full.test.`, `full.test. NAPTR 10 20 "S" "SIP+D2T" "" tcp.elsewhere.test.`,
		`full.test. NAPTR 10 10 "s" "SIPS+D2T" "" _sips._tcp.full.test.`, `full.test. NAPTR 5 10 "s" "SIP+D2S" "" _sip._sctp.full.test.`,
		"_sip._udp.full.test. SRV 20 0 3 a.test.", "_sip._udp.full.test. SRV 10 0 2 b.test.", "_sip._udp.full.test. SRV 5 0 1 gone.test.",
		"tcp.elsewhere.test. SRV 0 0 4 a.test.", "_sips._tcp.full.test. SRV 0 0 5 a.test.", "full.test. A 127.0.0.9",
		"_sip._tcp.srv.test. SRV 0 0 6 a.test.", "srv.test. A 127.0.0.8", "_sip._udp.none.test. SRV 0 0 0 .", "none.test. A 127.0.0.7",
		"a.test. A 127.0.0.1", "b.test. AAAA ::1", "b.test. A 127.0.0.2",
	))
	for address, want := range map[string]string{
		"sip:full.test":               "TLS 127.0.0.1:5, TCP 127.0.0.1:4, UDP 127.0.0.2:2, UDP [::1]:2, UDP 127.0.0.1:3",
		"sips:full.test":              "TLS 127.0.0.1:5",
		"sip:full.test;transport=udp": "UDP 127.0.0.2:2, UDP [::1]:2, UDP 127.0.0.1:3",
		"sip:full.test:7":             "UDP 127.0.0.9:7",
		"sip:srv.test":                "TCP 127.0.0.1:6",
		"sips:srv.test":               "TLS 127.0.0.8:5061",
		"sip:b.test":                  "UDP 127.0.0.2:5060, UDP [::1]:5060",
		"sip:[::1];transport=tcp":     "TCP [::1]:5060",
		"sip:none.test":               "",
		"sip:gone.test":               "",
	} {
		uri, _ := parseURI(address)
		hops, err := l.locate(t.Context(), uri)
		var got []string
		for _, h := range hops {
			if got = append(got, h.transport+" "+h.addr.String()); h.name != hostOf(uri) {
				t.Errorf("%s: a certificate would be checked for %s", address, h.name)
			}
		}
		if strings.Join(got, ", ") != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %v; error: %v", address, got, err)
		}
	}
}

func TestATrunksNextAddressIsTried(t *testing.T) {
	t.Parallel()
	slow, full, good := newPeer(t, netip.AddrPort{}), newPeer(t, netip.AddrPort{}), newPeer(t, netip.AddrPort{})
	zone := []string{"host.test. A 127.0.0.1"}
	for i, p := range []*peer{slow, full, good} {
		zone = append(zone, fmt.Sprintf("_sip._udp.trunk.test. SRV %d 0 %d host.test.", i, p.addr().Port()))
	}
	n := newNode(t, Config{Listen: "127.0.0.1:0", Trunk: "sip:trunk.test", dnsServer: serveDNS(t, zone...), patience: time.Second})
	leg := n.Dial("tel:+15550199", "", audio.PCMU)
	abandoned := slow.expectRequest(sip.INVITE)
	full.reply(full.expectRequest(sip.INVITE), 503, "")
	invite := good.expectRequest(sip.INVITE)
	expectText(t, invite.String(), "INVITE sip:+15550199@trunk.test", abandoned.CallID().String())
	good.reply(invite, 200, good.sdp(pcmuLines))
	expectSignals(t, leg, call.Connected)

	slow.reply(abandoned, 180, "")
	slow.reply(slow.expectRequest(sip.CANCEL), 200, "")
	slow.reply(abandoned, 200, slow.sdp(pcmuLines))
	slow.expectRequest(sip.BYE)

	// The dead address now comes last, and a busy phone is not rung by another way.
	leg = n.Dial("tel:+15550198", "", audio.PCMU)
	full.reply(full.expectRequest(sip.INVITE), 486, "")
	if expectSignals(t, leg, call.Busy); strings.Count(n.logged(), "trying the next") != 2 {
		t.Error("more than two addresses were passed over")
	}
}

func TestADeadTrunkIsUnreachable(t *testing.T) {
	t.Parallel()
	// This one takes a connection and never shakes hands.
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = mute.Close() }()
	dead := newPeer(t, netip.AddrPort{})
	n := newNode(t, Config{Trunk: "sips:" + mute.Addr().String(), MoreTrunks: []string{"sip:gone.test", "sip:" + dead.addr().String()}, Listen: "127.0.0.1:0", dnsServer: serveDNS(t), patience: brief})
	dialled := n.Dial("tel:+15550199", "", audio.PCMU)
	dead.expectRequest(sip.INVITE)
	if expectSignals(t, dialled, call.Unreachable); dialled.(*leg).Reached() {
		t.Error("it is said to have been reached")
	}
	expectText(t, n.logged(), "does not respond")
}

func TestANameIsLookedUpOnlyInItsTurnAndNotForLong(t *testing.T) {
	t.Parallel()
	good, deafDNS := newPeer(t, netip.AddrPort{}), newPeer(t, netip.AddrPort{})
	n := newNode(t, Config{
		Listen: "127.0.0.1:0", Trunk: "sip:first.test:5060", MoreTrunks: []string{"sip:" + good.addr().String(), "sip:spare.test"},
		dnsServer: deafDNS.addr().String(), patience: brief,
	})
	leg := n.Dial("tel:1", "", audio.PCMU)
	good.reply(good.expectRequest(sip.INVITE), 486, "")
	if expectSignals(t, leg, call.Busy); !strings.Contains(n.logged(), "first.test") || strings.Contains(n.logged(), "spare.test") {
		t.Errorf("the log has:\n%s", n.logged())
	}
}

func TestEachTrunkHasItsOwnAccount(t *testing.T) {
	t.Parallel()
	const challenge = `WWW-Authenticate: Digest realm="r", nonce="n"`
	one, two := newPeer(t, netip.AddrPort{}), newPeer(t, netip.AddrPort{})
	n := newNode(t, Config{
		Listen: "127.0.0.1:0", Trunk: "sip:" + one.addr().String(), MoreTrunks: []string{"sip:other:theirs@" + two.addr().String()},
		TrunkUser: "acct", AuthUser: "login", TrunkPassword: "ours", Register: true,
	})
	expectText(t, one.expectRequest(sip.REGISTER).String(), "To: <sip:acct@")
	expectText(t, two.expectRequest(sip.REGISTER).String(), "To: <sip:other@")
	leg := n.Dial("tel:1", "", audio.PCMU)
	for _, trunk := range []struct {
		*peer
		from, login string
	}{{one, "acct", "login:r:ours"}, {two, "other", "other:r:theirs"}} {
		trunk.reply(trunk.expectRequest(sip.INVITE), 401, "", challenge)
		invite := trunk.expectRequest(sip.INVITE)
		expectText(t, invite.String(), "From: <sip:"+trunk.from+"@", digestOf(trunk.login, "n", "INVITE:sip:1@"+trunk.addr().String()))
		trunk.reply(invite, 503, "")
	}
	expectSignals(t, leg, call.Unreachable)
}

func TestRegistrationTriesTheNextAddress(t *testing.T) {
	t.Parallel()
	dead, good := newPeer(t, netip.AddrPort{}), newPeer(t, netip.AddrPort{})
	server := serveDNS(t, "host.test. A 127.0.0.1",
		fmt.Sprintf("_sip._udp.trunk.test. SRV 1 0 %d host.test.", dead.addr().Port()), fmt.Sprintf("_sip._udp.trunk.test. SRV 2 0 %d host.test.", good.addr().Port()))
	n := newNode(t, Config{Listen: "127.0.0.1:0", Trunk: "sip:acct:secret@trunk.test", Register: true, dnsServer: server, patience: brief})
	callID := dead.expectRequest(sip.REGISTER).CallID().String()
	register := good.expectRequest(sip.REGISTER)
	expectText(t, register.String(), callID, "CSeq: 2 ")
	good.reply(register, 200, "")
	eventually(t, "the registration", func() bool { return strings.Contains(n.logged(), `"registered with`) })
}

func TestAnOutboundProxyComesFirst(t *testing.T) {
	t.Parallel()
	proxy := newPeer(t, netip.AddrPort{})
	route := "Route: <sip:" + proxy.addr().String() + ";lr>\r\n"
	n := newNode(t, Config{Listen: "127.0.0.1:0", Trunk: "sip:acct:secret@trunk.test", OutboundProxy: proxy.addr().String(), Register: true})
	register := proxy.expectRequest(sip.REGISTER)
	expectText(t, register.String(), "REGISTER sip:trunk.test", route)
	proxy.reply(register, 407, "", `Proxy-Authenticate: Digest realm="r", nonce="n"`)
	expectText(t, proxy.expectRequest(sip.REGISTER).String(), digestOf("acct:r:secret", "n", "REGISTER:sip:trunk.test"))
	n.Dial("tel:1", "", audio.PCMU)
	expectText(t, proxy.expectRequest(sip.INVITE).String(), "INVITE sip:1@trunk.test", route+"Max-Forwards")
	n.Dial("sip:bob@far.test", "", audio.PCMU)
	expectText(t, proxy.expectRequest(sip.INVITE).String(), route+"Route: <sip:trunk.test;lr>")

	newNode(t, Config{OutboundProxy: "sip:" + proxy.addr().String()}).Dial("sip:carol@far.test", "", audio.PCMU)
	expectText(t, proxy.expectRequest(sip.INVITE).String(), "INVITE sip:carol@far.test", route+"Max-Forwards")
}

func TestACertificateIsForTheNameThatWasAskedFor(t *testing.T) {
	t.Parallel()
	config := tlsConfig(t) // also for trunk.test
	server := newNode(t, config)
	for name, want := range map[string]call.SignalKind{"trunk.test": call.Connected, "other.test": call.Unreachable} {
		zone := serveDNS(t, fmt.Sprintf("_sips._tcp.%s. SRV 0 0 %d host.test.", name, server.TLSAddr().Port()), "host.test. A 127.0.0.1")
		client := newNode(t, Config{dialTLS: config.dialTLS, dnsServer: zone})
		expectSignals(t, client.Dial("sips:desk@"+name, "", audio.PCMU), want)
	}
}
