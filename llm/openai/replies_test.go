package openai

import (
	"fmt"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

var monologue = scripted.Options{Profile: scripted.Standard, Script: always(scripted.Do(scripted.Say("0123456789", 10*time.Second)))}

func TestHowRepliesEnd(t *testing.T) {
	say, call := scripted.Say("Hello.", time.Second), scripted.Call("refund", `{"a":`)
	for name, test := range map[string]struct {
		outcome scripted.Outcome
		parts   []scripted.Part
		err     string
		called  int
	}{
		"empty":                      {scripted.Completed, nil, "", 0},
		"failed":                     {scripted.Failed, []scripted.Part{say}, "the reply failed", 0},
		"in text":                    {scripted.TextOnly, []scripted.Part{say}, "in text, with no audio", 0},
		"in text, with a call":       {scripted.TextOnly, []scripted.Part{say, call}, "", 1},
		"incomplete, after speech":   {scripted.Incomplete, []scripted.Part{say}, "", 0},
		"incomplete, inside a call":  {scripted.Incomplete, []scripted.Part{call}, "max_output_tokens", 0},
		"a call that does not parse": {scripted.Completed, []scripted.Part{call}, "", 1},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, 1, scripted.Options{Script: always(scripted.Reply{Parts: test.parts, Outcome: test.outcome})})
			s := r.opening()
			done := sessiontest.Await[llm.ReplyDone](s)
			want(t, "silent", done.Silent, len(test.parts) == 0)
			want(t, "cut short", done.CutShort == "max_output_tokens", test.outcome == scripted.Incomplete)
			if test.err == "" {
				want(t, "error", done.Err, nil)
			} else {
				wantError(t, done.Err, test.err, false)
			}
			want(t, "calls", len(sessiontest.All[llm.ToolCalled](s)), test.called)
			time.Sleep(time.Second)
			if test.outcome == scripted.TextOnly {
				want(t, "the model remembers unheard text", r.used().Record().Mentions("Hello."), false)
			}
		})
	}
}

func TestRespond(t *testing.T) {
	bubble(t, "a call cut off by the caller is not reported", func(t *testing.T) {
		call := scripted.Part{Tool: "handoff_to_b", Arguments: `{"summary":"long"}`, Length: 2 * time.Second}
		s := newRig(t, 1, scripted.Options{Profile: scripted.Standard, Script: always(scripted.Do(call))}).opening()
		sessiontest.Await[llm.ToolStarted](s)
		s.Play(audio.PCMU, callerTone, 200*time.Millisecond)
		want(t, "cancelled", sessiontest.Await[llm.ReplyDone](s).Cancelled, true)
		want(t, "calls", len(sessiontest.All[llm.ToolCalled](s)), 0)
	})
	bubble(t, "the server's own reply serves", func(t *testing.T) {
		r := newRig(t, 1, standard)
		s := r.open(setupOf(talk(2)...))
		s.Listen(tone.Make(audio.PCMU, callerTone, time.Second))
		s.Listen(tone.Make(audio.PCMU, tone.Silence, time.Second))
		s.Respond(llm.Prompt{})
		time.Sleep(10 * time.Second)
		record := r.used().Record()
		want(t, "errors", fmt.Sprint(record.Errors), "[conversation_already_has_active_response]")
		want(t, "replies", len(record.Replies), 1)
		want(t, "problems", len(sessiontest.All[llm.Problem](s)), 0)
		sessiontest.Await[llm.ReplyDone](s)
		s.Respond(llm.Prompt{})
		sessiontest.Await[llm.ReplyDone](s)
	})
	bubble(t, "the prompt is added to the instructions", func(t *testing.T) {
		r := newRig(t, 1, standard)
		s := r.open(setupOf())
		s.Respond(llm.Prompt{Cue: "Open.", NoTools: true})
		sessiontest.Await[llm.ReplyDone](s)
		c := r.used().Record().Replies[0].Context
		want(t, "instructions", c.Instructions, "You handle billing.\n\nOpen.")
		want(t, "tool choice", c.ToolChoice, "none")
	})
	bubble(t, "Cancel also drops a waiting request", func(t *testing.T) {
		r := newRig(t, 1, monologue)
		s := r.opening()
		s.Cancel()
		s.Respond(llm.Prompt{})
		s.Cancel()
		time.Sleep(10 * time.Second)
		want(t, "requests", len(r.sent("response.create")), 1)
		want(t, "cancels", len(r.sent("response.cancel")), 1)
	})
}

func TestCut(t *testing.T) {
	bubble(t, "waits for the end of the reply", func(t *testing.T) {
		r := newRig(t, 1, monologue)
		s := r.opening()
		id := sessiontest.Await[llm.Audio](s).ItemID
		s.Cut(id, 3*time.Second)
		s.Cut(id, 2*time.Second)
		s.Cut(id, 4*time.Second)
		time.Sleep(5 * time.Second)
		want(t, "text", r.used().Record().Last().Text, "01")
		want(t, "truncates", len(r.sent("conversation.item.truncate")), 1)
	})
	bubble(t, "never passes the audio received", func(t *testing.T) {
		r := newRig(t, 1, monologue)
		s := r.opening()
		id := sessiontest.Await[llm.Audio](s).ItemID
		s.Cancel()
		s.Cut(id, time.Minute)
		time.Sleep(5 * time.Second)
		item := r.used().Record().Last()
		want(t, "truncated", item.Truncated, true)
		want(t, "length", item.Audio, audio.PCMU.Duration(len(s.Sound())))
	})
	bubble(t, "sends nothing for what was heard whole, is gone or never was", func(t *testing.T) {
		r := newRig(t, 1, monologue)
		s := r.opening()
		id := sessiontest.Await[llm.Audio](s).ItemID
		sessiontest.Await[llm.ReplyDone](s)
		for _, heard := range []time.Duration{10 * time.Second, 0, 0, time.Second} {
			s.Cut(id, heard)
		}
		s.Cut("unknown", time.Second)
		time.Sleep(time.Second)
		want(t, "truncates", len(r.sent("conversation.item.truncate")), 0)
		want(t, "deletes", len(r.sent("conversation.item.delete")), 1)
	})
}
