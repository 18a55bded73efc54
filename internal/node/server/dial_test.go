package server_test

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/line/sip"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// deafTrunk answers nothing. nextCall is the first INVITE of the next call that it is sent.
func deafTrunk(t *testing.T) (config sip.Config, nextCall func() string) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	seen, invite := map[string]bool{}, regexp.MustCompile(`(?s)^INVITE .*Call-ID: (\S+)`)
	return sip.Config{Listen: "127.0.0.1:0", Trunk: "sip:" + socket.LocalAddr().String()}, func() string {
		_ = socket.SetReadDeadline(time.Now().Add(20 * time.Second))
		for data := make([]byte, 4096); ; {
			size, _, err := socket.ReadFrom(data)
			if err != nil {
				t.Fatal(err)
			}
			if match := invite.FindSubmatch(data[:size]); match != nil && !seen[string(match[1])] {
				seen[string(match[1])] = true
				return string(data[:size])
			}
		}
	}
}

func TestWhoMayDialWhom(t *testing.T) {
	t.Parallel()
	const body = `{"to":"tel:+14155550100"}`
	trunk, _ := deafTrunk(t)
	start(t, server.Config{SIP: trunk}).expect(http.StatusForbidden, "POST /v1/calls", body).has(t, "--allow-destination")

	n := start(t, server.Config{SIP: trunk, APIKey: "key", AllowDestinations: []string{"+1415"}, DialRate: 1})
	ticket := n.expect(http.StatusCreated, "POST /v1/tickets", "{}").field(t, "ticket")
	n.as(ticket).expect(http.StatusForbidden, "POST /v1/calls", body)
	n.expect(http.StatusForbidden, "POST /v1/calls", `{"to":"tel:+19005550100"}`)
	for _, more := range []string{`"sdp":"v=0"`, `"ring_timeout":"soon"`, `"ring_timeout":0`, `"ring_timeout":"1h"`, `"agent":"Nobody"`, `"from":"a b"`} {
		n.expect(http.StatusUnprocessableEntity, "POST /v1/calls", `{"to":"+14155550100",`+more+`}`)
	}
	n.expect(http.StatusAccepted, "POST /v1/calls", `{"to":"+14155550100","ring_timeout":20}`)
	if n.expect(http.StatusTooManyRequests, "POST /v1/calls", body).header.Get("Retry-After") == "" {
		t.Error("429 came with no Retry-After")
	}
}

func TestANumberNeedsATrunk(t *testing.T) {
	t.Parallel()
	n := start(t, server.Config{SIP: sip.Config{Listen: "127.0.0.1:0"}, AllowDestinations: []string{"+1415"}})
	n.expect(http.StatusUnprocessableEntity, "POST /v1/calls", `{"to":"+14155550100"}`).has(t, "--sip-trunk")
}

func TestADeadTrunkIsFailedHoweverShortTheRinging(t *testing.T) {
	t.Parallel()
	trunk, _ := deafTrunk(t)
	n := start(t, server.Config{SIP: trunk, AllowDestinations: []string{"+1415"}})
	id := n.expect(http.StatusAccepted, "POST /v1/calls", `{"to":"+14155550100","ring_timeout":"100ms"}`).field(t, "session_id")
	n.awaitOf(id, "call.ended").has(t, `"reason":"failed"`)
}

func TestARepeatedRequestRingsOnceOnAnyNode(t *testing.T) {
	t.Parallel()
	const route, body, key = "POST /v1/calls", `{"to":"tel:+14155550100","from":"+15550199"}`, "Idempotency-Key"
	trunk, nextCall := deafTrunk(t)
	config := server.Config{SIP: trunk, Redis: redistest.Start(t).URL, AllowDestinations: []string{"+1415"}}
	nodes := []node{start(t, config), start(t, config)}

	nodes[0].expect(http.StatusForbidden, route, `{"to":"tel:+1900"}`, key, "k") // which leaves the key free
	replies := make([]string, 8)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() {
			data, _ := io.ReadAll(nodes[i%2].send(route, body, key, "k").Body)
			replies[i] = string(data)
		})
	}
	sending.Wait()
	id := nodes[1].expect(http.StatusAccepted, route, body, key, "k").field(t, "session_id")
	for _, text := range replies {
		reply{body: text}.has(t, id)
	}
	if active := nodes[0].Engine().Active() + nodes[1].Engine().Active(); active != 1 {
		t.Errorf("%d calls were started", active)
	}
	callID := regexp.MustCompile(`"call_id":"(\w+)"`).FindStringSubmatch(nodes[1].awaitOf(id, "call.started").body)
	reply{body: nextCall()}.has(t, "INVITE sip:+14155550100@", "From: <sip:+15550199@", "Call-ID: "+callID[1])

	nodes[1].expect(http.StatusUnprocessableEntity, route, `{"to":"tel:+14155550111"}`, key, "k")
	nodes[1].expect(http.StatusAccepted, route, `{"to":"tel:+14155550111"}`, key, "other")
	reply{body: nextCall()}.has(t, "INVITE sip:+14155550111@")
}
