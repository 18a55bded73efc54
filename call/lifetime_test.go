package call_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

func TestAHangUpInEachPhaseOfASwitchIsItsOutcome(t *testing.T) {
	for phase, after := range map[string]time.Duration{"request": 1200 * ms, "connect": 1900 * ms, "seed": 2600 * ms, "first_audio": 3300 * ms} {
		t.Run(phase, func(t *testing.T) {
			profile := scripted.Profile{Connect: time.Second, Arguments: 500 * ms, FirstAudio: 0}
			config := calltest.Config{Team: pair(t, ""), Profile: profile, Warm: -1, Faults: faultsOf("B", 1, scripted.Faults{ConfirmDelay: time.Second})}
			calltest.Run(t, config, func(r *calltest.Rig) {
				r.Reply("A", do(toB))
				r.Reply("B", scripted.Reply{Outcome: scripted.Stall})
				r.Speak("billing", 400*ms)
				time.Sleep(after)
				r.HangUp()
				r.Expect("agent.handoff_failed", `{"reason":"hangup","phase":"`+phase+`"}`)
			})
		})
	}
}

func TestACallEndsAtEachOfItsLimits(t *testing.T) {
	for name, test := range map[string]struct {
		config calltest.Config
		act    func(*calltest.Rig)
		event  string
	}{
		"it never connects": {calltest.Config{Unconnected: true}, nil, `{"reason":"connection_lost","duration_ms":15000}`},
		"its line dies":     {calltest.Config{}, func(r *calltest.Rig) { r.Line.Signal(call.Lost) }, `{"reason":"connection_lost"}`},
		"nobody speaks":     {calltest.Config{}, nil, `{"reason":"idle","duration_ms":120000}`},
		"it is on hold": {calltest.Config{Options: call.Options{MaxDuration: 3 * time.Minute}},
			func(r *calltest.Rig) { r.Line.Signal(call.Held) }, `{"reason":"max_duration","duration_ms":180000}`},
		"the API hangs up":    {calltest.Config{}, func(r *calltest.Rig) { r.Call.HangUp() }, `{"reason":"api"}`},
		"another node has it": {calltest.Config{}, func(r *calltest.Rig) { r.Call.Abandon() }, `{"reason":"node_lost"}`},
		"the engine stops": {calltest.Config{}, func(r *calltest.Rig) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := r.Engine.Shutdown(ctx); err == nil || !errors.Is(r.Engine.Admit(call.Request{}), call.ErrDraining) {
				r.T.Errorf("Shutdown gave %v", err)
			}
		}, `{"reason":"shutdown","duration_ms":1000}`},
	} {
		t.Run(name, func(t *testing.T) {
			test.config.Team = pair(t, "")
			calltest.Run(t, test.config, func(r *calltest.Rig) {
				if test.act != nil {
					test.act(r)
				}
				<-r.Call.Done()
				r.Expect("call.ended", test.event)
				if err := r.Call.Say("hello"); !errors.Is(err, call.ErrEnded) || r.Engine.Active() != 0 {
					t.Errorf("afterwards Say gave %v, with %d calls active", err, r.Engine.Active())
				}
			})
		})
	}
}

type brokenLine struct {
	*calltest.Line
	broken *atomic.Bool
}

func (l brokenLine) Read(frame []byte) {
	if l.broken.Load() {
		panic("a bug")
	}
	l.Line.Read(frame)
}

func TestAPanicEndsOneCall(t *testing.T) {
	var broken atomic.Bool
	config := calltest.Config{Team: pair(t, ""), Panics: true, Leg: func(line *calltest.Line) call.Leg { return brokenLine{line, &broken} }}
	calltest.Run(t, config, func(r *calltest.Rig) {
		r.Ask("one")
		broken.Store(true)
		<-r.Call.Done()
		r.Expect("call.ended", `{"reason":"internal"}`)
	})
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, ""), Options: call.Options{MaxCalls: 1}}, func(r *calltest.Rig) {
		_, full := r.Engine.Start(calltest.NewLine(audio.PCMU), call.Request{})
		huge := map[string]any{"a": strings.Repeat("x", 128<<10)}
		for i, test := range [][2]error{
			{full, call.ErrFull},
			{r.Engine.Admit(call.Request{Userdata: huge}), call.ErrTooLarge},
			{r.Call.PatchUserdata(r.T.Context(), huge), call.ErrTooLarge},
			{r.Call.Say(" "), call.ErrInvalid},
			{r.Call.Say(strings.Repeat("x", 16<<10+1)), call.ErrTooLarge},
			{r.Call.Handoff(call.HandoffRequest{Name: "C"}), call.ErrUnknownAgent},
			{r.Call.Handoff(call.HandoffRequest{Name: "A"}), call.ErrInvalid},
			{r.Call.Handoff(call.HandoffRequest{Name: "B", Context: "all"}), call.ErrInvalid},
			{r.Call.Handoff(call.HandoffRequest{Name: "B", Context: "summary"}), call.ErrInvalid},
			{r.Call.Handoff(call.HandoffRequest{Name: "B", RecentTurns: new(2)}), call.ErrInvalid},
			{r.Call.Handoff(call.HandoffRequest{Name: "B", Context: "none", RecentTurns: new(0)}), call.ErrInvalid},
		} {
			if !errors.Is(test[0], test[1]) {
				t.Errorf("request %d gave %v, want %v", i, test[0], test[1])
			}
		}
	})
}

func TestUserdataIsReadAfreshForAHandoff(t *testing.T) {
	config := calltest.Config{
		Team:    pair(t, "", "B instructions: '{{userdata}}'"),
		Request: call.Request{Userdata: map[string]any{"id": json.Number("12345678901234567890"), "gone": 1, "at": map[string]any{"city": "Rome", "old": 1}}},
	}
	calltest.Run(t, config, func(r *calltest.Rig) {
		if err := r.Call.PatchUserdata(r.T.Context(), map[string]any{"at": map[string]any{"old": nil, "zip": "00100"}}); err != nil {
			r.T.Fatal(err)
		}
		r.SetUserdata("tier", json.RawMessage(`"gold"`))
		r.SetUserdata("gone", nil)
		r.Reply("A", do(toB))
		r.Ask("billing")
		expectIn(r, "B's instructions", r.Knew("B").Instructions, `{"at":{"city":"Rome","zip":"00100"},"id":12345678901234567890,"tier":"gold"}`)
	})
}

func TestAStoreThatHangsDelaysAHandoffByATenthOfASecond(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: pair(t, "", showsRef, "turns: {speculate: false}"), Request: call.Request{Userdata: map[string]any{"ref": "R1"}}}, func(r *calltest.Rig) {
		r.Hang()
		r.Reply("A", do(toB))
		r.Ask("billing")
		expectIn(r, "B's instructions", r.Knew("B").Instructions, "Ref <R1>.")
		if wait := r.Replies("B")[0].Started.Sub(r.Replies("A")[0].Ended); wait != 100*ms {
			t.Errorf("the handoff waited %v", wait)
		}
	})
}
