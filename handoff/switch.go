package handoff

import "time"

// Switch is the state machine that gives the line to a new session. Starting a
// call, handing off, returning, renewing and reconnecting all run it:
//
//	idle ─Open→ preparing ─Prime→ priming ─Commit→
//	  ↑_____________|________________|  Discard
//
// Step is a function of the switch's state and the present facts, not of what
// has just happened, so the order in which things happen cannot confuse it.
type Switch struct {
	attempts *Attempts
	wayBack  bool

	phase   phase
	retryAt time.Time
	stepped time.Time
	// The time left is shared among the models that are left, so that one which
	// hangs does not use up its fallback's turn.
	left, share time.Duration
}

type phase int

const (
	idle phase = iota
	preparing
	priming
)

// NewSwitch allows timeout in all if there is a way back, a session that can
// carry on. Otherwise each model is allowed that long.
func NewSwitch(now time.Time, attempts *Attempts, timeout time.Duration, wayBack bool) *Switch {
	if !wayBack {
		timeout *= time.Duration(attempts.left())
	}
	s := &Switch{attempts: attempts, wayBack: wayBack, stepped: now, left: timeout}
	s.prepareNextTry(now)
	return s
}

// Facts are what the switch must know of the call.
type Facts struct {
	Decided  bool // the switch is to happen; until then it only prepares
	Early    bool // the target may be primed though it is not decided
	Busy     bool // its model has asked for a wait, which is not timed here
	Complete bool // all that the target starts from is known
	Speaking bool // someone is, so there is no dead air to time

	Failed    bool // the target's session cannot go on
	Permanent bool // and another on its model would do no better
	Blameless bool // or another will, so the failure does not count
	Ready     bool // the target has shown that it works
	LineFree  bool // the source has finished, and the pause has passed
}

// Action is what the call must do. After any but Wait and the final three, it
// steps again.
type Action int

// The actions of a switch.
const (
	Wait    Action = iota
	Open           // open a session on the model of the Attempts, and seed what is known
	Prime          // give it the rest and the caller's audio, and ask for its reply
	Discard        // close it unheard; another will be tried
	Commit         // final: it has the line
	TimeOut        // final: no session was ready in time
	GiveUp         // final: every model has failed
)

// Step moves the switch on.
func (s *Switch) Step(now time.Time, f Facts) Action {
	// With no way back there is nothing to gain by giving up on a slow lookup.
	if f.Decided && !f.Speaking && !f.Busy && !f.Ready && (f.Complete || s.wayBack) {
		s.left -= now.Sub(s.stepped)
		s.share -= now.Sub(s.stepped)
	}
	s.stepped = now

	switch {
	case s.phase != idle && f.Failed:
		if !f.Blameless {
			s.attempts.Fail(f.Permanent, s.wayBack)
		}
		s.prepareNextTry(now)
		return Discard
	case s.attempts.Model() == nil:
		if f.Decided {
			return GiveUp
		}
	case s.phase == priming && f.Ready:
		if f.LineFree && !f.Early {
			return Commit
		}
	case s.left <= 0:
		return TimeOut
	case s.share <= 0:
		s.attempts.skip()
		s.prepareNextTry(now)
		return Discard
	case s.phase == idle && !f.Busy && !now.Before(s.retryAt):
		s.phase = preparing
		return Open
	case s.phase == preparing && (f.Decided || f.Early) && f.Complete:
		s.phase = priming
		return Prime
	}
	return Wait
}

// Primed reports whether the target has been given all that it starts from.
func (s *Switch) Primed() bool { return s.phase == priming }

func (s *Switch) prepareNextTry(now time.Time) {
	s.phase, s.retryAt = idle, now.Add(s.attempts.backoff())
	if s.attempts.failures == 0 || s.share <= 0 {
		s.share = s.left / time.Duration(max(s.attempts.left(), 1))
	}
}
