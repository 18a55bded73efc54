package call_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/llm"
)

func TestAToolWrittenInGo(t *testing.T) {
	type result struct {
		Ref string `json:"ref"`
	}
	team := pair(t, "", `A tools: [{name: book, parameters: {type: object, properties: {day: {}}}, operations: [{set: {userdata.ref: "{{result.ref}}"}}]}]`)
	for want, function := range map[string]call.ToolFunc{
		`{"ref":"Ada-1"}`: func(_ context.Context, r call.ToolRequest) (any, error) {
			return result{fmt.Sprint(r.Userdata["name"], "-", r.Args["day"])}, nil
		},
		`{"error":"fully booked"}`:      func(context.Context, call.ToolRequest) (any, error) { return nil, errors.New("fully booked") },
		`{"error":"an internal error"}`: func(context.Context, call.ToolRequest) (any, error) { panic("a bug") },
		`{"error":"context deadline exceeded"}`: func(context.Context, call.ToolRequest) (any, error) {
			time.Sleep(15 * time.Second)
			return nil, nil
		},
	} {
		config := calltest.Config{
			Team: team, Options: call.Options{Tools: map[string]call.ToolFunc{"book": function}}, Panics: true,
			Request: call.Request{Userdata: map[string]any{"name": "Ada"}},
		}
		calltest.Run(t, config, func(r *calltest.Rig) {
			r.Reply("A", do(book))
			r.Speak("book it", 400*ms)
			r.RestFor(11 * time.Second)
			r.Lines("the result", results(r, "A"), want)
			if wrote := len(r.Events("userdata.updated")) > 0; wrote != (want == `{"ref":"Ada-1"}`) {
				t.Errorf("after %s the operations ran: %v", want, wrote)
			}
		})
	}
}

func TestEarlierCallsReachTheFirstAgentAlone(t *testing.T) {
	team := pair(t, "")
	team.Entry.Conversation = agents.Transcript
	recall := func(_ context.Context, _ *agents.Agent, _, from string) []llm.Item {
		return []llm.Item{{Role: llm.Caller, Text: "last week, from " + from}}
	}
	calltest.Run(t, calltest.Config{Team: team, Options: call.Options{Recall: recall}, Request: call.Request{From: "+15550100"}}, func(r *calltest.Rig) {
		r.Reply("A", do(toB))
		r.Ask("billing")
		r.Lines("A's history", calltest.Items(r.Knew("A")), "user: last week, from +15550100", "user: billing")
		expectNeverSent(r, "B", "last week")
	})
}

// toneRecorder notes each change of tone, on either side.
type toneRecorder struct {
	tones  []int
	closed bool
}

func (t *toneRecorder) Record(string, audio.Format) call.Recording { return t }

func (t *toneRecorder) Write(fromCaller, toCaller []byte) {
	for _, frame := range [][]byte{fromCaller, toCaller} {
		if frame != nil && tone.Identify(audio.PCMU, frame) > tone.Silence {
			t.tones = slices.Compact(append(t.tones, tone.Identify(audio.PCMU, frame)))
		}
	}
}

func (t *toneRecorder) Close() { t.closed = true }

func TestARecordingLeavesOutAPrivateAgentsStretch(t *testing.T) {
	recorder := &toneRecorder{}
	calltest.Run(t, calltest.Config{Team: pair(t, "", "B private: true"), Profile: scripted.Standard, Options: call.Options{Recorder: recorder}}, func(r *calltest.Rig) {
		r.Reply("A", do(say("Goodbye", time.Second), toB))
		r.Ask("pay")
		r.Reply("B", do(say("Paid", time.Second), toA))
		r.Ask("my card")
		r.Ask("thanks")
		r.HangUp()
		a := tone.ForVoice("marin")
		if want := []int{tone.FirstFree, a, tone.FirstFree + 2, a}; !slices.Equal(recorder.tones, want) || !recorder.closed {
			t.Errorf("the recording has the tones %v, want %v", recorder.tones, want)
		}
	})
}
