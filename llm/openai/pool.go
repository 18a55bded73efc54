package openai

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/internal/model/socket"
	"github.com/callengine/callengine/llm"
)

const (
	maxWarm  = 64
	maxDials = 16 // at once
	// maxIdleAge leaves a session most of the hour that a connection lasts.
	maxIdleAge = 10 * time.Minute
	// surplusLinger is how long spare sockets wait for demand to return.
	surplusLinger = 3 * time.Second
	// A socket that the server drops younger than this counts as a failed dial.
	healthyAge   = 10 * time.Second
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

var errRetired = errors.New("the idle connection was retired")

// pool keeps idle sockets, which cost nothing, so that a handoff does not wait
// for a dial. Any open session may hand off, so it keeps one for each.
type pool struct {
	endpoint *endpoint
	least    int
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu           sync.Mutex
	idle         []*connection // oldest first
	dialing      int
	sessions     int
	surplusSince time.Time // zero while there is no surplus
	backoff      backoff
	timer        *time.Timer // for the next call of adjust
}

func newPool(endpoint *endpoint, least int) *pool {
	p := &pool{endpoint: endpoint, least: least}
	p.ctx, p.stop = context.WithCancel(context.Background())
	if least < 0 {
		p.stop()
	}
	p.change(func() {})
	return p
}

// enter counts a new session, and gives it the newest idle socket, if any.
func (p *pool) enter() (warm *connection) {
	p.change(func() {
		p.sessions++
		for warm == nil && len(p.idle) > 0 {
			last := len(p.idle) - 1
			if s := p.idle[last]; s.Err() == nil && time.Now().Before(s.expiringAt()) {
				warm = s
			} else {
				s.Close(errRetired)
			}
			p.idle = slices.Delete(p.idle, last, last+1)
		}
	})
	return warm
}

// leave counts the end of a session.
func (p *pool) leave() { p.change(func() { p.sessions-- }) }

// served says that the server has accepted a session, so dials may work again.
func (p *pool) served() { p.change(func() { p.backoff = backoff{} }) }

// distrust replaces the idle sockets. What silences one, such as a firewall
// that forgets idle connections, has probably silenced them all.
func (p *pool) distrust() { p.change(func() { p.retire(len(p.idle)) }) }

func (p *pool) close() {
	p.change(func() {
		p.stop()
		p.retire(len(p.idle))
	})
	p.workers.Wait()
}

// change runs f under the lock, and then does what has become due.
func (p *pool) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.ctx.Err() == nil {
		p.timer = time.AfterFunc(time.Until(p.adjust(time.Now())), func() { p.change(func() {}) })
	}
}

// adjust dials and retires sockets, and returns when to do so again. An old
// socket stays in use until its replacement has connected.
func (p *pool) adjust(now time.Time) (next time.Time) {
	next = now.Add(maxIdleAge)
	due := func(t time.Time) bool {
		if t.After(now) && t.Before(next) {
			next = t
		}
		return !t.After(now)
	}
	target := max(p.least, min(p.sessions, maxWarm))

	if len(p.idle) <= target {
		p.surplusSince = time.Time{}
	} else if p.surplusSince.IsZero() {
		p.surplusSince = now
	}
	for len(p.idle) > target && (due(renewAt(p.idle[0])) || due(p.surplusSince.Add(surplusLinger))) {
		p.retire(1)
	}

	missing := target - p.dialing
	for _, s := range p.idle {
		if !due(renewAt(s)) {
			missing--
		}
	}
	for ; missing > 0 && p.dialing < p.backoff.dialsAtOnce() && due(p.backoff.until); missing-- {
		p.dialing++
		p.workers.Go(p.keepOne)
	}
	return next
}

// retire closes the n oldest sockets.
func (p *pool) retire(n int) {
	for _, s := range p.idle[:n] {
		s.Close(errRetired)
	}
	p.idle = slices.Delete(p.idle, 0, n)
}

// renewAt is when an idle socket should be replaced.
func renewAt(s *connection) time.Time {
	if life, known := s.lifetime(); known {
		return s.opened.Add(min(max(life/4, time.Second), maxIdleAge))
	}
	return s.opened.Add(maxIdleAge)
}

// keepOne dials a socket and adds it to the pool.
func (p *pool) keepOne() {
	s, err := p.endpoint.dial(p.ctx)
	p.change(func() {
		p.dialing--
		if err != nil {
			p.backoff.fail(err)
			return
		}
		s.giveTo(socket.IdlePing, func(event *serverEvent) {
			switch event.Type {
			case "error":
				s.Close(event.Error.err())
			case "session.created":
				p.change(func() {}) // the socket's lifetime is now known
			}
		})
		if p.ctx.Err() != nil {
			s.Close(errRetired)
			return
		}
		p.backoff.connected()
		p.idle = append(p.idle, s)
		context.AfterFunc(s.Context(), func() { p.change(func() { p.forget(s) }) })
	})
}

// forget drops a socket that ended, if it was still idle.
func (p *pool) forget(s *connection) {
	if i := slices.Index(p.idle, s); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		if time.Since(s.opened) < healthyAge {
			p.backoff.fail(s.Err())
		}
	}
}

// backoff spaces out the pool's dials while they fail. A handshake does not
// reset the delay, since a server may accept a socket only to drop it.
type backoff struct {
	delay   time.Duration
	until   time.Time
	failing bool // the last dial failed
	refused bool // for good, unless a session is served after all
}

func (b *backoff) fail(err error) {
	b.failing = true
	b.refused = b.refused || errors.Is(err, llm.ErrPermanent)
	now := time.Now()
	if now.Before(b.until) {
		return // dials that fail together count once
	}
	if now.Sub(b.until) > maxBackoff {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, firstBackoff), maxBackoff)
	wait := b.delay
	if busy, ok := errors.AsType[*llm.BusyError](err); ok {
		wait = max(wait, busy.Wait)
	}
	b.until = now.Add(wait + rand.N(wait/4))
}

func (b *backoff) connected() { b.failing = false }

func (b *backoff) dialsAtOnce() int {
	switch {
	case b.refused:
		return 0
	case b.failing:
		return 1
	default:
		return maxDials
	}
}
