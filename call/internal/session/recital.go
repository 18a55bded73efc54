package session

import (
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

// recitals are the words of `say` operations.
type recitals struct {
	said map[*handoff.Message]bool
	// These are of an agent that is entering, and wait until it has the line.
	waiting []recital
}

type recital struct {
	visit  *visit.Visit
	sound  []byte
	text   string
	yields floor.Force
}

// Recite has an agent say a clip as soon as it has the line, and tells its model so.
func (ss *Seats) Recite(v *visit.Visit, sound []byte, text string, yields floor.Force) {
	note := "The caller has already heard you say:\n" + quote.Block(text)
	if v != ss.Active.Visit {
		v.Remember(note)
		ss.recitals.waiting = append(ss.recitals.waiting, recital{v, sound, text, yields})
		return
	}
	m := ss.Play(sound, text, yields)
	ss.transcript.Marks(m).Recited = true
	ss.Active.Tell(llm.Item{ID: "said_" + m.ItemID(), Role: llm.Note, Text: note})
	if ss.recitals.said == nil {
		ss.recitals.said = map[*handoff.Message]bool{}
	}
	ss.recitals.said[m] = true
}

// deliver gives a seat that has just taken the line what its agent said on entering:
// ahead of its session's own opening, but after any last words of the agent before.
func (r *recitals) deliver(ss *Seats) {
	s := ss.Active
	var first line.Playout
	into := &first
	if !s.Working() {
		into = &s.Playout
	}
	for _, waiting := range r.waiting {
		if waiting.visit == s.Visit {
			m := s.Visit.NewMessage(llm.Agent)
			m.Text, ss.transcript.Marks(m).Recited = waiting.text, true
			ss.queue(into, m, waiting.sound, waiting.yields)
		}
	}
	s.Playout.Precede(first)
	r.waiting = nil
}
