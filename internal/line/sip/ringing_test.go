package sip

import (
	"strings"
	"testing"

	"github.com/emiago/sipgo/sip"

	"github.com/callengine/callengine/call"
)

// ringingCall has had its 180, and no answer.
type ringingCall struct {
	*peer
	node   *node
	leg    ringingLeg
	invite string
	to     string // of the 180
}

func ringIn(t *testing.T, lines string) ringingCall {
	t.Helper()
	n := newNode(t, Config{})
	n.slow.Store(true)
	p := newPeer(t, n.Addr())
	invite := p.compose("INVITE", p.sdp(lines))
	p.write(invite)
	ringing := p.read("180", func(m sip.Message) bool { return m.(*sip.Response).StatusCode != 100 })
	expectText(t, ringing.String(), "180 Ringing", "Contact: <sip:callengine@")
	return ringingCall{p, n, n.nextCall().Leg.(ringingLeg), invite, ringing.To().Value()}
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
