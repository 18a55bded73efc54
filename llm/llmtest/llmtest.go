// Package llmtest holds the tests that every [llm.Model] must pass.
// They run in virtual time, so a model must reach its server in memory, as over
// [net.Pipe], and not through a socket.
package llmtest

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

// Provider is a model under test, with a scripted server of its protocol.
type Provider struct {
	// Start is called in a synctest bubble, once for each test. It leaves the
	// closing of what it starts to t.Cleanup.
	Start func(t *testing.T, script Script) Backend
	// Cuts says that Cut makes the model forget, and Corrects that Prepare does
	// so after a session has begun. Otherwise they need only do no harm.
	Cuts, Corrects bool
}

// Backend is a model and the server behind it.
type Backend struct {
	Model llm.Model
	Drop  func() // cuts every connection, with no goodbye
}

// Script is what the server does. It ends a caller's turn within a second of
// silence, and sends speech a few times faster than it plays.
type Script struct {
	Reply      func(Knowledge) Reply // called as each reply starts
	Transcript string                // of whatever the caller says
	WrongKey   bool                  // refuse the client's key
}

// Knowledge is what the model has been told when a reply starts.
type Knowledge struct {
	Instructions string   // all text that has the operator's authority
	Conversation string   // the text of every message, in order; Script.Transcript for audio
	Tools        []string // those that this reply may call
	Results      []string // of tool calls
}

// Reply is speech, then a tool call; either may be missing.
type Reply struct {
	Text            string
	Length          time.Duration // of the speech
	Tool, Arguments string
	Fail            bool // the reply fails, and the connection lives
}

// Sound is the speech that the server must send: a tone, which the tests listen for.
func (r Reply) Sound(format audio.Format) []byte {
	return tone.Make(format, sessiontest.AgentTone, r.Length)
}

// Run runs the contract's tests.
func Run(t *testing.T, provider Provider) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(&trial{T: t, Provider: provider}) })
		})
	}
}

const (
	callerTone = 15
	spoken     = "I was charged twice"
)

var hello = Reply{Text: "Hello there.", Length: time.Second}

// trial is one test of the contract.
type trial struct {
	*testing.T
	Provider
	Backend

	mu    sync.Mutex
	asked []Knowledge
}

// serve starts a server that gives these replies, and after them hello.
func (t *trial) serve(replies ...Reply) {
	t.Backend = t.Start(t.T, Script{Transcript: spoken, Reply: func(k Knowledge) Reply {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.asked = append(t.asked, k); len(t.asked) <= len(replies) {
			return replies[len(t.asked)-1]
		}
		return hello
	}})
}

func (t *trial) open(setup llm.Setup) *sessiontest.Session {
	s := sessiontest.Open(t.T, t.Model)
	s.Prepare(setup)
	return s
}

// reply asks for a reply, waits for its end, and returns what it was made from.
func (t *trial) reply(s *sessiontest.Session, prompt llm.Prompt) Knowledge {
	t.Helper()
	s.Respond(prompt)
	if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil || done.Cancelled {
		t.Fatalf("the reply ended as %+v", done)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asked[len(t.asked)-1]
}

// wantReplies checks the number of replies once all has gone quiet.
func (t *trial) wantReplies(s *sessiontest.Session, want int) {
	t.Helper()
	time.Sleep(10 * time.Second)
	if started, done := len(sessiontest.All[llm.ReplyStarted](s)), len(sessiontest.All[llm.ReplyDone](s)); started != want || done != want {
		t.Errorf("%d replies started and %d ended, want %d", started, done, want)
	}
	if problems, lost := sessiontest.All[llm.Problem](s), sessiontest.All[llm.Lost](s); len(problems)+len(lost) > 0 {
		t.Errorf("problems %v, lost %v", problems, lost)
	}
}

// wantOnceInOrder checks that text holds each of parts exactly once, in order.
func (t *trial) wantOnceInOrder(text string, parts ...string) {
	t.Helper()
	last := -1
	for _, part := range parts {
		at := strings.Index(text, part)
		if at <= last || strings.Count(text, part) != 1 {
			t.Fatalf("%q is missing, repeated or out of place in:\n%s", part, text)
		}
		last = at
	}
}

func setupWith(history ...llm.Item) llm.Setup {
	return llm.Setup{
		Instructions: "You handle billing.",
		Format:       audio.PCMU,
		Tools:        []llm.Tool{{Name: "refund", Description: "Pay back.", Parameters: map[string]any{"type": "object"}}},
		History:      history,
	}
}
