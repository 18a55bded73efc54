package cascade

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/scriptedchat"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
)

const (
	sttRoute  = "/v1/audio/transcriptions"
	chatRoute = "/v1/chat/completions"
	ttsRoute  = "/v1/audio/speech"
)

var question = llm.Item{ID: "m1", Role: llm.Caller, Text: "Where is my money?"}

// rig is a prepared session on a scripted server.
type rig struct {
	*sessiontest.Session
	t      *testing.T
	server *scriptedchat.Server

	mu      sync.Mutex
	replies []scriptedchat.Reply
	asked   openai.ChatCompletionRequest
	heard   []string // the language of each transcription
}

// run gives the routes in faults to those handlers, and the rest to the script.
func run(t *testing.T, faults map[string]http.HandlerFunc, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, routes := &rig{t: t}, http.NewServeMux()
		r.server = scriptedchat.New(scriptedchat.Options{Chat: r.chat, Transcribe: r.transcribe})
		routes.Handle("/", r.server)
		for route, handler := range faults {
			routes.Handle(route, handler)
		}
		r.Session = sessiontest.Open(t, New(configFor(t, routes)))
		r.prepare(question)
		test(r)
	})
}

func (r *rig) prepare(history ...llm.Item) {
	r.Prepare(llm.Setup{Format: audio.PCMU, Language: "pt-BR", Tools: []llm.Tool{{Name: "refund"}}, History: history})
}

func (r *rig) chat(request openai.ChatCompletionRequest) scriptedchat.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := scriptedchat.Reply{Text: "Fine."}
	if r.asked = request; len(r.replies) > 0 {
		reply, r.replies = r.replies[0], r.replies[1:]
	}
	return reply
}

func (r *rig) transcribe(_ []byte, language string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = append(r.heard, language)
	return " Olá. "
}

func (r *rig) ask(prompt llm.Prompt) llm.ReplyDone {
	r.Respond(prompt)
	return sessiontest.Await[llm.ReplyDone](r.Session)
}

func (r *rig) speak() {
	r.Listen(slices.Concat(tone.Make(audio.PCMU, tone.FirstFree, time.Second), tone.Make(audio.PCMU, tone.Silence, time.Second)))
}

// wantAsked checks the end of each message after the system's, as "role: text".
func (r *rig) wantAsked(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(r.asked.Messages[1:], want, func(m openai.ChatCompletionMessage, want string) bool {
		role, text, _ := strings.Cut(want, ": ")
		return m.Role == role && strings.HasSuffix(m.Content, text)
	}) {
		r.t.Errorf("the model was given %+v, want %q", r.asked.Messages[1:], want)
	}
}

func TestSpeechStartsWithTheFirstSentence(t *testing.T) {
	run(t, nil, func(r *rig) {
		text := "Yes. And" + strings.Repeat(" more", 70) + "."
		r.replies = []scriptedchat.Reply{{Text: text}}
		start := time.Now()
		r.Respond(llm.Prompt{})
		sessiontest.Await[llm.Audio](r.Session)
		if waited := time.Since(start); waited > 300*time.Millisecond {
			t.Errorf("the first sound took %v, of a reply that takes 1.5s to write", waited)
		}
		if done := sessiontest.Await[llm.ReplyDone](r.Session); r.Said() != text || done.Usage.InputTokens != 2 {
			t.Errorf("said %q, and ended as %+v", r.Said(), done)
		}
	})
}

func TestAReplyStartsBeforeItsTurnIsTranscribed(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.speak()
		sessiontest.Await[llm.ReplyDone](r.Session)
		want := []string{"Connected", "Ready", "SpeechStarted", "SpeechStopped", "ReplyStarted", "Transcript", "Words", "Audio", "ReplyDone"}
		if !slices.Equal(r.Kinds(), want) || !slices.Equal(r.heard, []string{"pt"}) {
			t.Errorf("events %v, languages %q", r.Kinds(), r.heard)
		}
		r.wantAsked("user: Where is my money?\n\nOlá.")
	})
}

func TestAudioInAHistoryIsTranscribedOnceAndReportedToEachSetup(t *testing.T) {
	run(t, nil, func(r *rig) {
		for range 2 {
			r.prepare(llm.Item{ID: "m1", Role: llm.Caller, Audio: tone.Make(audio.PCMU, tone.FirstFree, time.Second)})
			if got := sessiontest.Await[llm.Transcript](r.Session); got != (llm.Transcript{ItemID: "m1", Text: "Olá."}) {
				t.Errorf("got %+v", got)
			}
		}
		if len(r.heard) != 1 {
			t.Errorf("%d transcriptions", len(r.heard))
		}
	})
}

func TestACallerSpeaksWhileAToolRuns(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.replies = []scriptedchat.Reply{{Calls: []openai.FunctionCall{{Name: "refund", Arguments: `{"broken`}, {Name: "refund"}}}}
		r.ask(llm.Prompt{})
		calls := sessiontest.All[llm.ToolCalled](r.Session)
		r.Answer(calls[1].CallID, "second")
		r.speak()
		sessiontest.Await[llm.ReplyDone](r.Session)
		r.wantAsked("user: money?", "assistant: ", "tool: "+stillRunning, "tool: second", "assistant: "+afterResults, "user: Olá.")

		r.Answer(calls[0].CallID, "first")
		r.ask(llm.Prompt{NoTools: true})
		r.wantAsked("user: money?", "assistant: ", "tool: first", "tool: second", "assistant: ", "user: Olá.", "assistant: Fine.", "user: its result, above.")
		if len(r.asked.Tools) > 0 {
			t.Error("the model was offered tools")
		}
	})
}

func TestAHistoryOfAnyShapeSuitsAStrictTemplate(t *testing.T) {
	roles := []llm.Role{"", llm.Caller, llm.Agent, llm.Note}
	run(t, nil, func(r *rig) {
		for shape := range 64 {
			var history []llm.Item
			for _, role := range []llm.Role{roles[shape%4], roles[shape/4%4], roles[shape/16]} {
				if role != "" {
					history = append(history, llm.Item{Role: role, Text: "Words."})
				}
			}
			s := sessiontest.Open(r.t, r.Session.Session.(*session).model)
			s.Prepare(llm.Setup{Format: audio.PCMU, History: history})
			s.Respond(llm.Prompt{})
			if done := sessiontest.Await[llm.ReplyDone](s); done.Err != nil {
				t.Errorf("%+v: %v", history, done.Err)
			}
		}
	})
}

func TestACutGoesByEachSentencesOwnSound(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.replies = []scriptedchat.Reply{{Text: "This is twenty long. Then four more words. Never heard."}}
		r.ask(llm.Prompt{})
		r.Cut(sessiontest.All[llm.Audio](r.Session)[0].ItemID, 1300*time.Millisecond)
		r.ask(llm.Prompt{})
		r.wantAsked("user: money?", "assistant: This is twenty long. Then four", "user: "+yourTurn)
	})
}
