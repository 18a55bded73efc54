package switcher

import (
	"slices"
	"strconv"
	"time"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

// How far a switch had come when it failed.
const (
	phaseRequest    = "request"
	phaseConnect    = "connect"
	phaseSeed       = "seed"
	phaseFirstAudio = "first_audio"
)

// replayPatience is how long a target may take to notice speech that it was
// replayed, before it is asked to open as if there had been none.
const replayPatience = 1500 * time.Millisecond

// TargetReady reports whether the next session has shown that it works: by its
// first output, or by accepting its setup if it has nothing to say.
func (s *Switcher) TargetReady() bool {
	t := s.Seats.Next
	return t != nil && t.Primed && (!t.Replies.OutputAt.IsZero() || !t.ReadyAt.IsZero() && !t.Visit.Debt.Owed() && t.Replies.AskedAt.IsZero())
}

// awaitsText reports whether priming should wait for a transcription, which is
// so only for a model that cannot take the sound in its place.
func (s *Switcher) awaitsText() bool {
	return !s.Seats.Next.Traits.AudioHistory && s.Loop.Now.Sub(s.change.decidedAt) < s.Team.Limits.TranscriptWait &&
		slices.ContainsFunc(s.change.visit.View, func(e handoff.Entry) bool {
			return e.Message != nil && e.Message.Role == llm.Caller && e.Message.Awaited
		})
}

// updateHistory keeps a waiting target up to date. Once it is primed, only a
// farewell that was cut matters: later text is of a turn that it has as sound.
func (s *Switcher) updateHistory() {
	ch, target := s.change, s.Seats.Next
	if target == nil || target.Primed && ch.phase == Anticipating || !ch.stale && ch.speechCuts == s.Seats.SpeechCuts && (target.Primed || ch.recordChanges == s.Seats.RecordChanges) {
		return
	}
	if ch.phase == Anticipating {
		s.follow(s.plan(ch.handover.Request))
	}
	view := ch.seeded
	if !target.Primed {
		view = ch.visit.History(target.Traits.HistoryLimit).Settled()
	}
	history := view.Items(target.Traits)
	if ch.given == nil || !slices.EqualFunc(ch.given, history, func(a, b llm.Item) bool { return a.ID == b.ID && a.Text == b.Text }) {
		ch.given = history
		target.Prepare(s.SessionID, history, ch.retry)
	}
	ch.stale, ch.recordChanges, ch.speechCuts = false, s.Seats.RecordChanges, s.Seats.SpeechCuts
}

// prime gives the target its whole context.
func (s *Switcher) prime() {
	ch, target, now := s.change, s.Seats.Next, s.Loop.Now
	ch.seeded = slices.Clone(ch.visit.History(target.Traits.HistoryLimit))
	for i, l := range s.Runner.Running {
		if l.Call != nil && l.Visit == ch.visit {
			ch.seeded = append(ch.seeded, handoff.NoteEntry("running_"+strconv.Itoa(i), l.Call.Account("")))
		}
	}
	ch.given, ch.primedAt, ch.stale = ch.seeded.Items(target.Traits), now, false
	target.Prepare(s.SessionID, ch.given, ch.retry)
	target.Primed, target.ReadyAt = true, time.Time{}
	for _, entry := range ch.seeded {
		if m := entry.Message; m != nil && m.Audio != nil && target.Traits.AudioHistory {
			target.Ear.ExpectText(m.ItemID(), m)
		}
	}
	s.startListening()
	s.Seats.Respond(target)
}

// startListening gives a primed target the caller's audio from the cut on, once there is a cut.
func (s *Switcher) startListening() {
	source, target := s.Seats.Active, s.Seats.Next
	if !target.Working() || !target.Primed || target.Ear.Listening() || s.change.phase == Anticipating || s.leavesPrivate() {
		return
	}
	if source.Ear.HeardSinceCut() && !target.Follows {
		target.Replies.HoldUntil(s.Loop.Now.Add(replayPatience))
	}
	if !target.Follows { // the request goes ahead of the audio, which would only delay it
		s.Seats.Respond(target)
	}
	if target.Working() {
		target.Ear.ListenFrom(source.Ear.ReplayFrom(&s.Line.Tape, target))
		s.Turns.Feed()
	}
}

func (s *Switcher) discardTarget() {
	ch, t := s.change, s.Seats.Next
	if t == nil {
		return
	}
	ch.reached, ch.primedAt = s.progress(), time.Time{}
	ch.visit.Debt.OweIf(!t.Replies.AskedAt.IsZero())
	s.Seats.Next = nil
	t.Close()
}

// progress is how far the switch has come.
func (s *Switcher) progress() string {
	switch t := s.Seats.Next; {
	case t == nil:
		return s.change.reached
	case t.ConnectedAt.IsZero():
		return phaseConnect
	case t.ReadyAt.IsZero() || !t.Primed:
		return phaseSeed
	default:
		return phaseFirstAudio
	}
}

// timings counts only the time for which a phase held the switch up, so a
// connection made while the arguments were written took none.
func (s *Switcher) timings() (timings event.HandoffTimings) {
	ch := s.change
	if call := ch.handover.Call; call != nil {
		timings.Arguments = span(call.CalledAt, call.NamedAt)
	}
	if t := s.Seats.Next; t != nil && t.Primed {
		timings.Connect = span(t.ConnectedAt, ch.decidedAt)
		timings.Seed = span(t.ReadyAt, ch.primedAt, t.ConnectedAt)
		timings.FirstAudio = span(t.Replies.OutputAt, t.Replies.AskedAt, t.ConnectedAt)
	}
	return timings
}

// span is the milliseconds to an end from the latest of the starts, or nil if one never came.
func span(end time.Time, starts ...time.Time) *int64 {
	start := slices.MaxFunc(starts, time.Time.Compare)
	if start.IsZero() || end.IsZero() {
		return nil
	}
	return new(max(end.Sub(start).Milliseconds(), 0))
}
