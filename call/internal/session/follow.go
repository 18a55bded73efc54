package session

import (
	"strconv"
	"time"

	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const (
	// shortestCommit is the least sound of which providers make a turn.
	shortestCommit = 100 * time.Millisecond
	// asideReach is how soon after a backchannel a turn must begin to be the rest of it.
	asideReach = 2500 * time.Millisecond
)

// following is how far one session has followed an utterance.
type following struct {
	*floor.Utterance
	message *handoff.Message
	itemID  string // of the latest commit
	take    int    // that was committed
	from    int    // the position of the first frame since then
	guessed int    // the take for which a reply was asked early
	force   floor.Force
	// displaced says that a reply gave way to it, and is owed again if it comes to nothing.
	displaced bool
}

// Feed gives the listening sessions the caller's audio that they have not had.
func (t *Turns) Feed() {
	ss := t.Seats
	for _, s := range [...]*Seat{ss.Active, ss.Next} {
		switch {
		case s == nil || !s.Ear.listening || s.textOnly:
		case s.Follows:
			t.follow(s)
		default:
			s.listenUpTo(ss.line.Tape.End(), &ss.line.Tape)
		}
	}
}

func (s *Seat) listenUpTo(end int, t *line.Tape) {
	for s.Ear.next = t.Clamp(s.Ear.next); s.Ear.next < end; s.Ear.next++ {
		s.session.Listen(t.At(s.Ear.next))
	}
}

// follow brings a session up to date with the floor. One that has only just begun
// to listen goes through the utterances that it missed in the same way.
func (t *Turns) follow(s *Seat) {
	ear := &s.Ear
	for _, u := range t.Seats.floor.Utterances {
		if ear.following == nil && u.LastWord > ear.followed && !u.Dropped() && (s.Traits.Forgets || u.Kind == floor.Turn) {
			ear.next = max(u.Start, ear.followed)
			ear.following = &following{Utterance: u, message: s.Visit.NewMessage(llm.Caller), from: ear.next}
		}
		switch f := ear.following; {
		case f == nil || f.Utterance != u:
		case u.Dropped():
			t.dropUtterance(s, f)
		default:
			t.followUtterance(s, f)
		}
	}
}

func (t *Turns) followUtterance(s *Seat, f *following) {
	ss, ear, tape := t.Seats, &s.Ear, &t.Seats.line.Tape
	// A tool call that is being written on half a value is not worth its tokens.
	if f.guessed != f.Take || !f.Ask || f.Unfinished && len(s.Replies.Calls) > 0 {
		ss.retract(s)
	}
	if f.Kind == floor.Turn && !ear.Speaking() {
		ear.beginTurn(f.Start, f.message)
		s.tellAside(f)
		ss.turnBegan(s)
	}
	if f.Force > f.force {
		f.force, f.displaced = f.Force, t.yield(s, f.Force) || f.displaced
	}
	if f.take != f.Take {
		delete(ear.awaited, f.itemID)
		f.message.Text, f.message.Awaited = "", true
		s.listenUpTo(f.End, tape)
		if f.Whole && (s.Traits.Forgets || f.Over) {
			s.commit(f)
		}
	}
	if !f.Over {
		return
	}
	ear.following, ear.followed = nil, f.End
	ear.endTurn(f.End, tape)
	if f.TalkedOver {
		ss.transcript.Marks(f.message).TalkedOver = true
	}
	ss.line.WordsEnded(f.LastWord)
	ss.TurnsEnded++
	switch {
	case s.guess != nil:
		s.guess = nil // its reply stands
	case ear.muted:
		s.Replies.suppressed = true
	default:
		s.Visit.Debt.OweAnswer()
	}
}

func (s *Seat) commit(f *following) {
	if short := line.Frames(shortestCommit) - (s.Ear.next - f.from); short > 0 {
		padding := make([]byte, short*s.format.FrameSize())
		s.format.Silence(padding)
		s.session.Listen(padding)
	}
	s.Ear.commits++
	continues := f.itemID != ""
	f.itemID, f.take, f.from = "said_"+strconv.Itoa(s.Ear.commits), f.Take, s.Ear.next
	s.Ear.ExpectText(f.itemID, f.message)
	s.session.(llm.Follower).Commit(f.itemID, continues)
}

// commitLastWords has what the caller was saying as they left the agent transcribed.
func (s *Seat) commitLastWords() {
	if f := s.Ear.following; f != nil && s.Ear.Speaking() && f.take != f.Take {
		s.commit(f)
	}
}

// dropUtterance has a session forget a sound that was no turn.
func (t *Turns) dropUtterance(s *Seat, f *following) {
	ss, ear, follower := t.Seats, &s.Ear, s.session.(llm.Follower)
	ss.retract(s)
	if ear.next > f.from {
		follower.Clear()
	}
	if f.itemID != "" && s.Traits.Forgets {
		follower.Forget(f.itemID)
	}
	delete(ear.awaited, f.itemID)
	ear.following, ear.followed, ear.turn = nil, f.End, nil
	ear.heard = ear.muted && len(ear.finished) > 0
	if f.displaced && ear.muted {
		s.Replies.suppressed = true
	} else if f.displaced {
		s.Visit.Debt.Owe()
	}
	if m := f.message; f.Kind == floor.Backchannel && m.Text != "" {
		if ear.aside = f; s == ss.Active {
			m.Unheard, ss.transcript.Marks(m).Backchannel = true, true
			ss.transcript.Place(m, ss.loop.Now)
			ss.line.WordsEnded(f.LastWord)
			ss.CallerTurns++
		}
	}
}

// tellAside gives the model an "okay" after all, if it was only how a turn began.
func (s *Seat) tellAside(f *following) {
	if aside := s.Ear.aside; aside != nil && line.Length(f.Start-aside.LastWord) < asideReach {
		s.Tell(llm.Item{ID: "aside_" + aside.itemID, Role: llm.Caller, Text: aside.message.Text})
	}
	s.Ear.aside = nil
}

// yield stops what a turn of that force stops, and reports whether the seat lost a reply by it.
func (t *Turns) yield(s *Seat, force floor.Force) (displaced bool) {
	if s.guess != nil { // there is nothing else to stop
		return false
	}
	ss, replies := t.Seats, &s.Replies
	displaced = replies.Busy() && replies.yields <= force && (replies.awaited || !replies.Latest.Silenced && !replies.Latest.Called)
	for _, call := range replies.Calls {
		if call.doubted && replies.yields <= force { // the caller began before it was whole
			call.CalledAt, call.Reply.Silenced, displaced = time.Time{}, true, true
		}
	}
	if s == ss.Next {
		displaced = !replies.AskedAt.IsZero()
		s.DropOpening()
	}
	displaced = ss.BargeIn(force) && s == ss.Active || displaced
	if r := replies.Current(); r != nil && r.Silenced {
		s.Cancel()
	} else if replies.awaited && (replies.yields <= force || s == ss.Next) {
		s.withdraw()
	}
	return displaced
}
