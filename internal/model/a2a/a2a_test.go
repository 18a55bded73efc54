package a2a_test

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/llm"
)

const (
	token = "token-of-the-claims-desk"
	team  = `
userdata: {policy: {}}
agents:
  - name: Desk
    voice: marin
    gather: [{name: claim_ref, required: false}]
    handoffs:
      - {name: Claims, description: claims, context: summary, pass: [policy], return: true, on_return: {map: {claim_id: claim_ref}}}
  - name: Claims
    voice: cedar
    a2a: {url: "http://claims", token_env: CLAIMS_TOKEN}
    gather: [claim_id]
`
)

// turn is what the remote agent does with one message.
type turn struct {
	delay  time.Duration
	state  sdk.TaskState // input required, if empty
	says   string
	chunks []string // of an artifact
	data   map[string]any
}

// remote is a scripted agent behind the SDK's own server.
type remote struct {
	turns    []turn
	blocking bool // its card offers REST and no streaming

	mu        sync.Mutex
	messages  []*sdk.Message
	tasks     []sdk.TaskID
	cancelled int
}

func (a *remote) Execute(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.turns[min(len(a.messages), len(a.turns)-1)]
	a.messages, a.tasks = append(a.messages, c.Message), append(a.tasks, c.TaskID)
	return func(yield func(sdk.Event, error) bool) {
		if c.StoredTask == nil && !yield(sdk.NewSubmittedTask(c, c.Message), nil) ||
			!yield(sdk.NewStatusUpdateEvent(c, sdk.TaskStateWorking, nil), nil) {
			return
		}
		time.Sleep(now.delay)
		var events []sdk.Event
		for i, chunk := range now.chunks {
			event := sdk.NewArtifactUpdateEvent(c, "text", sdk.NewTextPart(chunk))
			event.Append = i > 0
			events = append(events, event)
		}
		if now.data != nil {
			events = append(events, sdk.NewArtifactEvent(c, sdk.NewDataPart(now.data)))
		}
		if now.state == "" {
			now.state = sdk.TaskStateInputRequired
		}
		for _, event := range append(events, sdk.NewStatusUpdateEvent(c, now.state, sdk.NewMessage(sdk.MessageRoleAgent, sdk.NewTextPart(now.says)))) {
			if !yield(event, nil) {
				return
			}
		}
	}
}

func (a *remote) Cancel(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[sdk.Event, error] {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancelled++
	return func(yield func(sdk.Event, error) bool) {
		yield(sdk.NewStatusUpdateEvent(c, sdk.TaskStateCanceled, nil), nil)
	}
}

func (a *remote) handler() http.Handler {
	card := &sdk.AgentCard{Name: "Claims", Capabilities: sdk.AgentCapabilities{Streaming: !a.blocking}}
	mux, handler := http.NewServeMux(), a2asrv.NewHandler(a)
	if a.blocking {
		card.SupportedInterfaces = []*sdk.AgentInterface{sdk.NewAgentInterface("http://claims", sdk.TransportProtocolHTTPJSON)}
		mux.Handle("/", a2asrv.NewRESTHandler(handler))
	} else { // as a card behind a proxy does, it names a host that is not there
		card.SupportedInterfaces = []*sdk.AgentInterface{sdk.NewAgentInterface("http://inside/rpc", sdk.TransportProtocolJSONRPC)}
		mux.Handle("/rpc", a2asrv.NewJSONRPCHandler(handler))
	}
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (a *remote) heard() (texts []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.messages {
		texts = append(texts, m.Parts[0].Text())
	}
	return texts
}

func (a *remote) metadata(i int) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	encoded, _ := json.Marshal(a.messages[i].Metadata)
	return string(encoded)
}

func (a *remote) taskCount() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.Compact(slices.Clone(a.tasks)))
}

// run starts a call. A nil agent is down.
func run(t *testing.T, team string, agent *remote, test func(*calltest.Rig)) {
	t.Helper()
	config := calltest.Config{Team: calltest.Team(t, team), Profile: scripted.Standard}
	config.Request.Userdata = map[string]any{"policy": "AB12", "unpassed": "stays home"}
	config.Model = func(r *calltest.Rig, _ *agents.Model, standard llm.Model) llm.Model {
		if agent != nil {
			r.Network.Serve("claims", agent.handler())
		}
		return a2a.NewClient(r.Network.Client().Transport, func(string) string { return token }).Wrap(standard)
	}
	calltest.Run(t, config, test)
}

func askForClaims(r *calltest.Rig) {
	r.Reply("Desk", scripted.Do(scripted.Call("handoff_to_claims", `{"summary":"A stolen bike."}`)))
	r.Speak("I have a claim", 400*time.Millisecond)
}

func handOver(r *calltest.Rig) {
	askForClaims(r)
	r.Await("agent.handoff")
	r.Rest()
}

var (
	opening = turn{says: "What happened?"}
	done    = turn{state: sdk.TaskStateCompleted, says: "Your claim is C7.", data: map[string]any{"claim_id": "C7", "extra": 1}}
)

func TestTheURLMayBeTheEndpoint(t *testing.T) {
	run(t, strings.Replace(team, "http://claims", "http://claims/rpc", 1), &remote{turns: []turn{opening, done}}, func(r *calltest.Rig) {
		handOver(r)
		r.Ask("it was stolen")
		r.Expect("handoff_return_handler", `{"mappedFields":["claim_ref"]}`)
		r.Expect("model.error")
	})
}

func TestTakesAHandoffAndReturnsAValue(t *testing.T) {
	for _, agent := range []*remote{{}, {blocking: true}} {
		agent.turns = []turn{opening, {chunks: []string{"When w", "as that?"}, says: "When was that?"}, done}
		run(t, team, agent, func(r *calltest.Rig) {
			handOver(r)
			r.Ask("it was stolen")
			if err := r.Call.Say("on Monday"); err != nil {
				r.T.Fatal(err)
			}
			r.Rest()
			r.Lines("the agent heard", agent.heard(), "I have a claim", "it was stolen", "on Monday")
			r.Lines("transcript", r.Transcript(), "caller: I have a claim", "Claims: What happened?", "caller: it was stolen",
				"Claims: When was that?", "caller: on Monday", "Claims: Your claim is C7.", "Desk: …")
			r.Lines("heard", r.Heard(), "Claims 2s", "Claims 2s", "Claims 2s", "Desk …")
			r.Expect("agent.handoff", `{"to_name":"Claims"}`, `{"to_name":"Desk","via":"return"}`)
			r.Expect("handoff_return_handler", `{"mappedFields":["claim_ref"]}`)
			r.Expect("model.error")
			first := agent.metadata(0)
			for _, want := range []string{`"context":{"policy":"AB12"}`, `"summary":"A stolen bike."`, `"from":"Desk"`, `{"role":"user","text":"I have a claim"}`, `"fields_wanted":{"claim_id"`} {
				if !strings.Contains(first, want) || strings.Contains(first, "stays home") {
					r.T.Errorf("no %s, or too much, in %s", want, first)
				}
			}
			if agent.taskCount() != 1 || agent.messages[2].ContextID != r.Call.ID() {
				r.T.Errorf("tasks %v, context %s", agent.tasks, agent.messages[2].ContextID)
			}
		})
	}
}

func TestAnAgentThatCannotOpenIsAFailedHandoff(t *testing.T) {
	for name, c := range map[string]struct {
		agent  *remote
		reason string
	}{
		"down":     {nil, "model_error"},
		"rejects":  {&remote{turns: []turn{{state: sdk.TaskStateRejected, says: "a stack trace"}}}, "model_error"},
		"hangs":    {&remote{turns: []turn{{delay: 8 * time.Second}}}, "timeout"},
		"too much": {&remote{turns: []turn{{says: strings.Repeat("x", 5<<20)}}, blocking: true}, "model_error"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, team, c.agent, func(r *calltest.Rig) {
				askForClaims(r)
				r.Await("agent.handoff_failed")
				r.Rest()
				r.Expect("agent.handoff_failed", `{"reason":"`+c.reason+`"}`)
				r.Lines("heard", r.Heard(), "Desk …")
			})
		})
	}
}

func TestAFailedTaskApologisesAndReturns(t *testing.T) {
	run(t, team, &remote{turns: []turn{opening, {state: sdk.TaskStateFailed, says: "a stack trace"}}}, func(r *calltest.Rig) {
		handOver(r)
		r.Ask("it was stolen")
		r.Lines("transcript", r.Transcript()[3:], "Claims: Sorry, something went wrong…", "Desk: …")
		r.Expect("model.error", `{"reason":"remote agent: its task is in the state TASK_STATE_FAILED"}`)
		r.Expect("agent.handoff", `{}`, `{"via":"return"}`)
	})
}

func TestASlowTurnIsCoveredAndTheNextWaits(t *testing.T) {
	agent := &remote{turns: []turn{opening, {delay: 30 * time.Second, says: "Stale."}, {says: "Got both."}}}
	run(t, team, agent, func(r *calltest.Rig) {
		handOver(r)
		r.Speak("it was stolen", 400*time.Millisecond)
		time.Sleep(10 * time.Second)
		r.Speak("on Monday", 400*time.Millisecond)
		r.RestFor(20 * time.Second)
		r.Lines("transcript", r.Transcript()[2:], "caller: it was stolen", "Claims: One moment, please.",
			"caller: on Monday", "Claims: One moment, please.", "Claims: One moment, please.", "Claims: Got both.")
		r.Lines("the agent heard", agent.heard()[1:], "it was stolen", "on Monday")
		r.Expect("model.error")
	})
}

func TestATurnThatNeverEndsIsAFailure(t *testing.T) {
	run(t, team, &remote{turns: []turn{opening, {delay: 70 * time.Second}}}, func(r *calltest.Rig) {
		handOver(r)
		r.Speak("it was stolen", 400*time.Millisecond)
		r.RestFor(20 * time.Second)
		r.Expect("model.error", `{"reason":"remote agent: it did not finish its turn within 1m0s"}`)
		r.Expect("agent.handoff", `{}`, `{"via":"return"}`)
	})
}

func TestBargeInStopsTheVoiceAndIsReported(t *testing.T) {
	agent := &remote{turns: []turn{{says: "What happened, where, and at what time?"}, {says: "Go on."}}}
	run(t, team, agent, func(r *calltest.Rig) {
		askForClaims(r)
		r.Hears("Claims", 300*time.Millisecond)
		r.Ask("wait")
		said := r.Transcript()
		r.Lines("transcript", said[1:], "Claims: What…", "caller: wait", "Claims: Go on.")
		if !strings.HasSuffix(said[1], "—") || strings.Contains(said[1], "time") || !strings.Contains(agent.metadata(1), `"interrupted":true`) {
			r.T.Errorf("said %q, and sent %s", said[1], agent.metadata(1))
		}
	})
}

// At each step the caller speaks, or the model's socket drops. The agent must
// hear each turn once, on one task, and its value must come back.
func TestDisturbedAtAnyMoment(t *testing.T) {
	disturbances := map[string]func(*calltest.Rig){
		"speech": func(r *calltest.Rig) { r.Speak("hello", 300*time.Millisecond) },
		"drop": func(r *calltest.Rig) {
			for _, s := range r.Server.Sessions() {
				s.Drop()
			}
		},
	}
	for name, disturb := range disturbances {
		for at := 1100 * time.Millisecond; at < 3*time.Second; at += 400 * time.Millisecond {
			t.Run(name+"/"+at.String(), func(t *testing.T) {
				last := done
				last.delay = 500 * time.Millisecond
				agent := &remote{turns: []turn{opening, last}}
				run(t, team, agent, func(r *calltest.Rig) {
					handOver(r)
					r.Speak("it was stolen", 400*time.Millisecond)
					time.Sleep(at)
					disturb(r)
					r.RestFor(8 * time.Second)
					if said := r.Transcript(); said[2] == "caller: [untranscribed]" { // its text went with the socket
						r.Lines("transcript", said[3:], "Claims: What happened?")
						r.Ask("it was stolen")
					}
					r.Lines("the agent heard", agent.heard(), "I have a claim", "it was stolen…")
					r.Expect("handoff_return_handler", `{"mappedFields":["claim_ref"]}`)
					if agent.taskCount() != 1 {
						r.T.Errorf("tasks %v", agent.tasks)
					}
				})
			})
		}
	}
}

func TestAHugeAnswerIsCutAtASentence(t *testing.T) {
	run(t, team, &remote{turns: []turn{{says: strings.Repeat("This is clause nine. ", 20_000)}}}, func(r *calltest.Rig) {
		handOver(r)
		if said := r.Transcript()[1]; len(said) < 1900 || len(said) > 2010 || !strings.HasSuffix(said, "nine.") {
			r.T.Errorf("said %d bytes: %.40s", len(said), said)
		}
	})
}

func TestWithNoWayBackTheAgentKeepsTheCaller(t *testing.T) {
	agent := &remote{turns: []turn{done, opening}}
	run(t, `agents: [{name: Claims, voice: cedar, greeting: Hello., a2a: {url: "http://claims"}, gather: [claim_id]}]`, agent, func(r *calltest.Rig) {
		r.Rest()
		r.Ask("a claim")
		r.Ask("another")
		r.Lines("transcript", r.Transcript(), "Claims: …", "caller: a claim", "Claims: Your claim is C7.", "caller: another", "Claims: What happened?")
		r.Expect("fields.updated", `{"fields":{"claim_id":"C7"}}`)
		r.HangUp()
		time.Sleep(8 * time.Second)
		if agent.taskCount() != 2 || agent.cancelled != 1 {
			r.T.Errorf("tasks %v, of which %d cancelled", agent.tasks, agent.cancelled)
		}
	})
}

func TestARefusedReturnIsNotTriedForEver(t *testing.T) {
	run(t, "limits: {max_handoffs: 1}"+team, &remote{turns: []turn{opening, done, opening}}, func(r *calltest.Rig) {
		handOver(r)
		r.Ask("it was stolen")
		r.Ask("another")
		r.Lines("transcript", r.Transcript()[3:], "Claims: Your claim is C7.", "Claims: Sorry, I could not hand you back…", "caller: another", "Claims: What happened?")
		r.Expect("agent.handoff_failed", `{"reason":"limit"}`)
	})
}

func TestWordsMeantForTheNextAgentAreNotSent(t *testing.T) {
	agent := &remote{turns: []turn{opening}}
	run(t, team, agent, func(r *calltest.Rig) {
		handOver(r)
		r.Speak("my secret", 400*time.Millisecond)
		time.Sleep(200 * time.Millisecond)
		if err := r.Call.Handoff(call.HandoffRequest{Name: "Desk"}); err != nil {
			r.T.Fatal(err)
		}
		r.RestFor(8 * time.Second)
		r.Lines("the agent heard", agent.heard(), "I have a claim")
		r.Lines("transcript", r.Transcript()[2:], "caller: my secret", "Desk: …")
	})
}
