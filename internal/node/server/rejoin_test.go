package server_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/line/rtc"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

// offer returns a new peer, and the body that offers it.
func offer(t *testing.T, codec media.Codec) (*rtc.Client, string) {
	t.Helper()
	peer, sdp, err := rtc.Offer(t.Context(), rtc.ClientConfig{Codec: codec, Loopback: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(peer.Close)
	body, _ := json.Marshal(map[string]string{"sdp": sdp})
	return peer, string(body)
}

func TestALiveCallIsRejoinedThroughAnyNode(t *testing.T) {
	t.Parallel()
	config := server.Config{Redis: redistest.Start(t).URL, APIKey: testKey}
	holder, other := start(t, config), start(t, config)
	ticket := holder.expect(201, "POST /v1/tickets", "{}").field(t, "ticket")
	line, path := holder.as(ticket).place()
	_, strangers := holder.place()
	holder.expect(200, "GET "+path, "")
	_, opus := offer(t, media.Opus)

	for _, n := range []node{holder, other} {
		n.as(ticket).expect(403, "POST "+strangers+"/rejoin", opus)
		n.expect(404, "POST /v1/calls/unknown/rejoin", opus)
		n.expect(422, "POST "+path+"/rejoin", `{"sdp": "x"}`)
		n.expect(422, "POST "+path+"/rejoin", opus)
		peer, body := offer(t, media.PCMU)
		if err := peer.Accept(n.as(ticket).expect(200, "POST "+path+"/rejoin", body).field(t, "sdp")); err != nil {
			t.Fatal(err)
		}
		if signal := <-peer.Signals(); signal.Kind != call.Connected {
			t.Fatalf("the new line gave %v", signal)
		}
	}
	<-line.Done()
	record := holder.expect(200, "GET "+path, "")
	record.has(t, `"status":"active"`)
	record.lacks(t, "call.resumed")
	other.expect(204, "DELETE "+path, "")
	other.await(line, "call.ended")
	other.expect(409, "POST "+path+"/rejoin", opus)
}

func TestATwilioCallThatItsNodeEndsIsHungUp(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	config := server.Config{Redis: redis.URL, TwilioAuthToken: "12345"}
	holder, other := start(t, config), start(t, config)
	account := twiliotest.Account{Server: holder.URL(), Token: "12345"}
	stream, err := account.Ring(t.Context(), "+15550100", "+15550199")
	if err != nil || stream.Next == "" {
		t.Fatalf("the webhook gave %v, %v", stream, err)
	}
	phone, err := account.Open(t.Context(), stream)
	if err != nil {
		t.Fatal(err)
	}
	defer phone.Close()
	keys := redis.Client()
	for len(keys.Keys(t.Context(), "callengine:twilio:*").Val()) == 0 && phone.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	path := "/v1/calls/" + keys.Get(t.Context(), keys.Keys(t.Context(), "callengine:twilio:*").Val()[0]).Val()
	holder.expect(200, "GET "+path, "")
	_, body := offer(t, media.PCMU)
	other.expect(409, "POST "+path+"/rejoin", body).has(t, "WebRTC")

	account.Server = other.URL()
	for _, step := range []func(){func() {}, func() { other.expect(204, "DELETE "+path, "") }, func() { stream.CallSID = "CAunknown" }} {
		step()
		if _, err := account.Continue(t.Context(), stream); !errors.Is(err, twiliotest.ErrHungUp) {
			t.Errorf("the redirect gave %v", err)
		}
	}
	account.Token = "wrong"
	if _, err := account.Continue(t.Context(), stream); err != twiliotest.Status(403) {
		t.Errorf("an unsigned redirect gave %v", err)
	}
}

func TestATicketReadsTheICEServers(t *testing.T) {
	t.Parallel()
	start(t, server.Config{}).expect(200, "GET /v1/ice-servers", "").has(t, `{"ice_servers":[]}`)
	n := start(t, server.Config{APIKey: testKey, ICEServers: []string{"stun:127.0.0.1:3478", "turn:ada:sesame@127.0.0.1"}})
	n.as(n.expect(201, "POST /v1/tickets", "{}").field(t, "ticket")).expect(200, "GET /v1/ice-servers", "").
		has(t, `[{"urls":"stun:127.0.0.1:3478"},{"urls":"turn:127.0.0.1","username":"ada","credential":"sesame"}]`)
}
