package bench

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callengine/callengine/internal/command/client"
)

// tally is what befell the callers in one step.
type tally struct {
	attempts  []attempt // at a handoff
	questions []attempt // for an ordinary reply
	refused   int
	failures  map[string]int // of calls, by cause
}

// crowd is all the callers of a run.
type crowd struct {
	options Options
	dial    dialer
	api     *client.Client

	ctx      context.Context // ends the calls
	hangUp   context.CancelFunc
	calling  sync.WaitGroup
	arrived  atomic.Int64 // callers who have been greeted, or never will be
	finished atomic.Int64 // callers who have come to rest after their typed turns, or whose call is over
	turns    atomic.Int64 // taken by all callers

	mu       sync.Mutex
	ears     []*ear
	tally    *tally // of the step under way
	load     int    // calls of that step
	handing  bool   // whether callers ask for handoffs, or only talk
	timing   bool   // whether ordinary replies are measured
	underWay sync.WaitGroup
}

func newCrowd(ctx context.Context, o Options, dial dialer, api *client.Client) *crowd {
	c := &crowd{options: o, dial: dial, api: api}
	c.ctx, c.hangUp = context.WithCancel(ctx)
	return c
}

func (c *crowd) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// beginStep puts handoffs off until so many calls are up, since those at a
// lighter load would flatter the step.
func (c *crowd) beginStep(load int) *tally {
	t := &tally{failures: map[string]int{}}
	c.locked(func() { c.tally, c.load, c.handing = t, load, load == c.load && c.options.Handoff != None })
	return t
}

// arrive begins the handoffs once the step's load is all up. Calls with typed
// turns have theirs whenever they are ready.
func (c *crowd) arrive() {
	c.locked(func() {
		if arrived := c.arrived.Add(1); arrived == 1 && c.options.Turns > 0 || arrived == int64(c.load) {
			c.handing = c.options.Handoff != None
		}
	})
}

// timeReplies has the ordinary turns that begin from now on measured.
func (c *crowd) timeReplies() { c.locked(func() { c.timing = true }) }

// repliesTimed counts a failed call too, since it will ask no more.
func (c *crowd) repliesTimed() (n int) {
	c.locked(func() {
		n = len(c.tally.questions)
		for _, calls := range c.tally.failures {
			n += calls
		}
	})
	return n
}

// endTurns waits for the measured ones under way, so that the slowest are not left out.
func (c *crowd) endTurns() {
	c.locked(func() { c.handing, c.timing = false, false })
	c.underWay.Wait()
}

// add places n calls, evenly over a time.
func (c *crowd) add(n int, over time.Duration) {
	for i := range n {
		p := &person{speech: c.options.speech(), ear: &ear{codec: c.options.Codec}}
		c.locked(func() { p.number, c.ears = len(c.ears), append(c.ears, p.ear) })
		c.calling.Go(func() {
			defer p.hangUp()
			sleep(c.ctx, over*time.Duration(i)/time.Duration(n))
			err := p.connect(c.ctx, c.dial)
			if err != nil {
				c.lose(err)
			}
			c.arrive()
			finish := sync.OnceFunc(func() { c.finished.Add(1) })
			defer finish()
			if err == nil {
				c.lose(c.converse(p, finish))
			}
		})
	}
}

func (c *crowd) lose(err error) {
	c.locked(func() {
		switch {
		case errors.Is(err, errFull):
			c.tally.refused++
		case err != nil && !errors.Is(err, context.Canceled):
			c.tally.failures[err.Error()]++
		}
	})
}

// converse goes on until the call fails or the run ends.
func (c *crowd) converse(p *person, finish func()) error {
	if turns := c.options.Turns; turns > 0 {
		if err := p.typeTurns(c.ctx, c.api, turns, func() { c.turns.Add(1) }); err != nil {
			return err
		}
		if _, err := c.handOff(p); err != nil {
			return err
		}
		// Speech that is still queued would count as the call's memory.
		if err := p.hearOut(c.ctx); err != nil {
			return err
		}
		finish()
		return p.idle(c.ctx)
	}
	for {
		asked, err := c.handOff(p)
		if !asked {
			err = c.chat(p)
		}
		if err == nil {
			err = p.hearOut(c.ctx)
		}
		if err != nil {
			return err
		}
		c.turns.Add(1)
	}
}

// handOff does nothing unless it is the time for handoffs.
func (c *crowd) handOff(p *person) (asked bool, err error) {
	var t *tally
	c.locked(func() {
		if asked, t = c.handing, c.tally; asked {
			c.underWay.Add(1)
		}
	})
	if !asked {
		return false, nil
	}
	defer c.underWay.Done()
	a, err := p.handOff(c.ctx)
	c.locked(func() { t.attempts = append(t.attempts, a) })
	return true, err
}

// chat takes an ordinary turn.
func (c *crowd) chat(p *person) error {
	var t *tally
	c.locked(func() {
		if c.timing {
			t = c.tally
			c.underWay.Add(1)
		}
	})
	a, err := p.ask(c.ctx, anAnswer)
	if t != nil {
		c.locked(func() { t.questions = append(t.questions, a) })
		c.underWay.Done()
	}
	return err
}

func (c *crowd) frames() (sum frameCount) {
	c.locked(func() {
		for _, e := range c.ears {
			sum = sum.plus(e.frames(time.Now()))
		}
	})
	return sum
}

func (c *crowd) close() {
	c.hangUp()
	c.calling.Wait()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
