package a2a

import (
	"slices"

	"github.com/callengine/callengine/llm"
)

// unasked is what the caller has said, where the engine finds the turns, since it
// last asked for a reply. A remote agent cannot take words back, so it gets none
// of them yet; nor does it start to speak over them.
type unasked struct {
	open  bool // there is sound that has not been committed
	turns []committedTurn
}

type committedTurn struct {
	id   string
	text *string // nil until it has come
}

func (u *unasked) any() bool { return u.open || len(u.turns) > 0 }

func (u *unasked) setText(id, text string) (found bool) {
	at := slices.IndexFunc(u.turns, func(turn committedTurn) bool { return turn.id == id })
	if at >= 0 {
		u.turns[at].text = &text
	}
	return at >= 0
}

func (u *unasked) moveTo(in *inbox) {
	for _, turn := range u.turns {
		if in.add(llm.Item{ID: turn.id, Role: llm.Caller}); turn.text != nil {
			in.setText(turn.id, *turn.text)
		}
	}
	u.turns = nil
}

func (s *session) Commit(itemID string, continues bool) {
	s.task.update(func() {
		if continues { // the new text holds the old
			s.forget(s.lastTurn)
		}
		s.unasked = unasked{turns: appendBounded(s.unasked.turns, committedTurn{id: itemID})}
		s.lastTurn = itemID
		s.ears.(llm.Follower).Commit(itemID, continues)
	})
}

func (s *session) Clear() {
	s.task.update(func() {
		s.unasked.open = false
		s.ears.(llm.Follower).Clear()
	})
}

func (s *session) Forget(itemID string) {
	s.task.update(func() {
		s.forget(itemID)
		s.ears.(llm.Follower).Forget(itemID)
	})
}

// forget reaches a turn until it has been sent.
func (s *session) forget(itemID string) {
	s.unasked.turns = slices.DeleteFunc(s.unasked.turns, func(turn committedTurn) bool { return turn.id == itemID })
	s.inbox.turns = slices.DeleteFunc(s.inbox.turns, func(item llm.Item) bool { return item.ID == itemID })
	delete(s.inbox.awaited, itemID)
}

// Retract can only stop the voice, which is why the engine does not speculate here.
func (s *session) Retract() { s.Cancel() }
