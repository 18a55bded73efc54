package call_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const claimsTeam = `
memory: {notes: {owner: A, default: kept}}
agents:
  - name: A
    voice: marin
    instructions: Ref <{{fields.ref}}> policy <{{fields.policy}}>.
    gather: [policy, {name: ref, required: false}]
    handoffs:
      - {name: B, description: b, context: summary, recent_turns: 1, pass: [policy], grants: [{path: notes}], return: true, on_return: {map: {claim: ref}}}
  - name: B
    voice: cedar
    instructions: Policy <{{fields.policy}}> notes <{{memory.notes}}> tier <{{userdata.tier}}>.
    gather: [policy, claim]
    tools: [{name: pay, operations: [{http: {url: "http://hooks/"}}]}]
`

// failOver runs a call up to a point, and then runs what another engine would make of it.
func failOver(t *testing.T, config calltest.Config, before, after func(*calltest.Rig)) {
	var stored *calltest.Store
	calltest.Run(t, config, func(r *calltest.Rig) {
		before(r)
		stored, _ = r.Fork()
	})
	config.Resume = stored
	calltest.Run(t, config, after)
}

func save(arguments string) scripted.Reply { return do(scripted.Call("save_fields", arguments)) }

func TestAnotherEngineGoesOnWithTheSameAgentHistoryAndReturn(t *testing.T) {
	config := calltest.Config{Team: calltest.Team(t, claimsTeam), Request: call.Request{Userdata: map[string]any{"tier": "gold"}}}
	failOver(t, config, func(r *calltest.Rig) {
		r.Reply("A", save(`{"policy":"P1"}`))
		r.Ask("one")
		r.Reply("A", do(toB))
		r.Ask("two")
		r.Reply("B", save(`{"claim":"C2"}`))
		r.Ask("three")
	}, func(r *calltest.Rig) {
		r.Rest()
		r.Lines("the caller heard", r.Heard())
		r.Reply("B", do(toA))
		r.Ask("four")
		r.Expect("call.resumed", `{"node":"other","agent":"B"}`)
		b := r.Knew("B")
		expectIn(r, "B's instructions", b.Instructions, "Policy <P1> notes <kept> tier <gold>.")
		r.Lines("B's history", calltest.Items(b), "system: A summary…", "system: Values passed…", "user: two", "assistant: B answers TWO",
			"user: three", "system: You called…", "assistant: B answers THREE", "system: The line broke…", "user: four")
		expectIn(r, "A's instructions", r.Knew("A").Instructions, "Ref <C2> policy <P1>.")
		r.Lines("A's history", calltest.Items(r.Knew("A")), "user: one", "system: You called…", "assistant: A answers ONE", "user: two", "system: Values that came back…", "user: four")
	})
}

func TestAHandoffThatItsNodeDidNotFinishFailsAndTheSourceAnswers(t *testing.T) {
	failOver(t, calltest.Config{Team: calltest.Team(t, claimsTeam), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("claims", 400*ms)
		r.Await("handoff")
	}, func(r *calltest.Rig) {
		r.Rest()
		r.Expect("agent.handoff_failed", `{"to_name":"B","edge":"B","via":"handoffs","reason":"node_lost"}`)
		r.Lines("the record", r.Transcript(), "caller: claims", "A: A answers CLAIMS")
	})
}

func TestAToolThatWasRunningIsNotForgotten(t *testing.T) {
	config := calltest.Config{
		Team: calltest.Team(t, claimsTeam), Request: call.Request{Agent: "B"},
		Webhook: func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Second) },
	}
	failOver(t, config, func(r *calltest.Rig) {
		r.Reply("B", do(scripted.Call("pay", "")))
		r.Ask("pay")
	}, func(r *calltest.Rig) {
		r.Rest()
		expectIn(r, "B's history", strings.Join(calltest.Items(r.Knew("B")), "\n"), `tool "pay"`, "may have taken effect")
	})
}

func TestAPrivateAgentsWordsAreNotInTheStoredState(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "A private: true", "A gather: [card]")}, func(r *calltest.Rig) {
		r.Reply("A", save(`{"card":"secret card"}`))
		r.Ask("secret words")
		if _, stored := r.Fork(); len(stored.State) == 0 || strings.Contains(string(stored.State), "secret") {
			t.Errorf("the state is %s", stored.State)
		}
	})
}

func TestAStateThatCannotBeRunIsRefused(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		for state, want := range map[string]error{
			`{"version":1,"visits":[{"agent":"B"}]}`:                         nil,
			`{"version":1,"visits":[{"agent":"C"}]}`:                         call.ErrUnknownAgent,
			`{"version":2,"visits":[{"agent":"B"}]}`:                         call.ErrInvalid,
			`{"version":1,"visits":[{"agent":"B","waiting":[{"visit":3}]}]}`: call.ErrInvalid,
			``: call.ErrInvalid,
		} {
			if err := r.Engine.AdmitResumption([]byte(state)); !errors.Is(err, want) {
				t.Errorf("%s gave %v, want %v", state, err, want)
			}
		}
	})
}

func TestACallerWhoRejoinsHearsTheRest(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "")}, func(r *calltest.Rig) {
		r.Reply("A", do(say("A long answer", 2*time.Second)))
		r.Speak("one", 400*ms)
		r.Hears("A", 500*ms)
		if err := r.Call.Rejoin(calltest.NewLine(audio.PCM24)); !errors.Is(err, call.ErrInvalid) {
			t.Errorf("a line of another format gave %v", err)
		}
		next := calltest.NewLine(audio.PCMU)
		if err := r.Call.Rejoin(next); err != nil {
			r.T.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		next.Signal(call.Connected)
		time.Sleep(2 * time.Second)
		next.Signal(call.HungUp)
		first, rest := r.Line.Heard()[0], next.Heard()[0]
		if total := first.End.Sub(first.Start) + rest.End.Sub(rest.Start); total != 2*time.Second {
			t.Errorf("the two lines were played %v", total)
		}
	})
}

// laggingLeg has the last five frames unheard, as a Twilio line does.
type laggingLeg struct {
	*calltest.Line
	mu      sync.Mutex
	unheard int
}

func (l *laggingLeg) Write(frame []byte) {
	l.Line.Write(frame)
	l.mu.Lock()
	defer l.mu.Unlock()
	if frame == nil {
		l.unheard = max(l.unheard-1, 0)
	} else {
		l.unheard = min(l.unheard+1, 5)
	}
}

func (l *laggingLeg) Unheard() int { l.mu.Lock(); defer l.mu.Unlock(); return l.unheard }

func (l *laggingLeg) Clear() { l.mu.Lock(); defer l.mu.Unlock(); l.unheard = 0 }

func TestRejoiningAQueueingLineInMidFarewell(t *testing.T) {
	config := calltest.Config{Team: pair(t, ""), Profile: scripted.Standard, Leg: func(l *calltest.Line) call.Leg { return &laggingLeg{Line: l} }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("Putting you through to billing now", 3*time.Second), toB))
		r.Speak("billing", 400*ms)
		r.Hears("A", time.Second)
		next := calltest.NewLine(audio.PCMU)
		if err := r.Call.Rejoin(&laggingLeg{Line: next}); err != nil {
			r.T.Fatal(err)
		}
		next.Signal(call.Connected)
		time.Sleep(3 * time.Minute)
		r.Expect("agent.handoff", `{}`)
		r.Expect("call.ended", `{"reason":"idle"}`)
		r.Call.HangUp()
	})
}

func TestAResumedAgentSpeaksIfTheCallerIsWaiting(t *testing.T) {
	team := pair(t, "", `A tools: [{name: look, operations: [{http: {url: "http://hooks/"}}]}]`)
	for name, part := range map[string]scripted.Part{"for a tool": scripted.Call("look", ""), "for a handoff": toB} {
		t.Run(name, func(t *testing.T) {
			config := calltest.Config{Team: team, Profile: scripted.Standard, Webhook: slowHook(5*time.Second, "{}"), Faults: faultsOf("B", 1, scripted.Faults{ConfirmDelay: 3 * time.Second})}
			failOver(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(say("One moment", 600*ms), part))
				r.Speak("please", 400*ms)
				r.Hears("A", 600*ms)
				time.Sleep(500 * ms)
			}, func(r *calltest.Rig) {
				time.Sleep(30 * time.Second)
				r.Lines("heard", r.Heard(), "A 400ms")
			})
		})
	}
}
