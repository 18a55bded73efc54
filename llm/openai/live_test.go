package openai

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// TestLive takes a real session through a handoff's steps. It is billed for two
// short replies.
func TestLive(t *testing.T) {
	key := os.Getenv("OPENAI_API_KEY")
	if key == "" {
		t.Skip("OPENAI_API_KEY is not set")
	}
	model := New(Config{APIKey: key, Model: "gpt-realtime-2.1-mini", Warm: cold})
	defer model.Close()

	question := llm.Item{ID: "m1", Role: llm.Caller, Text: "Which colour did I order?"}
	setup := llm.Setup{
		Instructions: "Answer in one short English sentence.", Voice: "marin", Language: "en", Format: audio.PCMU,
		History: []llm.Item{question, {ID: "m2", Role: llm.Agent, Speaker: "Front desk", Text: "Let me put you through."}},
	}
	s := sessiontest.Open(t, model)
	s.Prepare(setup)
	setup.History = []llm.Item{{ID: "n1", Role: llm.Note, Text: "The caller ordered a purple chair."}, question}
	s.Prepare(setup)
	s.Respond(llm.Prompt{Cue: "Answer the caller's question.", NoTools: true})
	itemID := sessiontest.Await[llm.Audio](s).ItemID
	done := sessiontest.Await[llm.ReplyDone](s)
	if done.Err != nil || done.Usage.OutputAudioTokens == 0 || !strings.Contains(strings.ToLower(s.Said()), "purple") {
		t.Errorf("said %q and ended as %+v", s.Said(), done)
	}

	s.Cut(itemID, 200*time.Millisecond)
	s.Respond(llm.Prompt{})
	want(t, "error of the reply after a cut", sessiontest.Await[llm.ReplyDone](s).Err, nil)
	if problems := sessiontest.All[llm.Problem](s); len(problems) > 0 {
		t.Errorf("problems: %v", problems)
	}
}
