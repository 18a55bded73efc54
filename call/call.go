package call

import (
	"sync/atomic"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/outgoing"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/saved"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/supervisor"
	"github.com/callengine/callengine/call/internal/switcher"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/call/internal/waiting"
)

// Call is one caller's time on the line. Its exported methods may be called from
// any goroutine. The rest is the loop that carries things between its pieces.
type Call struct {
	id        string
	engine    *Engine
	from      string // the caller's number, if the line has one
	abandoned atomic.Bool
	signals   <-chan Signal // nil once the line has ended

	course     *course // nil unless the team has rules
	team       *agents.Team
	loop       *loop.Loop
	line       *line.Line
	keypad     *line.Keypad
	transcript *record.Transcript
	report     *report.Reporter
	values     *values.Values
	route      *visit.Route
	seats      *session.Seats
	turns      *session.Turns
	watch      *waiting.Watch
	runner     *ops.Runner
	switcher   *switcher.Switcher
	arbiter    *switcher.Arbiter
	keeper     *saved.Keeper
	desk       *supervisor.Desk

	life     lifetime
	opening  *outgoing.Opening  // nil unless the engine placed the call, and no agent has had it yet
	transfer *transfer.Transfer // to a person, if one is under way
	referral *transfer.Transfer // the latest to have begun, whose REFER may yet be completed
	exit     *switcher.Request  // that asked for the transfer or the hang-up under way
}

func (c *Call) run(begin func()) {
	defer c.finish()
	defer c.survivePanic()
	clock := time.NewTimer(audio.FrameDuration)
	defer clock.Stop()

	begin()
	for c.advance(); !c.over(); {
		select {
		case <-clock.C:
			if c.wake() {
				c.tick()
				clock.Reset(c.line.UntilDue())
			}
		case signal := <-c.signals:
			c.handle(func() { c.onSignal(signal, clock) })
		case signal := <-c.personsSignals():
			c.handle(func() { c.onPersonsSignal(signal) })
		case input := <-c.loop.Inbox():
			c.handle(input)
		}
	}
}

func (c *Call) handle(input func()) {
	if c.wake() {
		input()
		c.advance()
	}
}

// wake reads the clock for an input, and reports whether the call is still this node's.
func (c *Call) wake() bool {
	if awake := c.engine.options.Awake; awake != nil {
		awake()
	}
	c.loop.Now = time.Now()
	return !c.abandoned.Load()
}

// tick moves each frame that is due in and out. Deadlines need no timers of
// their own, since each is checked here.
func (c *Call) tick() {
	due, late := c.line.FramesDue(c.loop.Now)
	if late > 0 {
		c.engine.lateFrames.Add(int64(late))
	}
	if due == 0 {
		c.transfer.ServeLonePerson()
		if !c.line.Connected {
			c.desk.KeepAlive()
		}
		c.advance()
	}
	for range due {
		frame := c.line.Listen(c.seats.KeepFrom())
		c.opening.Hear(frame)
		c.turns.Hear(frame, c.transfer.Bridged(), c.occupied())
		if c.advance(); c.life.ended() {
			return
		}
		c.play()
	}
}

// play gives the caller a frame: of the transfer, the agent, the working sound, or silence.
func (c *Call) play() {
	seat, silence, occupied := c.seats.Active, c.line.Silence(), c.occupied()
	private := seat.Visit.Agent.Private
	c.watch.Step(occupied)
	var frame []byte
	var speech *line.Speech
	if !c.transfer.HasLine() && !c.turns.Paused() && !c.line.HeldFromTheStart() {
		frame, speech = c.line.Speak(&seat.Playout)
	}
	switch {
	case speech != nil:
		c.report.Announce(new(silence))
		c.watch.Spoke(speech, c.loop.Now)
		if private = private || speech.Message.Private; !c.watch.Unprompted() {
			c.life.activeAt = c.loop.Now
		}
	case c.transfer.HasLine():
		frame, private = c.transfer.Frame(), private && !c.transfer.Bridged()
		if c.line.Play(frame); c.transfer.Bridged() {
			c.watch.WithPerson()
		}
	case c.opening != nil: // no working sound for a mailbox, or for one who has yet to say hello
		c.line.Fill(nil)
	default:
		frame, private = c.watch.Filler(occupied), private || c.switcher.EntersPrivate()
		c.line.Fill(frame)
	}
	c.turns.Hearing.Played(frame)
	fromCaller := c.line.Tape.Last()
	if c.switcher.EntersPrivate() { // what they say over the last words of a handoff is for its target
		fromCaller = nil
	}
	c.report.Sound(fromCaller, frame, private)
}

// occupied reports whether the caller is waiting on something that is no session's reply.
func (c *Call) occupied() bool {
	return c.leaving() || c.arbiter.Pending() || c.switcher.Phase() == switcher.HandingOver
}

// advance does whatever the call's state now calls for. Inputs only change the
// state, so each rule is written once, whatever order things happen in.
func (c *Call) advance() {
	c.checkLimits()
	if !c.life.ended() {
		stepOpening(c)
	}
	if !c.life.ended() {
		c.turns.Reconsider()
		c.seats.Watch(c.seats.Active)
		c.watchKeypad()
		// A switch that ends leaves a new state, which may call for another.
		for c.stepAgents() || c.stepTransfer() {
		}
		stepSupervisors(c)
	}
	if c.life.ended() {
		c.arbiter.TakeExits()
		c.stepTransfer()
	} else {
		c.seats.DeliverTyped()
		c.seats.Respond(c.seats.Active)
		c.leaveWhenQuiet()
		if c.line.Ringing() && (c.switcher.TargetReady() || c.leaving()) {
			c.line.Answer(c.loop.Now)
		}
	}
	c.seats.Release()
	c.seats.WriteMessages()
	if !c.life.ended() {
		c.keeper.Save()
	}
}

// stepAgents runs tools, decides among the requests to leave the agent, and moves
// the switch on. It reports whether a switch has ended.
func (c *Call) stepAgents() (switched bool) {
	if c.life.ended() {
		return false
	}
	c.seats.File()
	c.arbiter.TakeExits()
	c.arbiter.TakeCalls(c.seats.Active)
	c.watchOnFailure()
	if !c.leaving() {
		if c.exit = c.arbiter.Decide(); c.exit != nil {
			c.leave()
		}
	}
	c.switcher.Mend(c.leaving() || c.arbiter.Pending() || c.life.onFailure != nil)
	outcome := c.arbiter.Step()
	if outcome == switcher.NoModel {
		c.runOnFailure()
	}
	return outcome != switcher.Underway
}

func (c *Call) onSignal(signal Signal, clock *time.Timer) {
	if reason := endOfOpening(c, signal.Kind); reason != "" {
		c.end(reason)
		return
	}
	switch signal.Kind {
	case Connected:
		c.line.Connect(c.engine.nextBeat(c.loop.Now))
		clock.Reset(c.line.UntilDue())
	case HungUp:
		c.end(endCallerHangup)
	case Lost, signalsClosed:
		c.end(endConnectionLost)
	case Pressed:
		c.onKey(signal.Digit)
	case Held, Unheld:
		c.line.Held = signal.Kind == Held
	case Referred:
		c.referral.Completed()
		c.end(endTransferred)
	case ReferRefused:
		c.transfer.ReferRefused()
	default:
		c.transfer.Referred(outcomeOf(signal.Kind))
	}
}

func (c *Call) onKey(key byte) {
	if c.desk.HasCall() {
		c.keypad.Press(key, c.loop.Now) // only to silence its tone: it may be the rest of a collected number
	}
	if c.transfer.HasLine() || c.life.leaving != "" {
		return
	}
	c.opening.Keyed()
	c.seats.CallerSpoke()
	c.line.Keyed()
	if !c.keypad.Press(key, c.loop.Now) {
		return
	}
	c.seats.BargeIn(floor.Key)
	if !c.keypad.Idle() || c.transfer != nil || !c.arbiter.SubmitKey(key) {
		c.keypad.Add(key)
	} else {
		c.turns.KeyWins()
	}
}

func (c *Call) watchKeypad() {
	c.keypad.Watch(c.loop.Now, !c.seats.Active.Playout.Empty())
	if c.keypad.TurnEnded(c.loop.Now) {
		c.seats.AddKeyed(c.keypad.Take())
	}
}
