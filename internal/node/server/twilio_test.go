package server_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/twiliotest"
)

func TestTwilioRoutesNeedTheirToken(t *testing.T) {
	t.Parallel()
	account := twiliotest.Account{Server: start(t, server.Config{}).URL()}
	if _, err := account.Dial(t.Context(), "+15550100", "+15550199"); err != twiliotest.Status(http.StatusNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestTwilioCallThroughATunnel(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"", testKey} {
		n := startAsIs(t, server.Config{APIKey: key, TwilioAuthToken: "12345", MaxCalls: 1})
		greeted := false
		account := twiliotest.Account{Server: n.URL(), Token: "12345", Hear: func(frame []byte) { greeted = greeted || audio.PCMU.Loud(frame) }}
		phone, err := account.Dial(t.Context(), "+15550100", "+15550199")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(phone.Close)
		for deadline := time.Now().Add(30 * time.Second); !greeted; time.Sleep(audio.FrameDuration) {
			if phone.Write(nil); time.Now().After(deadline) {
				t.Fatalf("no greeting: %v", phone.Err())
			}
		}
		if _, err := account.Ring(t.Context(), "+15550101", "+15550199"); !errors.Is(err, twiliotest.ErrBusy) {
			t.Errorf("a call too many gave %v", err)
		}
		if key == "" {
			n.expect(http.StatusForbidden, "GET /v1/calls", "", "Host", "calls.example.com")
		} else {
			n.as("").expect(http.StatusUnauthorized, "GET /v1/calls", "", "Host", "calls.example.com")
		}
	}
}
