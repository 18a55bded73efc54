package a2a

import (
	"context"
	"strconv"
	"time"

	"github.com/callengine/callengine/internal/model/mailbox"
	"github.com/callengine/callengine/llm"
)

const (
	// cancelWindow lets the engine cancel a reply before the caller's words are
	// sent. It does so when they are meant for the next agent.
	cancelWindow = 40 * time.Millisecond

	earsInstructions = "You only listen. Whatever you hear, reply with the single word: ok."
)

// session is a remote agent as the engine sees it. Its methods and the lender's
// events only note what has happened, under the task's lock; step acts on it.
type session struct {
	lender llm.Model
	ears   llm.Session
	task   *task
	leave  func()
	box    *mailbox.Mailbox
	ctx    context.Context // ends with Close or Lost

	setup          llm.Setup
	inbox          inbox
	unasked        unasked
	lastTurn       string // the ID of the latest Commit
	earsReady      bool   // and the engine has not been told
	ready, begun   bool
	callerSpeaking bool
	owed           bool // a reply should start
	held           bool // the engine has cancelled a reply, and asked for none since
	sendAfter      time.Time
	cue            string
	reply          *reply
	heard          bool      // some of its speech has been made
	interrupted    bool      // the caller missed some of the agent's last words
	quietSince     time.Time // while the caller waits
	phraseDelay    time.Duration
	returnCall     string // the ID of the latest call of the return tool
	returnNotTaken bool
	usage          llm.Usage
	lastID         int
	alarm          *time.Timer
}

func newSession(m *model, ears llm.Session, remote *llm.Remote, emit func(llm.Event)) *session {
	box := mailbox.New(emit)
	s := &session{
		lender: m.Model, ears: ears, box: box, ctx: box.Context(),
		inbox: inbox{awaited: map[string]time.Time{}, early: map[string]string{}},
	}
	s.leave = m.client.join(remote, s)
	return s
}

func (s *session) post(event llm.Event) { s.box.Post(event) }

func (s *session) newID(prefix string) string {
	s.lastID++
	return prefix + strconv.Itoa(s.lastID)
}

// hear takes an event of the lender's session, whose own replies are dropped.
func (s *session) hear(event llm.Event) {
	s.task.update(func() {
		if s.ctx.Err() != nil {
			return
		}
		switch event := event.(type) {
		case llm.Ready:
			s.earsReady = true
		case llm.SpeechStarted:
			s.post(event)
			s.callerSpeaking, s.cue = true, ""
			s.cancelReply()
		case llm.SpeechStopped:
			s.post(event)
			s.inbox.add(llm.Item{ID: event.ItemID, Role: llm.Caller})
			s.callerSpeaking, s.sendAfter = false, time.Now().Add(cancelWindow)
			s.wantReply()
		case llm.Transcript:
			s.post(event)
			if !s.unasked.setText(event.ItemID, event.Text) {
				s.inbox.setText(event.ItemID, event.Text)
			}
		case llm.ReplyStarted:
			s.ears.Cancel()
		case llm.ReplyDone:
			addUsage(&s.usage, event.Usage)
		case llm.Connected, llm.Usage, llm.Expiring, llm.Problem, llm.Lost:
			s.post(event)
		}
	})
}

func (s *session) wantReply() {
	s.owed, s.held = s.reply == nil, false
	s.quietSince, s.phraseDelay = time.Now(), firstPhraseDelay
}

func (s *session) Prepare(setup llm.Setup) {
	s.task.update(func() {
		if s.begun {
			return
		}
		s.setup, s.inbox.history = setup, setup.History
		s.ears.Prepare(llm.Setup{Instructions: earsInstructions, Voice: setup.Voice, Language: setup.Language, Format: setup.Format, EngineTurns: setup.EngineTurns})
	})
}

func (s *session) begin() {
	if !s.begun && s.task.opened {
		s.inbox.recoverTurns(s.task.sent)
	}
	s.begun = true
}

func (s *session) Listen(frames []byte) {
	s.task.mu.Lock()
	defer s.task.mu.Unlock()
	s.begin()
	s.unasked.open = s.setup.EngineTurns
	s.ears.Listen(frames)
}

func (s *session) Add(item llm.Item) {
	s.task.update(func() {
		// The engine asks for the reply when it is time to send.
		s.held = s.held || item.Role == llm.Caller && s.reply == nil
		s.inbox.add(item)
	})
}

// Answer matters only for the return, which has a result only if it did not happen.
func (s *session) Answer(callID, _ string) {
	s.task.update(func() { s.returnNotTaken = s.returnNotTaken || callID == s.returnCall })
}

func (s *session) Respond(prompt llm.Prompt) {
	s.task.update(func() {
		s.begin()
		s.cue = prompt.Cue
		s.unasked.moveTo(&s.inbox)
		s.wantReply()
	})
}

func (s *session) Cancel() {
	s.task.update(func() {
		s.owed, s.held = false, true
		s.cancelReply()
	})
}

func (s *session) Cut(string, time.Duration) { s.task.update(func() { s.interrupted = true }) }

func (s *session) Close() {
	s.task.update(func() {
		s.box.Close()
		if s.alarm != nil {
			s.alarm.Stop()
		}
	})
	s.leave()
	s.ears.Close()
}
