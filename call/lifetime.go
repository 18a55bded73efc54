package call

import (
	"cmp"
	"runtime/debug"
	"time"

	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/transfer"
	"github.com/callengine/callengine/event"
)

// Why a call ended.
const (
	endCallerHangup   = "caller_hangup"
	endAgentHangup    = "agent_hangup"
	endTransferred    = "transferred"
	endAPI            = "api"
	endIdle           = "idle"
	endMaxDuration    = "max_duration"
	endConnectionLost = "connection_lost"
	endModelError     = "model_error"
	endShutdown       = "shutdown"
	endNodeLost       = "node_lost"
	endVoicemail      = transfer.Voicemail // an outgoing call that reaches nobody ends as a transfer would
	endInternal       = "internal"
)

const (
	connectTimeout = 15 * time.Second
	// shutdownGrace is how long a tool's request may hold up a shutdown.
	shutdownGrace = 5 * time.Second
	// textPatience is how many times the idle timeout a caller who types is given.
	textPatience = 5
)

// lifetime is how a call stands as a whole.
type lifetime struct {
	startedAt, activeAt, endedAt time.Time

	leaving string // the reason with which it will end once playout has
	reason  string // with which it has ended
	endedBy string // the operator who hung it up

	onFailure    *ops.List // while it runs
	failedBefore bool      // it has been run
	activity     int       // the caller's turns and the lists, as last counted
}

func (l *lifetime) ended() bool { return l.reason != "" }

func (c *Call) checkLimits() {
	options, life, now := &c.engine.options, &c.life, c.loop.Now
	if life.ended() {
		if life.reason == endShutdown && now.Sub(life.endedAt) >= shutdownGrace {
			c.loop.StopWork()
		}
		return
	}
	activity := c.seats.CallerTurns + c.runner.Changes
	if activity != life.activity || c.seats.Active.Ear.Speaking() || len(c.runner.Running) > 0 || c.line.Held || c.transfer != nil || c.opening != nil {
		life.activity, life.activeAt = activity, now
	}
	if c.report.Arriving() {
		c.watch.Prompted()
	}
	idleTimeout := options.IdleTimeout
	if c.line.TextOnly {
		idleTimeout *= textPatience
	}
	left, idleLeft := options.MaxDuration-now.Sub(life.startedAt), idleTimeout-now.Sub(life.activeAt)
	switch {
	case !c.line.Connected && !c.line.Ringing() && c.opening == nil && now.Sub(c.line.AttachedAt) >= connectTimeout:
		c.end(endConnectionLost)
	case c.watch.EndIn(left, options.MaxDuration) || left <= 0:
		c.end(endMaxDuration)
	case c.line.Connected && c.watch.EndIn(idleLeft, idleTimeout):
		c.end(endIdle)
	}
}

// end hangs up. The call's goroutine stays for the lists that are running and
// for the text of the caller's last words.
func (c *Call) end(reason string) {
	if c.life.ended() {
		return
	}
	c.life.reason, c.life.endedAt, c.signals = reason, c.loop.Now, nil
	c.opening = nil
	c.line.Close()
	c.report.Announce(nil)
	c.runner.CallerLeft()
	if c.transfer != nil {
		c.transfer.CallerLeft()
	}
	c.desk.Close()
	c.arbiter.CallerLeft()
	c.seats.AddKeyed(c.keypad.Take())
	c.seats.End()
}

func (c *Call) over() bool {
	if c.abandoned.Load() {
		c.life.reason = cmp.Or(c.life.reason, endNodeLost)
		return true
	}
	return c.life.ended() && len(c.runner.Running) == 0 && !c.seats.Lingering() && c.transfer == nil
}

func (c *Call) survivePanic() {
	if cause := recover(); cause != nil {
		c.report.Panic(cause, debug.Stack())
		c.life.reason = endInternal
	}
}

// finish is the one teardown. After a panic the call may be in any state, so
// each step is taken whether or not the one before it worked.
func (c *Call) finish() {
	steps := []func(){c.loop.StopWork, c.line.Close, c.transfer.Close, c.desk.Close}
	for _, s := range c.seats.All() {
		steps = append(steps, s.Close)
	}
	writeTheRest := func() { c.transcript.Write(func(*record.Placed) bool { return true }, c.report.Message) }
	for _, step := range append(steps, c.report.CloseRecording, writeTheRest, c.reportEnd) {
		func() {
			defer c.survivePanic()
			step()
		}()
	}
}

func (c *Call) reportEnd() {
	duration := cmp.Or(c.life.endedAt, c.loop.Now).Sub(c.life.startedAt)
	c.report.Emit(event.CallEnded{
		Reason: c.life.reason, By: c.life.endedBy, DurationMS: duration.Milliseconds(), Usage: c.seats.Bill.Usage, Cost: c.seats.Bill.Cost,
		PacketsLost: c.line.PacketsLost, JitterMS: c.line.JitterMS,
	})
}
