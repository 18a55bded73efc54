package session

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/loop"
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

// Patience is one call's wait for a busy model.
type Patience struct {
	loop   *loop.Loop
	shared *Shared
	most   time.Duration // model_wait

	since time.Time // zero unless it is waiting
	last  time.Time // at which it was still held back
	place float64   // in the spread, from 0 to 1
}

// Busy reports whether the call should not ask a model for anything yet. After
// model_wait it may, whatever the provider said, and the next refusal is final.
func (p *Patience) Busy(model *agents.Model) bool {
	l, now := p.shared.limitOf(model), p.loop.Now
	if now.Before(l.until) && (p.since.IsZero() || now.Sub(p.last) > stallTimeout) { // an earlier wait may have ended in no reply
		p.since, p.last, p.place = now, now, rand.Float64()
	}
	if p.since.IsZero() || p.spent() || !now.Before(l.until.Add(time.Duration(p.place*float64(l.spread)))) {
		return false
	}
	p.last = now
	return true
}

func (p *Patience) spent() bool { return !p.since.IsZero() && p.loop.Now.Sub(p.since) >= p.most }

func (p *Patience) renew() { p.since = time.Time{} }

func (p *Patience) refuses(model *agents.Model) bool {
	return p.loop.Now.Before(p.shared.limitOf(model).until)
}

// HasSpare reports whether a model that is not busy can be tried in place of the current one.
func (p *Patience) HasSpare(attempts *handoff.Attempts) bool {
	rest := *attempts
	for rest.Fail(true, false); rest.Model() != nil; rest.Fail(true, false) {
		if !p.refuses(rest.Model()) {
			return true
		}
	}
	return false
}

// SkipBusy passes over the models that are busy, as long as there is one that is not.
func (p *Patience) SkipBusy(attempts *handoff.Attempts) {
	for attempts.Model() != nil && p.Busy(attempts.Model()) && p.HasSpare(attempts) {
		attempts.Fail(true, false)
	}
}

// noteRefusal tells the engine's other calls if an error says that a model is busy.
// It reports whether so, and then whether the seat should wait for that model.
func (p *Patience) noteRefusal(s *Seat, err error) (busy, waits bool) {
	refusal, busy := errors.AsType[*llm.BusyError](err)
	// A connection that is refused with no word of how long is tried again like any other.
	if busy && (refusal.Wait > 0 || !s.ConnectedAt.IsZero() && !p.refuses(s.Model)) {
		p.shared.noteBusy(s.Model, p.loop.Now, cmp.Or(refusal.Wait, unstatedWait))
	}
	busy = busy && (p.Busy(s.Model) || p.spent())
	return busy, busy && !p.spent() && !p.HasSpare(s.Attempts)
}
