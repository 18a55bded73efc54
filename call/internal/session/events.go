package session

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/llm"
)

const (
	// nudgeDelay is how long a session may take to start its own reply to a turn.
	nudgeDelay = 3 * time.Second
	// roundTrip is a generous one to a provider.
	roundTrip = 250 * time.Millisecond
)

// onEvent is the one place where stale events are dropped.
func (ss *Seats) onEvent(s *Seat, e llm.Event) {
	if !s.Working() {
		return
	}
	ss.countUsage(s, e)
	if s != ss.Active && s != ss.Next {
		s.onEventWhileRetired(e)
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
		s.Ear.takeText(e.ItemID, strings.TrimSpace(e.Text))
		ss.RecordChanges++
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
	u := ss.Usage[s.Visit.Agent.Name]
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.CachedTokens += more.CachedTokens
	u.InputAudioTokens += more.InputAudioTokens
	u.OutputAudioTokens += more.OutputAudioTokens
	ss.Usage[s.Visit.Agent.Name] = u
}

func (s *Seat) onEventWhileRetired(e llm.Event) {
	switch e := e.(type) {
	case llm.Transcript:
		s.Ear.takeText(e.ItemID, strings.TrimSpace(e.Text))
	case llm.ReplyDone:
		if r := s.Replies.Current(); r != nil {
			r.Done = true
		}
	case llm.Lost:
		s.Close()
	}
}

func (ss *Seats) onSpeechStarted(s *Seat, e llm.SpeechStarted) {
	m := s.Visit.NewMessage(llm.Caller)
	m.Awaited = true
	s.Ear.beginTurn(s.Ear.origin+line.Frames(e.At), m)
	s.Ear.ExpectText(e.ItemID, m)
	s.Replies.awaited = false
	ss.CallerSpoke()
	if s == ss.Active {
		ss.report.Announce(nil)
	} else {
		s.DropOpening()
		s.CallerFirst = true
	}
	ss.BargeIn()
}

func (ss *Seats) onSpeechStopped(s *Seat, e llm.SpeechStopped) {
	if !s.Ear.Speaking() {
		return
	}
	now, tape := ss.loop.Now, &ss.line.Tape
	s.Ear.endTurn(s.Ear.origin+line.Frames(e.At), tape)
	ss.line.WordsEnded(tape.SoundEnd(s.Ear.turnStart, s.Ear.turnEnd))

	// The session replies by itself, and that reply serves for any that was owed.
	s.Replies.await(now)
	s.Replies.nudgeAt = now.Add(nudgeDelay)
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
	switch e := e.(type) {
	case llm.ReplyStarted:
		r = &Reply{}
		s.Replies.Latest, s.Replies.awaited = r, false
		if s.Ear.muted || s.Ear.Speaking() {
			r.Silenced, r.Void = true, true
			s.Replies.suppressed = s.Ear.muted
			s.Cancel()
		}
	case llm.Audio:
		s.onAudio(r, e, now)
	case llm.Words:
		if speech := s.speech(e.ItemID); speech != nil {
			speech.AddWords(e.Text)
		}
	case llm.ToolStarted:
		s.Replies.Calls = append(s.Replies.Calls, &ToolCall{ID: e.CallID, Name: e.Name, Seat: s, Reply: r, Order: ss.NextOrder(), NamedAt: now})
		if !r.Void {
			s.Replies.OutputAt = cmp.Or(s.Replies.OutputAt, now)
		}
	case llm.ToolCalled:
		if at := slices.IndexFunc(s.Replies.Calls, func(call *ToolCall) bool { return call.ID == e.CallID }); at >= 0 {
			s.Replies.Calls[at].Arguments, s.Replies.Calls[at].CalledAt, r.Called = e.Arguments, now, true
		}
	case llm.ReplyDone:
		r.Done, r.Silenced = true, r.Silenced || e.Cancelled
		s.Playout.Complete(e.Cancelled || e.Err != nil)
		ss.RecordChanges++
		if !r.Silenced {
			ss.judge(s, r, e)
		}
	}
}

func (s *Seat) onAudio(r *Reply, e llm.Audio, now time.Time) {
	speech := s.speech(e.ItemID)
	if speech == nil || len(e.Data) == 0 {
		return
	}
	speech.AddSound(e.Data)
	r.Spoke, s.Replies.OutputAt = true, cmp.Or(s.Replies.OutputAt, now)
	if s.Playout.Full() {
		s.Playout.Complete(true)
		s.cut(e.ItemID, speech.Length())
		r.Silenced = true
		s.Cancel()
	}
}
