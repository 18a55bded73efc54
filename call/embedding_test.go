package call_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sound/stored"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

func TestALineThatClosesItsSignalsEndsItsCall(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Rest()
		r.Line.CloseSignals()
		<-r.Call.Done()
		r.Expect("call.ended", `{"reason":"connection_lost"}`)
	})
}

// failsToRecite panics when it is asked to say a message.
type failsToRecite struct {
	llm.Model
	llm.Session
}

func (m failsToRecite) Traits() llm.Traits { return llm.Traits{} }

func (m failsToRecite) Open(emit func(llm.Event)) llm.Session {
	return failsToRecite{Session: m.Model.Open(emit)}
}

func (m failsToRecite) Prepare(setup llm.Setup) {
	if _, recites := quote.Recited(setup.Instructions); recites {
		panic("a bug")
	}
	m.Session.Prepare(setup)
}

func TestAModelThatPanicsOverAMessageCostsOnlyTheMessage(t *testing.T) {
	config := calltest.Config{Team: pair(t, "message: One moment"), Panics: true}
	config.Model = func(_ *calltest.Rig, _ *agents.Model, standard llm.Model) llm.Model {
		return failsToRecite{Model: standard}
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("the record", r.Transcript(), "caller: billing", "B: B answers BILLING")
		expectIn(r, "the log", r.Log(), "the model panicked")
	})
}

func TestAPatchThatFailsChangesNothing(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Hang() // so that each patch takes 100 ms
		for limit := time.Duration(0); limit <= 200*ms; limit += 50 * ms {
			ctx, cancel := context.WithTimeout(r.T.Context(), limit)
			before := len(r.Events("userdata.updated"))
			err := r.Call.PatchUserdata(ctx, map[string]any{"tier": limit.String()})
			cancel()
			time.Sleep(time.Second)
			if changed := len(r.Events("userdata.updated")) > before; changed != (err == nil) || limit != 100*ms && changed != (limit > 100*ms) {
				t.Errorf("with %v to do it in, the error is %v, and changed is %v", limit, err, changed)
			}
		}
	})
}

func TestAModelIsToldWhenAToolHasNothingForIt(t *testing.T) {
	for tool, want := range map[string]string{
		`{name: book}`:                           `{"note":"The tool returned nothing…`,
		`{name: book, reply: "{{userdata.no}}"}`: `{"note":"The tool returned nothing…`,
		`{name: book, operations: [{set: {userdata.booked: true}}]}`: `{"ok":true}`,
	} {
		calltest.Run(t, calltest.Config{Team: pair(t, "", "A tools: ["+tool+"]")}, func(r *calltest.Rig) {
			r.Reply("A", do(book))
			r.Ask("book it")
			r.Lines(tool, results(r, "A"), want)
		})
	}
}

func TestARemoteAgentIsRemoteOnABareEngine(t *testing.T) {
	var asked atomic.Bool
	config := calltest.Config{Team: pair(t, "", "B a2a: {url: 'http://hooks/'}"), Webhook: func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		w.WriteHeader(http.StatusNotFound)
	}}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("billing", 400*ms)
		r.RestFor(8 * time.Second)
		if r.Expect("agent.handoff"); !asked.Load() {
			t.Error("the remote agent was never asked")
		}
	})
}

func TestTheAgentWhoFirstSpeaksOpensTheCall(t *testing.T) {
	recall := func(_ context.Context, agent *agents.Agent, _, _ string) []llm.Item {
		return []llm.Item{{Role: llm.Caller, Text: "last week, for " + agent.Name}}
	}
	for _, remembers := range []string{"A", "B"} {
		team := pair(t, "", "A on_enter: [{handoff: {name: B}}]", "B greeting: Welcome to billing")
		team.Agent(remembers).Conversation = agents.Transcript
		calltest.Run(t, calltest.Config{Team: team, Options: call.Options{Recall: recall}, Request: call.Request{From: "+15550100"}}, func(r *calltest.Rig) {
			r.Rest()
			b := r.Knew("B")
			r.Lines("B's history", calltest.Items(b), "user: last week, for "+remembers)
			if expectIn(r, "B's instructions", b.Instructions, "Welcome to billing"); strings.Contains(b.Instructions, "handed") {
				t.Errorf("B is told of a handoff that the caller knows nothing of: %s", b.Instructions)
			}
			r.Reply("B", do(toA))
			r.Ask("something else")
			if again := r.Knew("B"); strings.Contains(again.Instructions, "Welcome") || again.Mentions("last week") {
				t.Errorf("B's second visit opens the call again: %+v", again)
			}
		})
	}
}

func TestThePersonIsBriefedThoughNoModelAnswers(t *testing.T) {
	e := &exchange{}
	config := calltest.Config{
		Team:    pair(t, "", `on_failure: [{transfer: {to: "tel:+15550123", mode: warm}}]`),
		Options: call.Options{Dialer: e}, Faults: faultsOf("A", 9, scripted.Faults{Fatal: "insufficient_quota"}), Unconnected: true,
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		e.mu.Lock()
		e.person = calltest.NewLine(audio.PCMU)
		e.mu.Unlock()
		r.Line.Signal(call.Connected)
		r.Until("the ringing", e.ringing)
		e.person.Signal(call.Connected)
		answeredAt := time.Now()
		bridged := r.Await("call.transfer")
		if briefing := audio.PCMU.Duration(len(stored.Briefing.Audio(audio.PCMU))); (bridged.Time.Sub(answeredAt)-briefing).Abs() > 100*ms || len(e.person.Heard()) == 0 {
			t.Errorf("bridged after %v, and the person heard %v", bridged.Time.Sub(answeredAt), e.person.Heard())
		}
	})
}
