// Package followertest holds the tests that every [llm.Follower] must pass.
// Its model's traits say which apply.
package followertest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/llmtest"
)

// Start returns a model whose server gives reply's answers. It is called in a
// synctest bubble, and leaves the closing of what it starts to t.Cleanup.
//
// The server transcribes as scripted.ToneText does ("tone 15 tone 16"), and its
// [llmtest.Knowledge].Conversation also has the arguments of each tool call.
type Start func(t *testing.T, reply func(llmtest.Knowledge) llmtest.Reply) llm.Model

// Run runs the contract's tests.
func Run(t *testing.T, start Start) {
	run := func(tests map[string]func(*trial), applies func(llm.Traits) bool) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					trial := &trial{T: t}
					if trial.model = start(t, trial.answer); !trial.model.Traits().Follows {
						t.Fatal("the model's traits do not say that it follows")
					}
					if applies(trial.model.Traits()) {
						test(trial)
					}
				})
			})
		}
	}
	run(following, func(llm.Traits) bool { return true })
	run(forgetting, func(traits llm.Traits) bool { return traits.Forgets })
}

// settling outlasts all that a server has to do.
const settling = 20 * time.Second

var (
	hello  = llmtest.Reply{Text: "Hello there.", Length: time.Second}
	speech = llmtest.Reply{Text: "One two three four five six.", Length: 6 * time.Second}
)

// trial is one test of the contract.
type trial struct {
	*testing.T
	model llm.Model

	mu     sync.Mutex
	script func(llmtest.Knowledge) llmtest.Reply // nil for hello
	asked  []llmtest.Knowledge
}

func (t *trial) answer(k llmtest.Knowledge) llmtest.Reply {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.asked = append(t.asked, k); t.script == nil {
		return hello
	}
	return t.script(k)
}

func (t *trial) serve(script func(llmtest.Knowledge) llmtest.Reply) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.script = script
}

// serveUntil gives reply until the caller has said a tone, and then hello.
func (t *trial) serveUntil(id int, reply llmtest.Reply) {
	t.serve(func(k llmtest.Knowledge) llmtest.Reply {
		if strings.Contains(k.Conversation, words(id)) {
			return hello
		}
		return reply
	})
}

// knew returns the conversation that the latest reply was made from.
func (t *trial) knew() string {
	t.Helper()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.asked) == 0 {
		t.Fatal("the server was asked for no reply")
	}
	return t.asked[len(t.asked)-1].Conversation
}

// wantKnown checks that the latest reply knew each of wanted once, in order, and none of unwanted.
func (t *trial) wantKnown(wanted []string, unwanted ...string) {
	t.Helper()
	text, last := t.knew(), -1
	for _, part := range wanted {
		at := strings.Index(text, part)
		if at <= last || strings.Count(text, part) != 1 {
			t.Fatalf("%q is missing, repeated or out of place in:\n%s", part, text)
		}
		last = at
	}
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Fatalf("%q is still in:\n%s", part, text)
		}
	}
}

// session is a follower and its events.
type session struct {
	llm.Follower
	events *sessiontest.Session
	t      *trial
	format audio.Format
}

func (t *trial) open(format audio.Format, history ...llm.Item) *session {
	t.Helper()
	events := sessiontest.Open(t.T, t.model)
	follower, ok := events.Session.(llm.Follower)
	if !ok {
		t.Fatalf("%T is no follower", events.Session)
	}
	follower.Prepare(llm.Setup{
		Instructions: "You handle billing.", Format: format, History: history, EngineTurns: true,
		Tools: []llm.Tool{{Name: "refund", Description: "Pay back.", Parameters: map[string]any{"type": "object"}}},
	})
	return &session{follower, events, t, format}
}

func words(id int) string { return fmt.Sprint("tone ", id) }

// hear gives a tone with a little quiet around it, all at once.
func (s *session) hear(id int) {
	quiet := tone.Make(s.format, tone.Silence, 100*time.Millisecond)
	s.Listen(slices.Concat(quiet, tone.Make(s.format, id, 400*time.Millisecond), quiet))
}

func (s *session) say(itemID string, id int, continues bool) {
	s.hear(id)
	s.Commit(itemID, continues)
}

// settle waits for all to go quiet, and checks how many replies there have been.
func (s *session) settle(replies int) []llm.ReplyDone {
	s.t.Helper()
	time.Sleep(settling)
	started, done := sessiontest.All[llm.ReplyStarted](s.events), sessiontest.All[llm.ReplyDone](s.events)
	if len(started) != replies || len(done) != replies {
		s.t.Fatalf("%d replies started and %d ended, want %d", len(started), len(done), replies)
	}
	for _, kind := range s.events.Kinds() {
		if slices.Contains([]string{"SpeechStarted", "SpeechStopped", "Problem", "Lost"}, kind) {
			s.t.Fatalf("%s came; problems %v, lost %v", kind, sessiontest.All[llm.Problem](s.events), sessiontest.All[llm.Lost](s.events))
		}
	}
	if replies > 0 && (done[replies-1].Cancelled || done[replies-1].Err != nil) {
		s.t.Fatalf("the last reply ended as %+v", done[replies-1])
	}
	return done
}

func (s *session) wantTranscript(itemID, text string) {
	s.t.Helper()
	all := sessiontest.All[llm.Transcript](s.events)
	got := slices.DeleteFunc(slices.Clone(all), func(t llm.Transcript) bool { return t.ItemID != itemID })
	if len(got) != 1 || got[0].Text != text {
		s.t.Errorf("want one transcript of %s, %q, among %+v", itemID, text, all)
	}
}
