package gemini

import (
	"os"
	"strings"
	"testing"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/sound/stored"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// TestLive takes a real session through a history, a tool and a spoken turn with
// a note inside it. It is billed for a few short replies.
func TestLive(t *testing.T) {
	key := os.Getenv("GEMINI_API_KEY")
	if key == "" {
		t.Skip("GEMINI_API_KEY is not set")
	}
	s := sessiontest.Open(t, New(Config{APIKey: key}))
	s.Prepare(llm.Setup{
		Instructions: "Call order_colour before you speak of an order. Answer in one short English sentence.", Voice: "Puck", Format: audio.PCMU,
		Tools: []llm.Tool{{Name: "order_colour", Description: "The colour of the caller's order.", Parameters: object{"type": "object"}}},
		History: []llm.Item{
			{ID: "m1", Role: llm.Caller, Text: "Which colour did I order?"},
			{ID: "m2", Role: llm.Agent, Speaker: "Front desk", Text: "Let me put you through."},
		},
	})
	s.Respond(llm.Prompt{})
	call := sessiontest.Await[llm.ToolCalled](s)
	sessiontest.Await[llm.ReplyDone](s)
	s.Answer(call.CallID, `{"colour":"purple"}`)
	s.Respond(llm.Prompt{})
	if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || !strings.Contains(strings.ToLower(s.Said()), "purple") {
		t.Errorf("said %q and ended as %+v", s.Said(), done)
	}

	speech := stored.Apology.Audio(audio.PCMU)
	s.Listen(speech[:min(75, len(speech)/audio.PCMU.FrameSize())*audio.PCMU.FrameSize()])
	s.Add(llm.Item{ID: "n1", Role: llm.Note, Text: "Begin your next reply with the word pineapple."})
	s.Play(audio.PCMU, tone.Silence, 50*audio.FrameDuration)
	if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || !strings.Contains(strings.ToLower(s.Said()), "pineapple") {
		t.Errorf("after a spoken turn, said %q and ended as %+v", s.Said(), done)
	}
	s.Play(audio.PCMU, tone.Silence, transcriptPatience)
	if heard := sessiontest.All[llm.Transcript](s); len(heard) == 0 || heard[0].Text == "" {
		t.Errorf("heard %v", heard)
	}
}
