package callengine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/callengine/callengine"
	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/gemini"
)

func load(t *testing.T) *agents.Team { return parse(t, team) }

func parse(t *testing.T, text string) *agents.Team {
	t.Helper()
	loaded, err := agents.Parse("team.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestABadConfigIsRefusedWithItsCause(t *testing.T) {
	for want, config := range map[string]callengine.Config{
		"needs a team":                   {},
		`"lookup", which no agent`:       {Team: load(t), Tools: map[string]call.ToolFunc{"lookup": nil}},
		`"mian", which is not among`:     {Team: load(t), Models: map[string]llm.Model{"mian": gemini.New(gemini.Config{})}},
		`model given for "main" is nil`:  {Team: load(t), Models: map[string]llm.Model{"main": nil}},
		"could place calls at your cost": {Team: load(t), Listen: ":0"},
		"can be negative":                {Team: load(t), Retention: -1},
		"or NoListener, not both":        {Team: load(t), Listen: "127.0.0.1:0", NoListener: true},
		"and IdleTimeout can be":         {Team: load(t), IdleTimeout: -1},
		"is not an origin":               {Team: load(t), AllowOrigins: []string{"shop.example.com"}},
	} {
		if _, err := callengine.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}

func TestAStuckReaderHoldsNoCallUpAndShutdownWaitsForIt(t *testing.T) {
	var types []string
	released := make(chan struct{})
	server, err := callengine.Start(t.Context(), callengine.Config{Team: load(t), OnEvent: func(event call.Event) {
		<-released
		types = append(types, event.Type)
	}})
	if err != nil {
		t.Fatal(err)
	}
	live, err := server.StartCall(newSilentLine(), call.Request{})
	if err != nil {
		t.Fatal(err)
	}
	live.HangUp()
	<-live.Done()
	close(released)
	for range 2 {
		if err := server.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
	}
	if !slices.Equal(types, []string{"call.started", "call.ended"}) {
		t.Errorf("the reader got %v", types)
	}
}

func TestNewCallsGetTheTeamThatWasSetLast(t *testing.T) {
	server, err := callengine.Start(t.Context(), callengine.Config{Team: load(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Shutdown(t.Context()) })
	next, err := agents.Parse("next.yaml", []byte("{models: {main: {provider: scripted}}, agents: [{name: Night desk}]}"))
	if err != nil {
		t.Fatal(err)
	}
	if good, none := server.SetTeam(next), server.SetTeam(nil); good != nil || none == nil {
		t.Errorf("a team gave %v, and none gave %v", good, none)
	}
	live, err := server.StartCall(newSilentLine(), call.Request{Agent: "Night desk"})
	if err != nil {
		t.Fatal(err)
	}
	if server.Call(live.ID()) != live {
		t.Error("the live call was not found by its id")
	}
	live.HangUp()
}
