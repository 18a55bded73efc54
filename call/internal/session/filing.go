package session

import (
	"maps"
	"strings"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// TypedLimit is how many typed turns may wait for a session.
const TypedLimit = 16

// TypedTurn is a turn that was typed or keyed.
type TypedTurn struct {
	Text string
	By   string // the operator who typed it for the caller
}

// File gives a place in the record to what the seat with the line has heard and
// begun to say.
func (ss *Seats) File() {
	if !ss.Active.Ear.muted {
		ss.fileTurns()
	}
	if ss.Active.guess != nil {
		return
	}
	for m := range ss.Active.Playout.Unplaced() {
		ss.place(m)
	}
}

// FileAll leaves with the active agent all that the caller has said or typed so
// far, though it is muted. Nobody will answer it.
func (ss *Seats) FileAll() {
	ss.fileTurns()
	ss.fileTyped()
}

// fileLastWords is FileAll, with the turn that the caller is in the middle of.
func (ss *Seats) fileLastWords() {
	s := ss.Active
	ss.fileTurns()
	if turn := s.Ear.turn; turn != nil {
		ss.place(turn)
		if !s.Follows { // it was never finished, so it will not be transcribed
			maps.DeleteFunc(s.Ear.awaited, func(_ string, m *handoff.Message) bool { return m == turn })
		}
	}
	ss.fileTyped()
}

func (ss *Seats) fileTurns() {
	for _, m := range ss.Active.Ear.finished {
		ss.place(m)
	}
	ss.Active.Ear.finished = nil
}

func (ss *Seats) fileTyped() (filed []*handoff.Message) {
	for _, turn := range ss.Typed {
		m := ss.Active.Visit.NewMessage(llm.Caller)
		m.Text = turn.Text
		ss.transcript.Marks(m).By = turn.By
		ss.place(m)
		filed = append(filed, m)
	}
	ss.Typed = nil
	return filed
}

func (ss *Seats) place(m *handoff.Message) {
	ss.transcript.Place(m, ss.loop.Now)
	ss.Active.Visit.View = append(ss.Active.Visit.View, handoff.Entry{Message: m})
	ss.RecordChanges++
}

// AddKeyed makes digits one turn of the caller's.
func (ss *Seats) AddKeyed(digits string) {
	if digits == "" {
		return
	}
	if number := strings.TrimSuffix(digits, "#"); ss.Active.Visit.TakesSecrets && len(number) > 2 {
		ss.report.Secrets.Add(number) // shorter ones are choices from a menu
	}
	ss.report.Emit(event.DTMF{Digits: digits})
	if len(ss.Typed) < TypedLimit {
		ss.Typed = append(ss.Typed, TypedTurn{Text: "[keypad] " + digits})
	}
}

// DeliverTyped gives the typed turns to the active session, if it can take them.
func (ss *Seats) DeliverTyped() {
	s := ss.Active
	// A reply that is due is let start first, so that it is the one cancelled.
	if len(ss.Typed) == 0 || s.Ear.muted || s.Replies.awaited {
		return
	}
	ss.report.Announce(nil)
	if ss.BargeIn(floor.Key); s.Replies.yields <= floor.Key {
		s.Cancel()
	}
	for _, m := range ss.fileTyped() {
		s.Tell(llm.Item{ID: m.ItemID(), Role: llm.Caller, Text: m.Text})
	}
	s.Visit.Debt.Pay()
	s.Visit.Debt.Owe()
	ss.TurnsEnded++
	ss.line.Keyed()
}
