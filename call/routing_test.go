package call_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

// pingPong hands on whenever it may call a tool.
func pingPong(agent string, c scripted.Context) (scripted.Reply, bool) {
	return do(map[string]scripted.Part{"A": toB, "B": toA}[agent]), c.ToolChoice != "none"
}

func TestAgentsThatAlwaysHandOnStopAndSomeoneAnswers(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", "limits: {max_handoffs: 5}"), Profile: scripted.Standard, Script: pingPong}, func(r *calltest.Rig) {
		r.Ask("one")
		r.Expect("agent.handoff", "{}", "{}", "{}")
		r.Ask("two") // which allows three more, but the call has only two left
		r.Expect("agent.handoff", "{}", "{}", "{}", "{}", "{}")
		r.Expect("agent.handoff_failed", `{"reason":"limit","phase":"request"}`, `{"reason":"limit"}`)
		r.Lines("the record", r.Transcript(), "caller: one", "B: B answers ONE", "caller: two", "B: B answers TWO")
	})
}

func TestTwentyHopsWithACallerWhoSpeaksAndSessionsThatTalkOn(t *testing.T) {
	// Late text keeps each retired session open, and so able to misbehave.
	config := calltest.Config{Team: pair(t, "context: none", "x-tools: &tools [{name: spend, operations: [{set: {userdata.spent: true}}]}]", "A tools: *tools", "B tools: *tools")}
	config.Faults = func(string, int, scripted.Context) scripted.Faults {
		return scripted.Faults{TranscriptionDelay: time.Second}
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		var want []string
		for hop := range 20 {
			from, to, call := "A", "B", toB
			if hop%2 == 1 {
				from, to, call = "B", "A", toA
			}
			r.Reply(from, do(call))
			r.Speak(fmt.Sprint("hop ", hop), 200*ms)
			r.Hears(to, 100*ms)
			if retired := r.Session(from); retired.Closed() {
				r.T.Fatal("the session closed too soon to test anything")
			} else {
				retired.Push(do(say("Still here", time.Second), scripted.Call("spend", "{}")))
			}
			r.RestFor(1200 * ms)
			want = append(want, to+" 400ms")
		}
		r.Lines("the caller heard", r.Heard(), want...)
		r.Expect("tool.called")
		open := 0
		for _, record := range r.Server.Records() {
			if record.Configured && !record.Closed {
				open++
			}
		}
		if open != 1 {
			t.Errorf("%d sessions are open", open)
		}
	})
}

func TestNamesInAnyScriptReachTheirOwnTargets(t *testing.T) {
	team := calltest.Team(t, `agents:
  - {name: A, voice: marin, handoffs: [{name: 請求, description: b}, {name: 配送, description: c}]}
  - {name: 請求, voice: cedar}
  - {name: 配送, voice: ash}`)
	for _, name := range []string{"請求", "配送"} {
		calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
			r.Reply("A", do(scripted.Call(agents.HandoffTool(name), "")))
			r.Ask("one")
			r.Lines("the caller heard", r.Heard(), name+" 400ms")
		})
	}
}

func TestAnAgentThatIsHandedBackAnswersThePendingQuestionOnce(t *testing.T) {
	for _, edge := range []string{"", "return: true"} {
		calltest.Run(t, calltest.Config{Team: pair(t, edge, "A greeting: Hello"), Profile: scripted.Standard}, func(r *calltest.Rig) {
			r.Rest()
			r.Reply("A", do(toB))
			r.Ask("billing")
			r.Reply("B", do(toA))
			r.Ask("your hours")
			r.Lines("the record", r.Transcript(), "A: A opens", "caller: billing", "B: B answers BILLING", "caller: your hours", "A: A answers YOUR HOURS")
			if r.Knew("A").Cued {
				t.Error("A was told to greet again")
			}
		})
	}
}

func TestAResumedAgentKeepsItsOwnToolResults(t *testing.T) {
	team := calltest.Team(t, `agents:
  - {name: A, voice: marin, tools: [{name: pay, reply: tool-data-of-A.}], handoffs: [{name: B, description: b, return: true}]}
  - {name: B, voice: cedar}`)
	calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("pay", "")), do(toB))
		r.Ask("pay")
		r.Ask("between")
		r.Reply("B", do(toA))
		r.Ask("back")
		r.Lines("A's history", calltest.Items(r.Knew("A")), "user: pay", `system: You called the tool "pay"…`, "user: back")
		r.Expect("agent.handoff", `{"via":"handoffs"}`, `{"via":"return","resumed":true,"tail_items":1}`)
	})
}

func TestAReturnKeepsTheHistoryInOrder(t *testing.T) {
	team := calltest.Team(t, `
agents:
  - {name: F, voice: ash, handoffs: [{name: A, description: a, context: none, recent_turns: 1}]}
  - {name: A, voice: marin, handoffs: [{name: B, description: b, return: true}]}
  - {name: B, voice: cedar, handoffs: [{name: A, description: a}]}`)
	calltest.Run(t, calltest.Config{Team: team}, func(r *calltest.Rig) {
		r.Ask("one")
		r.Reply("F", do(toA))
		r.Ask("two")
		r.Reply("A", do(toB))
		r.Ask("three")
		r.Reply("B", do(toA))
		r.Ask("four")
		all := strings.Join(calltest.Items(r.Knew("A")), "|")
		if strings.Index(all, "user: one") > strings.Index(all, "user: three") {
			t.Error(all)
		}
	})
}

func TestAnAutoEdgeIsTriedAfterAHandoffThatFailed(t *testing.T) {
	team := calltest.Team(t, `
agents:
  - {name: A, voice: marin, gather: [intent], handoffs: [{name: B, description: b}, {name: C, description: c, auto: true, when: fields.intent == "fraud"}]}
  - {name: B, voice: cedar}
  - {name: C, voice: ash}`)
	calltest.Run(t, calltest.Config{Team: team, Faults: faultsOf("B", 9, scripted.Faults{RefuseUpdate: true})}, func(r *calltest.Rig) {
		r.Reply("A", do(scripted.Call("save_fields", `{"intent":"fraud"}`), toB))
		r.Ask("fraud")
		r.RestFor(8 * time.Second)
		r.Expect("agent.handoff", `{"to_name":"C"}`)
	})
}
