package call_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const (
	booking = `A tools: [{name: book, parameters: {type: object, properties: {day: {type: integer}}, required: [day]},
      operations: [{http: {url: "http://hooks/book", timeout: 3s}}, {set: {userdata.ref: "{{result.ref}}"}}]}]`
	showsRef = "B instructions: Ref <{{userdata.ref}}>."
)

var (
	book   = scripted.Call("book", `{"day":1}`)
	booked = fmt.Sprintf(`{"mark":%q,"ref":"R7"}`, calltest.ToolMark("A"))
)

// service answers after a wait, and counts its requests.
func service(wait time.Duration, status int, hits *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		hits.Add(1)
		select {
		case <-time.After(wait):
			w.WriteHeader(status)
			_, _ = w.Write([]byte(booked))
		case <-request.Context().Done():
		}
	}
}

func expectHits(r *calltest.Rig, hits *atomic.Int32, want int32) {
	r.T.Helper()
	if hits.Load() != want {
		r.T.Errorf("the service had %d requests, want %d", hits.Load(), want)
	}
}

func TestInterruptingAConfirmationDoesNotUndoOrRepeatTheTool(t *testing.T) {
	var hits atomic.Int32
	calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Profile: scripted.Standard, Webhook: service(100*ms, 200, &hits)}, func(r *calltest.Rig) {
		r.Reply("A", do(book), do(say("It is booked for you", 3*time.Second)))
		r.Speak("book it", 400*ms)
		r.Hears("A", 500*ms)
		r.Ask("thanks")
		expectHits(r, &hits, 1)
		r.Lines("the results", results(r, "A"), booked)
		r.Expect("userdata.updated", `{"keys":["ref"],"values":{"ref":"R7"}}`)
		r.Expect("tool.called", `{"name":"book","status":"ok","duration_ms":100}`)
	})
}

func TestAToolOutlivesItsSession(t *testing.T) {
	var hits atomic.Int32
	calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Profile: scripted.Standard, Webhook: service(2*time.Second, 200, &hits)}, func(r *calltest.Rig) {
		r.Reply("A", do(book))
		r.Speak("book it", 400*ms)
		r.Until("the request", func() bool { return hits.Load() == 1 })
		r.Session("A").Drop()
		r.Rest()
		expectHits(r, &hits, 1)
		r.Lines("the new session's history", calltest.Items(r.Knew("A")), "user: book it", `system: You called the tool "book"…`, `system: You called the tool "book"…`)
		expectIn(r, "the outcome", r.Knew("A").Last().Text, booked)
		r.Lines("the caller heard", r.Heard(), "A 400ms")
	})
}

func TestAToolRunsToItsEndAfterTheCallerHasGone(t *testing.T) {
	var hits atomic.Int32
	calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Webhook: service(2*time.Second, 200, &hits)}, func(r *calltest.Rig) {
		r.Reply("A", do(book))
		r.Speak("book it", 400*ms)
		r.Until("the request", func() bool { return hits.Load() == 1 })
		r.HangUp()
		r.Expect("userdata.updated", `{"keys":["ref"]}`)
	})
}

func TestABargeInThatCutsTheSummaryOffStopsTheHandoff(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "context: summary"), Profile: scripted.Field}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Speak("billing", 400*ms)
		r.Until("the early session", func() bool { return len(r.Sessions("B")) > 0 })
		r.Ask("no wait")
		r.Expect("agent.handoff_failed", `{"reason":"interrupted","phase":"request"}`)
		r.Lines("the record", r.Transcript(), "caller: billing", "caller: no wait", "A: A answers NO WAIT")
		r.CheckResults()
		if b := r.Session("B").Record(); !b.Closed || len(b.Replies) > 0 {
			t.Errorf("B's session: closed %v, %d replies", b.Closed, len(b.Replies))
		}
	})
}

func TestAToolThatFailsGivesOneErrorAndTheModelSpeaks(t *testing.T) {
	for _, test := range []struct {
		name   string
		reply  scripted.Reply
		wait   time.Duration
		status int
		hits   int32
		says   string
	}{
		{"it times out", do(book), time.Hour, 200, 1, "3s"},
		{"it returns 500", do(book), 0, 500, 1, "500"},
		{"it does not exist", do(scripted.Call("cook", "{}")), 0, 200, 0, "no such tool"},
		{"its arguments are cut", do(scripted.Call("book", `{"day":1`)), 0, 200, 0, "JSON"},
		{"an argument has the wrong type", do(scripted.Call("book", `{"day":"1"}`)), 0, 200, 0, "day"},
		{"the model runs out of tokens", scripted.Reply{Parts: []scripted.Part{book}, Outcome: scripted.Incomplete}, 0, 200, 0, "cut off"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var hits atomic.Int32
			calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Profile: scripted.Standard, Webhook: service(test.wait, test.status, &hits)}, func(r *calltest.Rig) {
				r.Reply("A", test.reply)
				r.Speak("book it", 400*ms)
				r.RestFor(4 * time.Second)
				expectHits(r, &hits, test.hits)
				r.CheckResults()
				expectIn(r, "the result", strings.Join(results(r, "A"), ""), `"error"`, test.says)
				r.Lines("the caller heard", r.Heard(), "A 400ms")
				r.Expect("userdata.updated")
			})
		})
	}
}

func TestAListCanHandleAStatusItself(t *testing.T) {
	const tool = `A tools: [{name: book, reply: {found: "{{userdata.found}}"}, operations: [{http: {url: "http://hooks/"}},
      {set: {userdata.found: true}}, {when: status == 404, set: {userdata.found: false}}]}]`
	for status, want := range map[int]string{200: `{"found":true}`, 404: `{"found":false}`, 500: `{"body":…`} {
		calltest.Run(t, calltest.Config{Team: pair(t, "", tool), Webhook: service(0, status, new(atomic.Int32))}, func(r *calltest.Rig) {
			r.Reply("A", do(book))
			r.Ask("find it")
			r.Lines(fmt.Sprint("the result of ", status), results(r, "A"), want)
		})
	}
}

func TestAToolInTheSameReplyFinishesBeforeTheHandoff(t *testing.T) {
	for _, reply := range []scripted.Reply{do(book, toB), do(toB, book)} {
		var hits atomic.Int32
		config := calltest.Config{Team: pair(t, "when: userdata.ref != nil", booking, showsRef), Profile: scripted.Standard, Webhook: service(500*ms, 200, &hits)}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Reply("A", reply)
			r.Ask("book it")
			expectHits(r, &hits, 1)
			r.Expect("agent.handoff", `{"inserted":{"userdata.ref":"R7"}}`)
			expectIn(r, "B's instructions", r.Knew("B").Instructions, "Ref <R7>.")
			r.Lines("B's history", calltest.Items(r.Knew("B")), "user: book it")
			if replies := len(r.Replies("A")); replies != 1 {
				t.Errorf("A replied %d times", replies)
			}
		})
	}
}

func TestTheFirstValidHandoffWins(t *testing.T) {
	team := calltest.Team(t, `agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: b, when: "false"}, {name: C, description: c}, {name: D, description: d}]}
  - {name: B, voice: cedar}
  - {name: C, voice: ash}
  - {name: D, voice: sage}`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB, scripted.Call("handoff_to_c", ""), scripted.Call("handoff_to_d", "")))
		r.Ask("anyone")
		r.Expect("agent.handoff_failed", `{"to_name":"B","reason":"condition"}`, `{"to_name":"D","reason":"busy"}`)
		r.Lines("the caller heard", r.Heard(), "C 400ms")
	})
}

func TestATargetThatCallsToolsItLacksStaysAndSpeaks(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Reply("B", do(toB, book))
		r.Ask("billing")
		r.Lines("B's results", results(r, "B"), `{"error":"you have no such tool"}`, `{"error":"you have no such tool"}`)
		r.Lines("the caller heard", r.Heard(), "B 400ms")
		r.Expect("agent.handoff", `{"silence_ms":null}`)
	})
}

func TestTheTargetsToolWaitsForTheLineAndGoesWithItsOpening(t *testing.T) {
	var hits atomic.Int32
	config := calltest.Config{Team: pair(t, "", "B"+booking[1:]), Profile: scripted.Standard, Webhook: service(0, 200, &hits)}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Reply("A", do(say("A long goodbye", 5*time.Second), toB))
		r.Reply("B", do(book))
		r.Speak("book it", 400*ms)
		r.Hears("A", 3*time.Second)
		r.Ask("no do not")
		expectHits(r, &hits, 0)
		r.Lines("B's results", results(r, "B"), `{"error":"not run…`)
		expectAnswered(r)
	})
}

func TestAHandoffWaitsForAToolThatNeverReturnsAndTheAPIIsRefused(t *testing.T) {
	var hits atomic.Int32
	calltest.Run(t, calltest.Config{Team: pair(t, "", booking), Webhook: service(time.Hour, 200, &hits)}, func(r *calltest.Rig) {
		r.Reply("A", do(book, toB))
		r.Speak("book it", 400*ms)
		time.Sleep(2 * time.Second)
		if err := r.Call.Handoff(call.HandoffRequest{Name: "B"}); !errors.Is(err, call.ErrBusy) {
			t.Errorf("the API's handoff gave %v", err)
		}
		r.Rest()
		r.Expect("tool.called", `{"status":"error","duration_ms":3000}`)
		r.Expect("agent.handoff", `{"via":"handoffs"}`)
	})
}

func TestAnOperationHandsOffWithWhatItsToolFound(t *testing.T) {
	const tool = `A tools: [{name: book, operations: [{http: {url: "http://hooks/"}},
      {when: result.ref, handoff: {name: B, context: none, summary: "Booked as {{result.ref}}"}}, {set: {userdata.after: true}}]}]`
	calltest.Run(t, calltest.Config{Team: pair(t, "", tool), Webhook: service(0, 200, new(atomic.Int32))}, func(r *calltest.Rig) {
		r.Reply("A", do(book))
		r.Ask("book it")
		r.Expect("agent.handoff", `{"via":"operation","summary":"Booked as R7"}`)
		r.Expect("userdata.updated")
		r.Lines("the caller heard", r.Heard(), "B 400ms")
	})
}

func TestOnEnterRunsBeforeTheTemplatesAreFilled(t *testing.T) {
	const lookUp = ` on_enter: [{http: {url: "http://hooks/"}}, {set: {userdata.ref: "{{result.ref}}-{{system_vars.agent}}"}}]`
	config := calltest.Config{Team: pair(t, "", "A"+lookUp, "A greeting: Hello {{userdata.ref}}", "B"+lookUp, showsRef), Webhook: service(300*ms, 200, new(atomic.Int32))}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Rest()
		expectIn(r, "the greeting", r.Knew("A").Instructions, "Hello R7-A")
		r.Reply("A", do(toB))
		r.Ask("billing")
		expectIn(r, "B's instructions", r.Knew("B").Instructions, "Ref <R7-B>.")
	})
}

func TestAnAgentThatHandsOnAtOnceIsNeverHeard(t *testing.T) {
	team := calltest.Team(t, `agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: b}]}
  - {name: B, voice: cedar, on_enter: [{handoff: C}]}
  - {name: C, voice: ash}`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Goodbye", 2*time.Second), toB))
		r.Ask("billing")
		r.Lines("the caller heard", r.Heard(), "A 2s", "C 400ms")
		r.Expect("agent.handoff", `{"to_name":"B","silence_ms":null}`, `{"to_name":"C","via":"operation","silence_ms":160}`)
	})
}

func TestAModelThatCallsToolsWithoutEndIsMadeToSpeak(t *testing.T) {
	config := calltest.Config{Team: pair(t, "", "A tools: [{name: think}]")}
	config.Script = func(_ string, c scripted.Context) (scripted.Reply, bool) {
		return do(scripted.Call("think", "")), c.ToolChoice != "none"
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("well")
		if !slices.Contains(r.Transcript(), "A: A answers WELL") {
			t.Errorf("the record is %q", r.Transcript())
		}
	})
}

func TestASlowOnEnterOfTheFirstAgentDoesNotEndTheCall(t *testing.T) {
	team := pair(t, "", "A greeting: Hello", `A on_enter: [{http: {url: "http://hooks/"}}]`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard, Webhook: slowHook(6*time.Second, "{}")}, func(r *calltest.Rig) {
		time.Sleep(20 * time.Second)
		r.Expect("call.ended")
		r.Lines("heard", r.Heard(), "A 400ms")
	})
}

func TestAToolResultThatCrossesTheEndOfATurnIsSpoken(t *testing.T) {
	team := pair(t, "", `A tools: [{name: look, operations: [{http: {url: "http://hooks/"}}]}]`)
	for d := 1700 * ms; d < 2300*ms; d += 50 * ms {
		t.Run(d.String(), func(t *testing.T) {
			calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Field, Webhook: slowHook(d, `{"balance":"FORTY"}`)}, func(r *calltest.Rig) {
				r.Reply("A", do(scripted.Call("look", "")))
				r.Speak("balance", 400*ms)
				r.Until("the call", func() bool { x := r.Replies("A"); return len(x) == 1 && x[0].Status == "completed" })
				time.Sleep(time.Second)
				r.Speak("hello", 400*ms)
				r.RestFor(15 * time.Second)
				if !r.Knew("A").Mentions("FORTY") {
					t.Error("no reply was made with the result")
				}
			})
		})
	}
}

func TestTheOnEnterOfAFailedHandoffHoldsNothingUp(t *testing.T) {
	team := pair(t, "", `B on_enter: [{http: {url: "http://hooks/", timeout: 20s}}]`, `A tools: [{name: bye, operations: [{hang_up: true}]}]`)
	calltest.Run(t, calltest.Config{Team: team, Profile: scripted.Standard, Webhook: slowHook(19*time.Second, "{}")}, func(r *calltest.Rig) {
		r.Reply("A", do(toB), do(say("Sorry", 400*ms)), do(scripted.Call("bye", "")))
		r.Speak("billing", 400*ms)
		r.Await("agent.handoff_failed")
		r.Hears("A", 400*ms)
		r.Speak("goodbye", 400*ms)
		at := time.Now()
		r.Until("the hang-up", func() bool { return r.Line.Closes() > 0 })
		if wait := time.Since(at); wait > 4*time.Second {
			t.Errorf("the caller sat in silence for %v", wait)
		}
	})
}

func TestTypingKeysAndOperatorsAcrossARunningTool(t *testing.T) {
	for at := time.Duration(0); at < 3*time.Second; at += 300 * ms {
		for _, what := range []string{"type", "api", "digit", "apifail", "digitfail"} {
			config := calltest.Config{Team: pair(t, `digit: "1"`, `A tools: [{name: look, operations: [{http: {url: "http://hooks/"}}]}]`), Profile: scripted.Standard, Webhook: slowHook(400*ms, `{"v":"FORTY"}`)}
			config.DivertsCaller = strings.HasPrefix(what, "digit") // a key silences the line for a moment
			if strings.HasSuffix(what, "fail") {
				config.Faults = faultsOf("B", 9, scripted.Faults{RefuseUpdate: true})
			}
			t.Run(what+at.String(), func(t *testing.T) {
				calltest.Run(t, config, func(r *calltest.Rig) {
					r.Rest()
					r.Reply("A", do(scripted.Call("look", "")))
					r.Speak("balance", 400*ms)
					time.Sleep(at)
					switch strings.TrimSuffix(what, "fail") {
					case "type":
						_ = r.Call.Say("typed")
					case "api":
						_ = r.Call.Handoff(call.HandoffRequest{Name: "B"})
					default:
						r.Line.Press("1")
					}
					r.RestFor(5 * time.Second)
					r.CheckResults()
					record := r.Transcript()
					if len(record) == 0 || strings.HasPrefix(record[len(record)-1], "caller") || strings.HasSuffix(record[len(record)-1], "—") {
						t.Errorf("unanswered: %q", record)
					}
					if n := strings.Count(strings.Join(record, "|"), "caller: balance"); n != 1 && !strings.HasPrefix(what, "digit") {
						t.Errorf("%d times: %q", n, record)
					}
				})
			})
		}
	}
}
