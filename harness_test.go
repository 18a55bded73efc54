package callengine_test

import (
	"testing"
	"time"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

func start(t *testing.T, config callengine.Config) *callengine.Server {
	t.Helper()
	if config.VoiceModel = "none"; config.Team == nil {
		config.Team = load(t)
	}
	server, err := callengine.Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { _ = server.Shutdown(t.Context()) }) // the context has ended, so calls are hung up
	return server
}

func place(t *testing.T, server *callengine.Server, request call.Request) *call.Call {
	t.Helper()
	live, err := server.StartCall(newSilentLine(), request)
	check(t, err)
	return live
}

func hangUp(live *call.Call) {
	live.HangUp()
	<-live.Done()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inbox is an OnEvent that a test can wait on.
type inbox chan call.Event

func newInbox() inbox            { return make(inbox, 1000) }
func (i inbox) add(e call.Event) { i <- e }

// await passes over events until one has a payload of type P.
func await[P event.Payload](t *testing.T, events inbox) (sessionID string, payload P) {
	t.Helper()
	for deadline := time.After(30 * time.Second); ; {
		select {
		case e := <-events:
			decoded, err := e.Decode()
			check(t, err)
			if payload, ok := decoded.(P); ok {
				return e.SessionID, payload
			}
		case <-deadline:
			t.Fatalf("no %T came", payload)
		}
	}
}
