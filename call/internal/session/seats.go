package session

import (
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// lingerLimit is how long a retired session may take to report text and usage.
const lingerLimit = 5 * time.Second

// Models are those that a call may use.
type Models struct {
	ByName map[string]llm.Model
	Shared *Shared
	// Follow reports whether the floor finds the turns for a model that lets it.
	Follow func(*agents.Model) bool
}

// Seats are a call's sessions: the one that has the line, the one that is to
// have it next, and those that have left but may still report something.
type Seats struct {
	Active *Seat       // never nil, though its session may be gone
	Next   *Seat       // nil unless a switch has opened one
	Typed  []TypedTurn // the caller's typed and keyed turns that wait for a session

	Bill     Bill
	Patience Patience

	// These count changes, so that other pieces can tell that there has been one.
	RecordChanges int // a message has been placed, or has its text
	SpeechCuts    int // the caller heard less than was said
	CallerTurns   int // the caller has begun to speak, or has typed or keyed
	TurnsEnded    int // and has finished
	Notes         int // the active agent knows more

	loop       *loop.Loop
	team       *agents.Team
	models     Models
	line       *line.Line
	transcript *record.Transcript
	report     *report.Reporter
	route      *visit.Route

	recitals recitals
	retired  []*Seat
	order    int
	rounds   int      // replies asked for since the caller last spoke
	problems []string // that have been reported
	floor    floor.Floor
	newWords bool // have come for the floor
}

// New makes those of a call that has no seat yet.
func New(l *loop.Loop, team *agents.Team, models Models, on *line.Line, t *record.Transcript, r *report.Reporter, route *visit.Route) *Seats {
	return &Seats{
		Bill:     Bill{Usage: map[string]llm.Usage{}, Cost: map[string]float64{}},
		Patience: Patience{loop: l, shared: models.Shared, most: team.Limits.ModelWait},
		loop:     l, team: team, models: models, line: on, transcript: t, report: r, route: route,
	}
}

// NextOrder numbers tool calls and requests, in the order in which they were made.
func (ss *Seats) NextOrder() int {
	ss.order++
	return ss.order
}

// OpenNext starts a session on the model that is next to be tried.
func (ss *Seats) OpenNext(v *visit.Visit, attempts *handoff.Attempts) {
	s := &Seat{Visit: v, Attempts: attempts, Model: attempts.Model(), gone: make(chan struct{}), format: ss.line.Format, textOnly: ss.line.TextOnly}
	ss.fit(s, s.Model)
	s.session = ss.models.ByName[s.Model.Name].Open(func(e llm.Event) { ss.loop.Post(s.gone, func() { ss.onEvent(s, e) }) })
	_, canFollow := s.session.(llm.Follower)
	s.Follows, ss.Next = s.Follows && canFollow, s
}

// fit gives a seat the ways of the model that it has, or will have.
func (ss *Seats) fit(s *Seat, model *agents.Model) {
	s.Traits = ss.models.ByName[model.Name].Traits()
	s.Traits.AudioHistory = s.Traits.AudioHistory && s.Visit.Agent.Remote == nil // a remote agent is sent only text
	s.Follows, s.Replies.yields = s.Traits.Follows && ss.models.Follow(model), floor.Word
}

// Give hands the line to a seat.
func (ss *Seats) Give(next *Seat) {
	if next.Model == nil {
		ss.fit(next, next.Visit.Agent.Model)
	}
	if ss.Active != nil {
		ss.report.Announce(nil)
		ss.retire(ss.Active, lingerLimit)
	}
	ss.Active, ss.Next, ss.report.Agent = next, nil, next.Visit.Agent
	ss.Notes++
	ss.recitals.deliver(ss)
}

// Vacate takes the line from the active session, which has only to give the text of
// what the caller has said so far. Its agent stays.
func (ss *Seats) Vacate() {
	ss.Active.commitLastWords()
	ss.fileLastWords()
	ss.Give(Vacant(ss.Active.Visit))
}

// Mute keeps the active agent from starting a reply. What the caller says from
// now on is for the next session, unless this one carries on.
func (ss *Seats) Mute() {
	ss.retract(ss.Active)
	ss.File()
	ss.mute(noticeLag)
}

func (ss *Seats) mute(lag time.Duration) {
	ear := &ss.Active.Ear
	if ear.muted {
		return
	}
	ear.mute(&ss.line.Tape, lag)
	if u := ss.floor.Open(); u != nil && u.LastWord > ear.turnEnd {
		ear.cut = min(ear.cut, max(u.Start, ear.turnEnd))
	}
}

// KeepFrom is the oldest frame of the tape that may be needed again.
func (ss *Seats) KeepFrom() int {
	if u := ss.floor.Open(); u != nil {
		return min(u.Start, ss.Active.Ear.keepFrom())
	}
	return ss.Active.Ear.keepFrom()
}

// CallerSpeaking reports whether the caller has the floor, or may have.
func (ss *Seats) CallerSpeaking() bool {
	return ss.Active.Ear.Speaking() || ss.Active.Follows && ss.floor.Held()
}

// CallerUnsettled is CallerSpeaking, and also true while it is not known what their last sound was.
func (ss *Seats) CallerUnsettled() bool {
	return ss.Active.Ear.Speaking() || ss.Active.Follows && ss.floor.Open() != nil
}

// AgentBusy reports whether the active agent has something to answer, or to finish.
func (ss *Seats) AgentBusy() bool {
	s := ss.Active
	if next := ss.Next; next != nil && next.Visit == s.Visit && next.Replies.Busy() { // on its first session, or a new one
		return true
	}
	return s.Replies.Busy() || s.Visit.Debt.Owed() || s.Visit.Running+len(s.Replies.Calls)+len(ss.Typed) > 0
}

// MoreToSay is AgentBusy, and also true until all its speech has been played.
func (ss *Seats) MoreToSay() bool { return ss.AgentBusy() || !ss.Active.Playout.Empty() }

// CallerSpoke says that the caller has begun to speak, or has typed or keyed something.
func (ss *Seats) CallerSpoke() {
	ss.rounds = 0
	ss.route.CallerSpoke()
	ss.CallerTurns++
}

// BargeIn stops what the caller is hearing, as far as it yields to a force, and
// reports whether anything did.
func (ss *Seats) BargeIn(force floor.Force) bool {
	ss.retract(ss.Active)
	recalled := ss.line.Recall(force)
	stopped := ss.Active.hush(force) || recalled
	if stopped {
		ss.SpeechCuts++
	}
	return stopped
}

// Play has the active agent say something from a stored clip.
func (ss *Seats) Play(sound []byte, text string, yields floor.Force) *handoff.Message {
	m := ss.Active.Visit.NewMessage(llm.Agent)
	m.Text = text
	ss.queue(&ss.Active.Playout, m, sound, yields)
	ss.File()
	return m
}

// queue adds a whole message of the active agent's, as sound or as text.
func (ss *Seats) queue(into *line.Playout, m *handoff.Message, sound []byte, yields floor.Force) {
	if ss.line.TextOnly {
		into.AddWritten(m, ss.line.Format)
	} else {
		into.AddClip(m, ss.line.Format, ss.Active.Yields(yields), sound)
	}
}

// Inform adds a note to what the active agent knows, and to the session that is
// serving it or about to, unless that is the one which knows already.
func (ss *Seats) Inform(text string, knows *Seat) *handoff.Note {
	note := ss.Active.Visit.Remember(text)
	ss.Notes++
	for _, s := range []*Seat{ss.Active, ss.Next} {
		if s != nil && s != knows && s.Visit == ss.Active.Visit && s.Primed {
			s.Tell(note.Item)
		}
	}
	return note
}

// Answer gives a call of the active agent its one result. If the session that
// made it has gone, the next one is told in a note.
func (ss *Seats) Answer(call *ToolCall, result any) {
	text := template.Format(result)
	if s := call.Seat; s.Working() && s.releaseAt.IsZero() {
		s.session.Answer(call.ID, text)
		s.Replies.answeredAt = ss.loop.Now
	}
	ss.Inform(call.Account(text), call.Seat).Brief = call.account(text, briefLimit)
	ss.Active.Visit.Debt.Owe()
}

// retire takes a seat out of the conversation. Its session stays open while the
// record waits for something from it.
func (ss *Seats) retire(s *Seat, linger time.Duration) {
	ss.retract(s)
	s.Cancel()
	s.hush(floor.Hangup)
	s.Ear.listening, s.releaseAt = false, ss.loop.Now.Add(linger)
	ss.retired = append(ss.retired, s)
}

// Release closes the retired sessions that have nothing more to report.
func (ss *Seats) Release() {
	ss.retired = slices.DeleteFunc(ss.retired, func(s *Seat) bool {
		if !ss.loop.Now.Before(s.releaseAt) || s.Replies.Current() == nil && !s.Replies.usageDue && !s.Ear.expectsText() {
			s.Close()
		}
		return !s.Working()
	})
}

// Lingering reports whether a retired session is still open.
func (ss *Seats) Lingering() bool { return len(ss.retired) > 0 }

// End files the caller's last words, and leaves the sessions only the time to give their text.
func (ss *Seats) End() {
	s := ss.Active
	s.commitLastWords()
	if next := ss.Next; next != nil && !s.Working() {
		next.commitLastWords()
		// The caller's last turns were heard by the next session alone.
		s.Ear.turn, s.Ear.finished = next.Ear.turn, next.Ear.finished
		ss.retire(next, 0)
	} else {
		next.Close()
	}
	ss.Next = nil
	ss.fileLastWords()
	ss.retire(s, 0)
	for _, retired := range ss.retired {
		retired.releaseAt = ss.loop.Now.Add(ss.team.Limits.TranscriptWait)
	}
}

// All lists every seat. Some may be nil.
func (ss *Seats) All() []*Seat { return append([]*Seat{ss.Active, ss.Next}, ss.retired...) }
