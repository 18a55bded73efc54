package sip

import (
	"strings"
	"testing"
	"time"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
)

// ringingCall has had its 180, and no answer.
type ringingCall struct {
	*peer
	node    *node
	leg     ringingLeg
	invite  string
	to      string // of the 180
	ringing sip.Message
}

func ringIn(t *testing.T, lines string, headers ...string) ringingCall {
	t.Helper()
	n := newNode(t, Config{})
	n.slow.Store(true)
	p := newPeer(t, n.Addr())
	offer := ""
	if lines != "" {
		offer = p.sdp(lines)
	}
	invite := p.compose("INVITE", offer, headers...)
	p.write(invite)
	ringing := p.read("180", func(m sip.Message) bool { return m.(*sip.Response).StatusCode != 100 })
	expectText(t, ringing.String(), "180 Ringing", "Contact: <sip:callengine@")
	return ringingCall{p, n, n.nextCall().Leg.(ringingLeg), invite, ringing.To().Value(), ringing}
}

func TestACallRingsUntilItIsAnswered(t *testing.T) {
	t.Parallel()
	c := ringIn(t, pcmuLines)
	clear(c.seen)
	c.write(c.invite)
	expectText(t, c.read("180 again", func(sip.Message) bool { return true }).String(), "180 Ringing")
	if len(c.leg.Signals()) > 0 {
		t.Error("a signal came before the answer")
	}
	c.leg.Answer()
	expectText(t, c.expectStatus(200), c.to, "m=audio")
	c.write(c.compose("ACK", ""))
	expectSignals(t, c.leg, call.Connected)
}

func TestACallerGivesUpWhileItRings(t *testing.T) {
	t.Parallel()
	c := ringIn(t, pcmuLines)
	c.write(strings.ReplaceAll(c.invite, "INVITE", "CANCEL"))
	expectSignals(t, c.leg, call.HungUp)
	c.leg.Answer() // too late
	receive(t, c.leg.done)
	c.expectStatus(200)
	c.expectStatus(487)

	c = ringIn(t, pcmuLines)
	c.peer.to = c.to
	c.ask(200, "BYE", "")
	c.number--
	c.expectStatus(487)
	expectSignals(t, c.leg, call.HungUp)
}

func TestACallThatEndsWhileItRingsIsRefused(t *testing.T) {
	t.Parallel()
	c := ringIn(t, pcmuLines)
	c.leg.Close()
	expectText(t, c.expectStatus(480), c.to)

	c = ringIn(t, pcmuLines)
	c.node.refuseWith(call.ErrDraining)
	c.leg.Close()
	c.expectStatus(503)

	c = ringIn(t, pcmuLines)
	c.node.Close()
	c.expectStatus(503)
	expectSignals(t, c.leg, call.HungUp)
}

func TestACallThatStartsOnHoldSaysSoFirst(t *testing.T) {
	t.Parallel()
	c := ringIn(t, pcmuLines+"\na=sendonly")
	c.leg.Answer()
	c.expectStatus(200)
	c.write(c.compose("ACK", ""))
	expectSignals(t, c.leg, call.Held, call.Connected)
	c.peer.invite(c.sdp(pcmuLines))
	expectSignals(t, c.leg, call.Unheld)
}

func TestACallWithNoOfferRingsToo(t *testing.T) {
	t.Parallel()
	c := ringIn(t, "")
	c.leg.Answer()
	expectText(t, c.expectStatus(200), "m=audio")
	c.write(c.compose("ACK", c.sdp(pcmuLines)))
	expectSignals(t, c.leg, call.Connected)
}

func TestRingingIsRepeatedUntilItsPRACK(t *testing.T) {
	t.Parallel()
	for _, lines := range []string{pcmuLines, ""} {
		c, answer := ringIn(t, lines, "Require: 100rel"), ""
		if expectText(t, c.ringing.String(), "Require: 100rel"); lines == "" {
			expectText(t, c.ringing.String(), "m=audio")
			answer = c.sdp(pcmuLines)
		}
		c.leg.Answer()
		if again, _ := c.next("180 again"); string(again) != c.ringing.String() {
			t.Fatalf("before the PRACK came:\n%s", again)
		}
		c.peer.to = c.to
		c.ask(481, "PRACK", "", "RAck: 0 1 INVITE")
		c.ask(200, "PRACK", answer, "RAck: "+first(c.ringing, "RSeq")+"  1 INVITE")
		c.number = 1
		if ok := c.expectStatus(200); strings.Contains(ok, "m=audio") != (lines != "") {
			t.Errorf("the 200 is:\n%s", ok)
		}
		c.write(c.compose("ACK", ""))
		expectSignals(t, c.leg, call.Connected)
	}

	n := newNode(t, Config{LostAfter: 100 * time.Millisecond})
	p := newPeer(t, n.Addr())
	p.ask(504, "INVITE", p.sdp(pcmuLines), "Require: 100rel")
	expectSignals(t, n.nextCall(), call.Lost)
}

func TestAnInviteForkedTwiceIsOneCall(t *testing.T) {
	t.Parallel()
	c := ringIn(t, pcmuLines)
	c.write(strings.Replace(c.invite, "z9hG4bK", "z9hG4bKtwin", 1))
	expectText(t, c.expectStatus(482), "z9hG4bKtwin")
	c.leg.Answer()
	c.expectStatus(200)
	c.write(c.compose("ACK", ""))
	c.write(strings.Replace(c.invite, "z9hG4bK", "z9hG4bKlate", 1))
	c.expectStatus(482)
	c.node.expectNoCall()
	c.ask(200, "BYE", "")
	eventually(t, "the INVITE to be forgotten", func() bool {
		c.node.Endpoint.mu.Lock()
		defer c.node.Endpoint.mu.Unlock()
		return len(c.node.invites) == 0
	})
}
