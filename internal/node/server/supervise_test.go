package server_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pion/rtp"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// supervisor is a WebRTC client that has made an offer.
type supervisor struct {
	*rtc.Client
	offer string        // as the body of a request
	heard chan struct{} // closed by the first packet
}

func newSupervisor(t *testing.T) supervisor {
	t.Helper()
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	client, sdp, err := rtc.Offer(t.Context(), rtc.ClientConfig{Codec: media.PCMA, Loopback: true, Receive: func(*rtp.Packet) { hear() }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	body, _ := json.Marshal(map[string]string{"sdp": sdp}) // strings cannot fail
	return supervisor{client, string(body), heard}
}

// supervise returns once the call's sound has come.
func (n node) supervise(path string) supervisor {
	n.t.Helper()
	s := newSupervisor(n.t)
	if err := s.Accept(n.expect(200, "POST "+path, s.offer).field(n.t, "sdp")); err != nil {
		n.t.Fatal(err)
	}
	select {
	case <-s.heard:
	case <-time.After(30 * time.Second):
		n.t.Fatalf("no sound came from %s", path)
	}
	return s
}

func (n node) awaitIn(path, text string) {
	n.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(n.expect(200, "GET "+path, "").body, text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("%s never had %s", path, text)
		}
	}
}

func TestASupervisorOnAnotherNode(t *testing.T) {
	t.Parallel()
	keys := writeKeys(t, "", keyLine("sam", "steer")+keyLine("kim", "steer"))
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey, APIKeys: keys}
	holder, other := start(t, config), start(t, config)
	_, path := holder.place()
	sam, kim := other.as("secret-sam"), other.as("secret-kim")

	listener := kim.supervise(path + "/listen")
	offer := newSupervisor(t).offer
	sam.expect(422, "POST "+path+"/take", strings.Replace(offer, "a=sendrecv", "a=recvonly", 1)).has(t, "microphone")
	sam.expect(422, "POST "+path+"/listen", `{"sdp": "hello"}`).has(t, "not SDP")
	sam.expect(404, "POST /v1/calls/none/listen", offer)
	sam.supervise(path + "/take").Vanish()
	holder.awaitIn(path, `"action":"hand_back","reason":"lost","by":"sam"`)
	holder.expect(200, "GET "+path+"/explanation", "").has(t, "(kim) began to listen", "(sam) took the call from Desk", "lost their connection")

	writeKeys(t, keys, keyLine("sam", "steer"))
	if err := holder.ReloadKeys(); err != nil {
		t.Fatal(err)
	}
	holder.awaitIn(path, `"action":"leave","reason":"closed","by":"kim"`)
	for signal := range listener.Signals() {
		if signal.Kind != call.Connected {
			break
		}
	}

	holder.expect(204, "DELETE "+path, "")
	holder.awaitIn(path, "call.ended")
	sam.expect(409, "POST "+path+"/take", offer).has(t, "ended")
	text := holder.expect(201, "POST /v1/calls", `{"channel": "text"}`).field(t, "session_id")
	holder.expect(422, "POST /v1/calls/"+text+"/listen", offer).has(t, "text call")
}
