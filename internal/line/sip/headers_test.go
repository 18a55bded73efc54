package sip

import (
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/carrier"
)

func TestTheCallIsToldWhatTheNetworkClaims(t *testing.T) {
	t.Parallel()
	p, leg := connect(t, Config{}, "X-Account: 42\x1b", "x-ACCOUNT: 43", "User-to-User: 3132;encoding=hex", "Diversion: <sip:1@a>;reason=busy",
		`P-Asserted-Identity: "Zoë" <tel:+1555>`, "Authorization: Digest x", "Subject: no", "X-Long: "+strings.Repeat("a", carrier.MaxValue+1))
	want := map[string]string{
		"x-account": "42, 43", "user-to-user": "3132;encoding=hex", "diversion": "<sip:1@a>;reason=busy", "p-asserted-identity": `"Zoë" <tel:+1555>`,
	}
	if r := leg.request; r.CallID != p.callID || !maps.Equal(r.Headers, want) {
		t.Errorf("got %+v", r)
	}
}

func TestHeadersGoOutAsOneLineEach(t *testing.T) {
	t.Parallel()
	p, n := newPeer(t, netip.AddrPort{}), newNode(t, Config{CallerID: "+15550111"})
	to := "sip:desk@" + p.addr().String()
	n.DialOrder(carrier.Order{
		To: to + "?X-Call=42&X-Line=a%0D%0AVia:%20b&x-both=old", CallerID: "+15550122", CallID: "ours",
		Headers: map[string]string{"X-Both": "new", "User-to-User": "1\r\n\r\nv=0", "X-Empty": ""},
	}, audio.PCMU)
	invite := p.expectRequest(sip.INVITE)
	expectText(t, invite.String(), "INVITE "+to+" SIP", "From: <sip:+15550122@", "Call-ID: ours\r\n")
	want := carrier.Claims{"x-call": "42", "x-line": "a  Via: b", "x-both": "new", "user-to-user": "1    v=0"}
	if got := claimsOf(invite); !maps.Equal(got, want) || len(invite.GetHeaders("Via")) != 1 {
		t.Errorf("got:\n%s", invite)
	}
	for _, order := range []carrier.Order{
		{To: to + "?Route=%3Csip:elsewhere%3E"}, {To: to + "?X-A%0D%0AB=1"}, {To: to + "?X-A=%"}, {To: to, CallID: "a\r\nB: c"},
		{To: to, Headers: map[string]string{"X-A: 1\r\nB": "2"}}, {To: to, Headers: map[string]string{"X-A": strings.Repeat("a", carrier.MaxValue+1)}},
	} {
		expectSignals(t, n.DialOrder(order, audio.PCMU), call.Unreachable)
	}
	expectText(t, n.logged(), `\"Route\" is not`, "past the limit")
}

func TestHeadersOnARefer(t *testing.T) {
	t.Parallel()
	p, started := connect(t, Config{})
	headers := map[string]string{"X-Note": "a&b=>\r\nc"}
	for to, want := range map[string]string{
		"sip:desk@example.com?X-Call=42": "<sip:desk@example.com?X-Call=42&X-Note=a%26b%3D%3E%20%20c>",
		"tel:+15550199?X-Call=42":        "<tel:+15550199>",
	} {
		started.Leg.(ringingLeg).ReferOrder(carrier.Order{To: to, Headers: headers})
		refer := p.expectRequest(sip.REFER)
		expectText(t, refer.String(), "\r\nRefer-To: "+want+"\r\n", "\r\nX-Call: 42\r\nX-Note: a&b=>  c\r\n")
		p.reply(refer, 403, "")
		expectSignals(t, started, call.ReferRefused)
	}
}

func TestALateNoticeGivesTheTrueOutcome(t *testing.T) {
	t.Parallel()
	p, started := connect(t, Config{})
	notify := func(id, status string) {
		p.ask(200, "NOTIFY", "SIP/2.0 "+status, "Event: refer;id="+id, "Content-Type: message/sipfrag")
	}
	refer := func(status int) {
		started.Leg.(call.ReferringLeg).Refer("tel:+15550199")
		p.reply(p.expectRequest(sip.REFER), status, "")
	}
	notify("1", "200 OK") // of no REFER
	refer(202)
	notify("1", "408 Request Timeout")
	expectSignals(t, started, call.Unanswered)
	refer(202)
	notify("1", "603 Decline") // of the first
	notify("2", "486 Busy Here")
	expectSignals(t, started, call.Busy)

	// The REFER is given up, and then it turns out to have worked.
	p, started = connect(t, Config{LostAfter: 2 * time.Second})
	refer(100)
	expectSignals(t, started, call.ReferRefused)
	notify("1", "200 OK")
	expectSignals(t, started, call.Referred)
}
