package callengine_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
)

// reader is a log's reader, which stalls while it is locked.
type reader struct {
	sync.Mutex
	text strings.Builder
}

func (r *reader) Write(p []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.text.Write(p)
}

func (r *reader) count(text string) int {
	r.Lock()
	defer r.Unlock()
	return strings.Count(r.text.String(), text)
}

func TestACallGoesOnWhileTheLogStalls(t *testing.T) {
	log, events := &reader{}, newInbox()
	server := start(t, callengine.Config{Log: zerolog.New(log), OnEvent: events.add})
	log.Lock()
	live := place(t, server, call.Request{})
	check(t, live.Say("Billing, please."))
	await[*event.AgentHandoff](t, events)
	hangUp(live)
	log.Unlock()
	check(t, server.Shutdown(t.Context()))
	if log.count(live.ID()) < 2 {
		t.Errorf("the call's start and end are not in the log:\n%s", &log.text)
	}
}

func TestAToolThatDoesNothingIsWarnedOfAtTheStartAndOnReload(t *testing.T) {
	tools := parse(t, `
models: {main: {provider: scripted}}
agents:
  - name: Desk
    tools:
      - {name: forgotten, description: x}
      - {name: in_go, description: x}
      - {name: replies, description: x, reply: Nine to five.}
      - {name: operates, description: x, operations: [{set: {userdata.seen: true}}]}`)
	log := &reader{}
	server := start(t, callengine.Config{Team: tools, Log: zerolog.New(log), Tools: map[string]call.ToolFunc{
		"in_go": func(context.Context, call.ToolRequest) (any, error) { return nil, nil },
	}})
	for want := 1; want <= 2; want++ {
		if log.count("does nothing") != want || log.count(`"tool":"forgotten"`) != want {
			t.Errorf("want %d warnings in:\n%s", want, &log.text)
		}
		check(t, server.SetTeam(tools))
	}
}
