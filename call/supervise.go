package call

import (
	"fmt"

	"github.com/callengine/callengine/call/internal/supervisor"
)

// Listen plays both sides of the call to a supervisor's line, from when that connects.
// What a recording leaves out is silent. After an error the line is still the caller's to close.
func (o Operator) Listen(leg Leg) error { return o.supervise(leg, false) }

// Take puts a supervisor's line in the agent's place, once it has connected and no tool or
// handoff is under way. When the line ends, the agent has the call again. Events say how it
// goes. After an error the line is still the caller's to close.
func (o Operator) Take(leg Leg) error { return o.supervise(leg, true) }

func (o Operator) supervise(leg Leg, wantsCall bool) error {
	c := o.call
	return c.do(func() error {
		if c.line.TextOnly {
			return fmt.Errorf("%w: a text call has no sound, so it cannot be listened to or taken", ErrInvalid)
		}
		if obstacle := obstacleToTaking(c); wantsCall && obstacle.Reason != "" {
			return fmt.Errorf("%w: %s", ErrBusy, obstacle.Text)
		}
		l, err := c.desk.Add(leg, o.name, wantsCall, c.loop.Now.Add(connectTimeout))
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBusy, err)
		}
		go followSupervisor(c, l, leg.Signals())
		return nil
	})
}

// followSupervisor posts a line's signals to its call, until the line has ended.
func followSupervisor(c *Call, l *supervisor.Line, signals <-chan Signal) {
	for {
		select {
		case <-l.Gone():
			return
		case signal := <-signals:
			switch signal.Kind {
			case Pressed, Held, Unheld:
			case Connected:
				c.loop.Post(l.Gone(), func() { c.desk.Connected(l) })
			case HungUp:
				c.loop.Post(l.Gone(), func() { c.desk.Drop(l, supervisor.Closed) })
				return
			default:
				c.loop.Post(l.Gone(), func() { c.desk.Drop(l, supervisor.Lost) })
				return
			}
		}
	}
}

func stepSupervisors(c *Call) {
	if bridge := c.desk.Step(obstacleToTaking(c)); bridge != nil {
		c.transfer = bridge
	}
}

func obstacleToTaking(c *Call) (none supervisor.Obstacle) {
	switch {
	case c.life.leaving != "":
		return supervisor.Ending
	case c.opening != nil:
		return supervisor.Unanswered
	case c.transfer != nil:
		return supervisor.Transferred
	case c.seats.Active.Visit.Agent.Private || c.switcher.EntersPrivate():
		return supervisor.Private
	}
	return none
}
