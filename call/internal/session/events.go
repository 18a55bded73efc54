package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/llm"
)

const (
	// nudgeDelay is how long a session may take to start its own reply to a turn.
	nudgeDelay = 3 * time.Second
	// roundTrip is a generous one to a provider.
	roundTrip = 250 * time.Millisecond
	// writtenLimit, in bytes, is where a reply of a text call is cut off.
	writtenLimit = 16 << 10
)

// onEvent is the one place where stale events are dropped.
func (ss *Seats) onEvent(s *Seat, e llm.Event) {
	if !s.Working() {
		return
	}
	ss.countUsage(s, e)
	if s != ss.Active && s != ss.Next {
		ss.onEventWhileRetired(s, e)
		return
	}
	now := ss.loop.Now
	switch e := e.(type) {
	case llm.Connected:
		s.ConnectedAt = cmp.Or(s.ConnectedAt, now)
	case llm.Ready:
		s.ConnectedAt, s.ReadyAt = cmp.Or(s.ConnectedAt, now), cmp.Or(s.ReadyAt, now)
	case llm.SpeechStarted:
		ss.onSpeechStarted(s, e)
	case llm.SpeechStopped:
		ss.onSpeechStopped(s, e)
	case llm.Transcript:
		ss.onTranscript(s, e)
	case llm.Expiring:
		s.RenewAt = now
	case llm.Problem:
		ss.reportProblem(s, e.Err)
	case llm.Lost:
		ss.lose(s, e.Err)
	default:
		s.Replies.progressAt = now
		ss.onReplyEvent(s, e)
	}
}

func (ss *Seats) countUsage(s *Seat, e llm.Event) {
	var more llm.Usage
	switch e := e.(type) {
	case llm.ReplyDone:
		more, s.Replies.usageDue = e.Usage, s.Traits.LateUsage
	case llm.Usage:
		more, s.Replies.usageDue = e, false
	default:
		return
	}
	ss.Bill.add(s.Visit.Agent.Name, s.Model.Prices, more)
}

func (ss *Seats) onEventWhileRetired(s *Seat, e llm.Event) {
	switch e := e.(type) {
	case llm.Transcript:
		ss.onTranscript(s, e)
	case llm.ReplyDone:
		if r := s.Replies.Current(); r != nil {
			r.Done = true
		}
	case llm.Lost:
		s.Close()
	}
}

func (ss *Seats) onTranscript(s *Seat, e llm.Transcript) {
	text, language := strings.TrimSpace(e.Text), s.Visit.Agent.Language
	if f := s.Ear.following; f != nil && f.itemID == e.ItemID {
		ss.floor.Words(f.Utterance, f.take, text)
		ss.newWords = true
	}
	if inWrongScript(text, language) {
		ss.reportProblem(s, fmt.Errorf("a transcript came in a script that the language %q does not use, and counts as failed", language))
		text = ""
	}
	s.Ear.takeText(e.ItemID, text)
	ss.RecordChanges++
}

func (ss *Seats) onSpeechStarted(s *Seat, e llm.SpeechStarted) {
	m := s.Visit.NewMessage(llm.Caller)
	m.Awaited = true
	s.Ear.beginTurn(s.Ear.origin+line.Frames(e.At), m)
	s.Ear.ExpectText(e.ItemID, m)
	s.Replies.awaited = false
	if ss.turnBegan(s); s == ss.Next {
		s.DropOpening()
	}
	ss.BargeIn(floor.Word)
}

func (ss *Seats) turnBegan(s *Seat) {
	if ss.CallerSpoke(); s == ss.Active {
		ss.report.Announce(nil)
	} else {
		s.CallerFirst = true
	}
}

func (ss *Seats) onSpeechStopped(s *Seat, e llm.SpeechStopped) {
	if !s.Ear.Speaking() {
		return
	}
	now, tape := ss.loop.Now, &ss.line.Tape
	s.Ear.endTurn(s.Ear.origin+line.Frames(e.At), tape)
	ss.line.WordsEnded(tape.SoundEnd(s.Ear.turnStart, s.Ear.turnEnd))

	ss.TurnsEnded++

	// The session replies by itself, and that reply serves for any that was owed.
	s.Replies.await(now)
	s.Replies.nudgeAt, s.Replies.prompt, s.Replies.toCaller = now.Add(nudgeDelay), llm.Prompt{}, true
	// A result that was still on its way has missed it, and gets one of its own.
	if !s.Ear.muted && now.Sub(s.Replies.answeredAt) > roundTrip {
		s.Visit.Debt.Pay()
	}
}

func (ss *Seats) onReplyEvent(s *Seat, e llm.Event) {
	now, r := ss.loop.Now, s.Replies.Current()
	if _, starts := e.(llm.ReplyStarted); r == nil && !starts {
		return
	}
	if _, ends := e.(llm.ReplyDone); r != nil && r.retracted && !ends {
		return
	}
	switch e := e.(type) {
	case llm.ReplyStarted:
		s.onReplyStarted()
	case llm.Preamble:
		r.preambles = append(r.preambles, e.ItemID)
	case llm.Audio:
		if !s.textOnly {
			s.onAudio(r, e, now)
		}
	case llm.Words:
		s.onWords(r, e, now)
	case llm.ToolStarted:
		s.Replies.Calls = append(s.Replies.Calls, &ToolCall{ID: e.CallID, Name: e.Name, Seat: s, Reply: r, Order: ss.NextOrder(), NamedAt: now})
		if !r.Void {
			s.Replies.OutputAt = cmp.Or(s.Replies.OutputAt, now)
		}
	case llm.ToolCalled:
		if at := slices.IndexFunc(s.Replies.Calls, func(call *ToolCall) bool { return call.ID == e.CallID }); at >= 0 {
			call := s.Replies.Calls[at]
			call.Arguments, call.CalledAt, call.doubted, r.Called = e.Arguments, now, ss.soundIsUnsure(s), true
		}
	case llm.ReplyDone:
		r.Done, r.Silenced = true, r.Silenced || e.Cancelled
		s.Playout.Complete(e.Cancelled || e.Err != nil || e.CutShort != "" && !r.Called)
		ss.RecordChanges++
		if !r.Silenced {
			ss.judge(s, r, e)
		}
	}
}

func (s *Seat) onReplyStarted() {
	replies := &s.Replies
	r := &Reply{retracted: replies.withdrawn}
	replies.Latest, replies.awaited, replies.withdrawn = r, false, false
	talksOver := s.Ear.Speaking() && s.guess == nil && (!s.Follows || replies.yields <= s.Ear.following.force)
	switch {
	case r.retracted:
		r.Silenced, r.Void = true, true
	case s.Ear.muted || talksOver:
		r.Silenced, r.Void, replies.suppressed = true, true, s.Ear.muted
		s.Cancel()
	}
}

func (s *Seat) spoke(r *Reply, itemID string, now time.Time) {
	r.answers = r.answers || !slices.Contains(r.preambles, itemID)
	r.Spoke, s.Replies.OutputAt = true, cmp.Or(s.Replies.OutputAt, now)
}

func (s *Seat) onWords(r *Reply, e llm.Words, now time.Time) {
	speech := s.speech(e.ItemID)
	if speech == nil {
		return
	}
	if speech.AddWords(e.Text); !s.textOnly || strings.TrimSpace(e.Text) == "" {
		return
	}
	speech.MakeWritten()
	s.spoke(r, e.ItemID, now)
	if r.written += len(e.Text); r.written > writtenLimit {
		s.Playout.Complete(true)
		r.Silenced = true
		s.Cancel()
	}
}

func (s *Seat) onAudio(r *Reply, e llm.Audio, now time.Time) {
	speech := s.speech(e.ItemID)
	if speech == nil || len(e.Data) == 0 {
		return
	}
	speech.AddSound(e.Data)
	s.spoke(r, e.ItemID, now)
	if s.Playout.Full() {
		s.Playout.Complete(true)
		s.cut(e.ItemID, speech.Length())
		r.Silenced = true
		s.Cancel()
	}
}
