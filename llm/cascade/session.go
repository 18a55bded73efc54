package cascade

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/callengine/callengine/internal/model/mailbox"
	"github.com/callengine/callengine/llm"
)

// session changes its state at once, under mu. Requests run on goroutines of their own.
type session struct {
	model *Model
	box   *mailbox.Mailbox
	ctx   context.Context // ends with Close or Lost

	mu        sync.Mutex
	setup     llm.Setup
	begun     bool // by Listen or Respond
	talk      conversation
	ear       ear
	reply     *reply // being made
	lastReply *entry
	scribe    scribe
	lastID    int
}

func newSession(model *Model, emit func(llm.Event)) *session {
	box := mailbox.New(emit)
	box.Post(llm.Connected{})
	return &session{model: model, box: box, ctx: box.Context(), scribe: newScribe()}
}

// locked runs change, unless ctx has ended. Contexts are ended under the same
// lock, so nothing that was cancelled leaves a trace afterwards.
func (s *session) locked(ctx context.Context, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

func (s *session) post(event llm.Event) { s.box.Post(event) }

func (s *session) newID(prefix string) string {
	s.lastID++
	return prefix + strconv.Itoa(s.lastID)
}

func (s *session) Prepare(setup llm.Setup) {
	s.locked(s.ctx, func() {
		if !s.begun {
			s.setup = setup
			s.setup.History, s.ear = nil, s.newEar()
		}
		s.post(llm.Ready{})
		s.replaceHistory(setup.History)
	})
}

// replaceHistory keeps the transcriptions that are still wanted, and stops the others.
func (s *session) replaceHistory(items []llm.Item) {
	earlier := map[string]*transcription{}
	for _, e := range s.talk.history {
		if e.heard != nil {
			earlier[e.id] = e.heard
		}
	}
	s.talk.history = nil
	for _, item := range items {
		e := &entry{id: item.ID, role: item.Role, text: item.Text}
		if t := earlier[item.ID]; t != nil && item.Text == "" {
			delete(earlier, item.ID)
			e.heard = t
		} else {
			e = s.entryFor(item)
		}
		s.talk.history = append(s.talk.history, e)
	}
	for _, t := range earlier {
		t.stop()
	}
	s.postTranscripts() // again, since the engine may not have been waiting for them before
}

func (s *session) entryFor(item llm.Item) *entry {
	e := &entry{id: item.ID, role: item.Role, text: item.Text}
	if item.Text == "" && len(item.Audio) > 0 {
		e.heard = s.transcribe(item.Audio, nil)
	}
	return e
}

func (s *session) Add(item llm.Item) {
	s.locked(s.ctx, func() { s.talk.add(s.entryFor(item)) })
}

func (s *session) Answer(callID, result string) {
	s.locked(s.ctx, func() { s.talk.answer(callID, result) })
}

func (s *session) Respond(prompt llm.Prompt) {
	s.locked(s.ctx, func() {
		if s.begun = true; s.reply == nil {
			s.startReply(prompt)
		}
	})
}

func (s *session) Cancel() { s.locked(s.ctx, s.cancelReply) }

func (s *session) Cut(itemID string, heard time.Duration) {
	s.locked(s.ctx, func() { s.talk.cut(itemID, heard) })
}

func (s *session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.box.Close()
}
