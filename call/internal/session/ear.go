package session

import (
	"math"
	"time"

	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/handoff"
)

const (
	// noticeLag is how long speech may have run before a working session says so.
	noticeLag = time.Second
	// leadIn is the quiet that a session is given ahead of replayed speech.
	leadIn = 300 * time.Millisecond
)

// Ear is what one session has heard of the caller. Positions are the tape's.
type Ear struct {
	listening    bool
	origin, next int // of the first frame given, and of the one to give next

	turn               *handoff.Message // being spoken now
	lastTurn           *handoff.Message // the latest to have ended
	turnStart, turnEnd int              // of the latest turn

	// These are for a session that follows the floor.
	following *following
	followed  int        // the position up to which it has
	aside     *following // the latest backchannel
	commits   int

	awaited  map[string]*handoff.Message // by item ID: their text may yet come
	finished []*handoff.Message          // not yet in the record

	// A muted session is about to be replaced. It goes on listening, so that it
	// can carry on if that fails, but what it hears from the cut on is for the next.
	muted bool
	cut   int
	heard bool // it has noticed speech since the cut
}

// ListenFrom starts the session's listening.
func (e *Ear) ListenFrom(position int) {
	e.listening, e.origin, e.next, e.turnEnd, e.followed = true, position, position, position, position
}

// Speaking reports whether the caller is in the middle of a turn.
func (e *Ear) Speaking() bool { return e.turn != nil }

// Listening reports whether the session is being given the caller's audio.
func (e *Ear) Listening() bool { return e.listening }

// Muted reports whether the session is about to be replaced, or has gone.
func (e *Ear) Muted() bool { return e.muted }

// HeardSinceCut reports whether the caller has spoken since the session was muted.
func (e *Ear) HeardSinceCut() bool { return e.heard }

// CutAt says that nothing before a position is for the next session.
func (e *Ear) CutAt(position int) { e.cut, e.heard = position, false }

// TakeCut makes the cut where another ear made its own.
func (e *Ear) TakeCut(from *Ear) { e.cut, e.heard = from.cut, from.heard }

func (e *Ear) beginTurn(start int, m *handoff.Message) {
	e.turn, e.turnStart = m, max(start, e.turnEnd)
	if e.muted && !e.heard {
		e.cut, e.heard = e.turnStart, true
	}
}

// endTurn keeps the turn's sound, to stand in for its text until that comes.
func (e *Ear) endTurn(end int, t *line.Tape) {
	e.turnEnd = t.Clamp(end)
	if e.turn.Text == "" {
		e.turn.Audio = t.Copy(e.turnStart, e.turnEnd)
	}
	e.finished, e.lastTurn, e.turn = append(e.finished, e.turn), e.turn, nil
}

// ExpectText has the message given the text that comes for an item.
func (e *Ear) ExpectText(itemID string, m *handoff.Message) {
	if e.awaited == nil {
		e.awaited = map[string]*handoff.Message{}
	}
	e.awaited[itemID] = m
}

func (e *Ear) takeText(itemID, text string) {
	m := e.awaited[itemID]
	delete(e.awaited, itemID)
	if m == nil || m.Text != "" {
		return
	}
	m.Text, m.Awaited = text, false
	if text != "" {
		m.Audio = nil
	}
}

// expectsText reports whether the record still lacks text that may come.
func (e *Ear) expectsText() bool {
	for _, m := range e.awaited {
		if m.Position > 0 && m.Text == "" {
			return true
		}
	}
	return false
}

// mute makes the cut: before the turn being spoken, or else far enough back to
// take in speech that the session has not reported yet.
func (e *Ear) mute(t *line.Tape, lag time.Duration) {
	if e.muted {
		return
	}
	e.muted, e.heard, e.cut = true, e.Speaking(), max(e.turnEnd, t.End()-line.Frames(lag))
	if e.heard {
		e.cut = e.turnStart
	}
}

// deafen is for a session that has gone. What it heard since the cut is dropped,
// because the tape will give it to the next.
func (e *Ear) deafen() {
	for _, m := range e.awaited {
		m.Awaited = false
	}
	e.listening, e.turn, e.following, e.finished, e.awaited = false, nil, nil, nil, nil
}

// ReplayFrom is where the next session should start to listen.
func (e *Ear) ReplayFrom(t *line.Tape, next *Seat) int {
	if e.heard || next.Follows {
		return t.Clamp(e.cut)
	}
	return t.Clamp(max(e.cut, t.SoundStart(e.cut)-line.Frames(leadIn)))
}

// keepFrom is the oldest frame that may be needed again.
func (e *Ear) keepFrom() int {
	switch {
	case e.muted:
		return e.cut
	case e.Speaking():
		return e.turnStart
	default:
		return math.MaxInt
	}
}
