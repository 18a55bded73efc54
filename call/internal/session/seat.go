// Package session runs a call's model sessions. A [Seat] is one of them, and
// [Seats] knows which has the line.
package session

import (
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// Seat is one model session of an agent. Each has a playout of its own, and only
// that of the seat which has the line is played, so two voices never overlap.
type Seat struct {
	Visit    *visit.Visit
	Attempts *handoff.Attempts
	Model    *agents.Model // nil if the seat has never had a session
	Traits   llm.Traits
	Follows  bool // the floor finds its turns
	Failure  error
	Blame    Blame // for that

	ConnectedAt, ReadyAt time.Time
	RenewAt              time.Time // set once the session is expiring, or LacksTools
	LacksTools           bool      // an MCP server has come back since it began
	Primed               bool      // it has been given all that it starts from
	CallerFirst          bool      // the caller spoke to it while it waited for the line

	Ear     Ear
	Replies Replies
	Playout line.Playout

	session   llm.Session // nil once it has gone
	guess     *guess
	gone      chan struct{}
	format    audio.Format
	textOnly  bool
	releaseAt time.Time // set once it is retired
}

// Vacant stands for an agent that has the line but no session yet.
func Vacant(v *visit.Visit) *Seat {
	return &Seat{Visit: v, Attempts: handoff.NewAttempts(v.Agent.Model), Ear: Ear{muted: true}}
}

// Working reports whether the seat has a session. It accepts nil.
func (s *Seat) Working() bool { return s != nil && s.session != nil }

// Prepare gives the session its agent and a history.
func (s *Seat) Prepare(sessionID string, history []llm.Item, retry bool) {
	v := s.Visit
	s.session.Prepare(llm.Setup{
		Instructions: v.Instructions, Voice: v.Agent.Voices[s.Model.Name], Language: v.Agent.Language,
		Format: s.format, Tools: v.Tools, History: history, Retry: retry, Remote: v.Remote(sessionID), EngineTurns: s.Follows, TextOnly: s.textOnly,
	})
}

// Tell adds an item to the conversation, if there is one.
func (s *Seat) Tell(item llm.Item) {
	if s.Working() && s.releaseAt.IsZero() {
		s.session.Add(item)
	}
}

// Cancel stops the reply being made, if any.
func (s *Seat) Cancel() {
	if s.Working() && s.Replies.Current() != nil {
		s.session.Cancel()
	}
}

// speech is where an item's sound and words go, or nil if they are dropped.
func (s *Seat) speech(itemID string) *line.Speech {
	r := s.Replies.Current()
	switch {
	case r == nil:
		return nil
	case r.Silenced || slices.Contains(r.cutItems, itemID):
		s.cut(itemID, 0)
		return nil
	}
	if open := s.Playout.Open(itemID); open != nil {
		return open
	}
	return s.Playout.Begin(itemID, s.Visit.NewMessage(llm.Agent), s.format, s.Replies.yields, s.cut)
}

// cut tells the session, once, how much of an item was heard.
func (s *Seat) cut(itemID string, heard time.Duration) {
	if r := s.Replies.Latest; s.Working() && !slices.Contains(r.cutItems, itemID) {
		r.cutItems = append(r.cutItems, itemID)
		s.session.Cut(itemID, heard)
	}
}

// hush stops the speech that yields to a force. Finished tool calls go ahead.
func (s *Seat) hush(force floor.Force) (hadSpeech bool) {
	if r := s.Replies.Current(); r != nil && s.Replies.yields <= force {
		r.Silenced = true
	}
	return s.Playout.Interrupt(force)
}

// DropPreamble makes way for a message, if all that a reply has said is a preamble
// and none of that has been played.
func (s *Seat) DropPreamble(r *Reply) {
	if r.onlyPreamble() && r == s.Replies.Latest && !s.Playout.Empty() && s.Playout.Playing() == nil && s.Playout.Interrupt(s.Replies.yields) {
		r.Spoke = false
	}
}

// DropOpening drops all that the seat has made while it waited for the line.
func (s *Seat) DropOpening() {
	s.hush(floor.Hangup)
	if r := s.Replies.Current(); r != nil {
		r.Void = true
	}
	for _, call := range s.Replies.Calls {
		call.Reply.Void = true
	}
}

// SayNoMore ends the reply being made with what has come of it, since the agent is leaving.
func (s *Seat) SayNoMore() {
	if r := s.Replies.Current(); r != nil {
		r.Void = true
		s.Playout.Complete(false)
	}
}

// CarryOn gives the caller back to a seat that was muted, with what they said meanwhile.
func (s *Seat) CarryOn() {
	if s.Working() {
		s.Ear.muted, s.Ear.heard = false, false
		s.Visit.Debt.OweIf(s.Replies.suppressed)
		s.Replies.suppressed = false
	}
}

// AwaitsWords reports whether the caller has said something since the seat was
// muted, whose text may yet come.
func (s *Seat) AwaitsWords() bool {
	return slices.ContainsFunc(s.Ear.finished, func(m *handoff.Message) bool { return m.Awaited })
}

// SpokeUp reports whether the caller has finished saying something since the seat
// was muted, beyond an "okay" or a "bye".
func (s *Seat) SpokeUp(t *line.Tape) bool {
	const sentence = time.Second
	ear := &s.Ear
	return slices.ContainsFunc(ear.finished, func(m *handoff.Message) bool {
		if m.Text != "" {
			return !floor.TakesLeave(m.Text)
		}
		return s.Follows || line.Length(t.SoundEnd(ear.turnStart, ear.turnEnd)-t.SoundStart(ear.turnStart)) >= sentence
	})
}

// Close ends the session, if there is one. It accepts nil.
func (s *Seat) Close() {
	if s.Working() {
		session := s.session
		s.session = nil
		s.Ear.deafen()
		close(s.gone) // first, since Close may wait for an event to be taken
		session.Close()
	}
}
