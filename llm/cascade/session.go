package cascade

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/callengine/callengine/llm"
)

// maxWaitingEvents is several times what the longest reply makes.
const maxWaitingEvents = 10_000

var errNotTaken = errors.New("the session's events are not being taken")

// session changes its state at once, under mu. Requests run on goroutines of
// their own, and one more delivers the events.
type session struct {
	model *Model
	ctx   context.Context // ends with Close or Lost
	end   context.CancelFunc
	wake  chan struct{}

	mu        sync.Mutex
	waiting   []llm.Event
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
	s := &session{model: model, wake: make(chan struct{}, 1), scribe: newScribe()}
	s.ctx, s.end = context.WithCancel(context.Background())
	s.post(llm.Connected{})
	go s.deliver(emit)
	return s
}

func (s *session) deliver(emit func(llm.Event)) {
	for {
		s.mu.Lock()
		ended := s.ctx.Err() != nil
		var event llm.Event
		if len(s.waiting) > 0 {
			event, s.waiting[0], s.waiting = s.waiting[0], nil, s.waiting[1:]
		}
		s.mu.Unlock()
		switch {
		case event != nil:
			emit(event)
		case ended:
			return
		default:
			select {
			case <-s.wake:
			case <-s.ctx.Done():
			}
		}
	}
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

func (s *session) post(event llm.Event) {
	switch {
	case s.ctx.Err() != nil:
	case len(s.waiting) == maxWaitingEvents:
		s.lose(errNotTaken)
	default:
		s.waiting = append(s.waiting, event)
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

func (s *session) lose(err error) {
	if s.ctx.Err() == nil {
		s.waiting = append(s.waiting, llm.Lost{Err: err})
		s.end()
	}
}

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
			if e.heard = t; t.finished() { // the engine may not have been waiting for it then
				s.post(llm.Transcript{ItemID: item.ID, Text: t.text})
			}
		} else {
			e = s.entryFor(item)
		}
		s.talk.history = append(s.talk.history, e)
	}
	for _, t := range earlier {
		t.stop()
	}
}

func (s *session) entryFor(item llm.Item) *entry {
	e := &entry{id: item.ID, role: item.Role, text: item.Text}
	if item.Text == "" && len(item.Audio) > 0 {
		e.heard = s.transcribe(item.ID, item.Audio, nil)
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
	s.waiting = nil
	s.end()
}
