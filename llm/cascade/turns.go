package cascade

import (
	"slices"
	"time"

	"github.com/callengine/callengine/internal/model/ownturns"
	"github.com/callengine/callengine/llm"
)

// longestRetold is how much sound is transcribed again when a turn goes on,
// since fragments transcribe badly. Whisper hears 30 s at a time.
const longestRetold = 25 * time.Second

// ear is the caller's sound on its way into the conversation.
type ear struct {
	finder *ownturns.Finder // nil if the engine finds the turns
	sound  []byte           // since the last turn
	retold []byte           // of the last turn's last part
}

func (s *session) newEar() ear {
	if s.setup.EngineTurns {
		return ear{}
	}
	return ear{finder: ownturns.New(s.setup.Format, s.post, ownturns.Steps{
		Start: s.cancelReply,
		Sound: s.hear,
		End: func(itemID string) {
			s.commit(itemID, false)
			s.cancelReply() // one that was asked for during the turn has not heard it
			s.startReply(llm.Prompt{})
		},
	})}
}

func (s *session) Listen(frames []byte) {
	s.locked(s.ctx, func() {
		if s.begun = true; s.ear.finder != nil {
			s.ear.finder.Listen(frames)
		} else {
			s.hear(frames)
		}
	})
}

func (s *session) hear(frames []byte) { s.ear.sound = append(s.ear.sound, frames...) }

func (s *session) Commit(itemID string, continues bool) {
	s.locked(s.ctx, func() { s.commit(itemID, continues) })
}

func (s *session) commit(itemID string, continues bool) {
	sound := s.ear.sound
	var before *transcription
	if last := s.talk.lastTurn(); continues && last != nil {
		s.talk.remove(last)
		before = last.heard
		if retold := s.ear.retold; retold != nil && s.setup.Format.Duration(len(retold)+len(sound)) <= longestRetold {
			last.heard.stop()
			before, sound = last.heard.before, slices.Concat(retold, sound)
		}
	}
	s.ear.sound, s.ear.retold = nil, sound
	s.talk.add(&entry{id: itemID, role: llm.Caller, committed: true, heard: s.transcribe(sound, before)})
}

func (s *session) Clear() { s.locked(s.ctx, func() { s.ear.sound = nil }) }

func (s *session) Forget(itemID string) {
	s.locked(s.ctx, func() {
		turn := s.talk.find(itemID)
		if turn == nil {
			return
		}
		if turn == s.talk.lastTurn() {
			s.ear.retold = nil
		}
		s.talk.remove(turn)
		for part := turn.heard; part != nil; part = part.before {
			part.stop()
		}
	})
}

func (s *session) Retract() {
	s.locked(s.ctx, func() {
		s.cancelReply()
		s.talk.remove(s.lastReply)
	})
}
