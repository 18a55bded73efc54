package session

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const (
	// unstatedWait is for a provider that does not say how long it is busy.
	unstatedWait = time.Second
	// Calls come back spread over a quarter of the wait, within these bounds.
	leastSpread, mostSpread = 250 * time.Millisecond, 2 * time.Second
)

// Shared is what the calls of one engine have in common.
type Shared struct {
	Guesses Guesses

	mu   sync.Mutex
	busy map[*agents.Model]limit
}

// limit is a stretch in which a model refuses requests.
type limit struct {
	until  time.Time
	spread time.Duration
}

func (s *Shared) noteBusy(model *agents.Model, now time.Time, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy == nil {
		s.busy = map[*agents.Model]limit{}
	}
	maps.DeleteFunc(s.busy, func(_ *agents.Model, l limit) bool { return now.Sub(l.until) > mostSpread })
	if old := s.busy[model]; now.Add(wait).After(old.until) {
		s.busy[model] = limit{until: now.Add(wait), spread: max(old.spread, min(max(wait/4, leastSpread), mostSpread))}
	}
}

func (s *Shared) limitOf(model *agents.Model) limit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy[model]
}

// patience is one call's wait for a busy model.
type patience struct {
	since time.Time // zero unless it is waiting
	place float64   // in the spread, from 0 to 1
}

// Busy reports whether the call should not ask a model for anything yet. After
// model_wait it may, whatever the provider said, and the next refusal is final.
func (ss *Seats) Busy(model *agents.Model) bool {
	l, p, now := ss.shared.limitOf(model), &ss.patience, ss.loop.Now
	if p.since.IsZero() && now.Before(l.until) {
		p.since, p.place = now, rand.Float64()
	}
	return !p.since.IsZero() && !ss.outOfPatience() && now.Before(l.until.Add(time.Duration(p.place*float64(l.spread))))
}

func (ss *Seats) outOfPatience() bool {
	return !ss.patience.since.IsZero() && ss.loop.Now.Sub(ss.patience.since) >= ss.team.Limits.ModelWait
}

// waitsForModel reports whether a reply must wait. If there is a fallback, the seat is given up for that.
func (ss *Seats) waitsForModel(s *Seat) bool {
	if !ss.Busy(s.Model) {
		return false
	}
	if ss.HasSpare(s.Attempts) && !s.Ear.Speaking() {
		ss.lose(s, &llm.BusyError{Err: errors.New("another call has found the model busy")})
	}
	return true
}

// HasSpare reports whether a model that is not busy can be tried in place of the current one.
func (ss *Seats) HasSpare(attempts *handoff.Attempts) bool {
	rest := *attempts
	for rest.Fail(true, false); rest.Model() != nil; rest.Fail(true, false) {
		if !ss.loop.Now.Before(ss.shared.limitOf(rest.Model()).until) {
			return true
		}
	}
	return false
}

// noteRefusal tells the engine's other calls of a model that is busy.
func (ss *Seats) noteRefusal(s *Seat, err error) (busy bool) {
	refusal, busy := errors.AsType[*llm.BusyError](err)
	// A connection that is refused with no word of how long is tried again like any other.
	if busy && (refusal.Wait > 0 || !s.ConnectedAt.IsZero() && !ss.loop.Now.Before(ss.shared.limitOf(s.Model).until)) {
		ss.shared.noteBusy(s.Model, ss.loop.Now, cmp.Or(refusal.Wait, unstatedWait))
	}
	return busy && (ss.Busy(s.Model) || ss.outOfPatience())
}
