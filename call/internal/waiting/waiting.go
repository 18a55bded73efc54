// Package waiting sees that a line is never silent for long, and times what the
// caller waits.
package waiting

import (
	"cmp"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/ops"
	"github.com/callengine/callengine/call/internal/record"
	"github.com/callengine/callengine/call/internal/report"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/event"
)

const (
	// soundAfter is the wait after which the working sound plays.
	soundAfter = 2 * time.Second
	// checksInARow is how often the agent checks on a caller who does not answer.
	checksInARow = 2
	// goodbyeAhead is how long before the end of a call the goodbye is asked for, and
	// goodbyeGrace how long it may run past an idle call's.
	goodbyeAhead = 3 * time.Second
	goodbyeGrace = 10 * time.Second
)

const (
	checkCue = "The caller has said nothing for a while. If you told them that you would do something and have not, do it now with your tools. " +
		"Otherwise ask, in one short sentence, whether they are still there."
	goodbyeCue = "The call is about to be ended. Say so, and say goodbye, in one short sentence."
)

// Watch follows one call.
type Watch struct {
	Line       *line.Line
	Keypad     *line.Keypad
	Seats      *session.Seats
	Runner     *ops.Runner
	Transcript *record.Transcript
	Report     *report.Reporter
	// OnlyNamed leaves out the words and sounds whose setting the team file does not name.
	OnlyNamed bool

	music    *line.Music // while the working sound plays
	sound    *agents.WaitAudio
	activity int // the caller's turns, as last counted
	checks   int
	rested   time.Duration // since the agent last had something to say or do
	goodbye  bool          // has been asked for
	// unprompted says that the agent is speaking only because it was asked to check or say goodbye.
	unprompted bool
	stopwatch  stopwatch
}

// stopwatch times the wait for a reply to the caller's latest turn.
type stopwatch struct {
	running           bool
	turnsEnded        int // as last counted
	turn, tools, rest time.Duration
}

// Step comes once a frame, before it is played. Occupied says that a switch, or
// some way of leaving the agent, is under way.
func (w *Watch) Step(occupied bool) {
	ss, s := w.Seats, &w.stopwatch
	if w.activity != ss.CallerTurns {
		w.activity, w.checks, w.goodbye, w.unprompted = ss.CallerTurns, 0, false, false
	}
	switch {
	case s.turnsEnded != ss.TurnsEnded:
		*s = stopwatch{running: true, turnsEnded: ss.TurnsEnded, turn: w.Line.SinceWord()}
	case ss.Active.Visit.Running > 0:
		s.tools += audio.FrameDuration
		w.unprompted = false // a check has led to something that the caller waits for
	default:
		s.rest += audio.FrameDuration
	}
	if occupied || ss.MoreToSay() {
		w.rested = 0
		return
	}
	s.running = false
	w.rested += audio.FrameDuration
	turns := ss.Active.Visit.Agent.Turns
	if quiet := w.Line.Silence(); turns.CheckAfter > 0 && !w.Line.TextOnly && min(quiet, w.rested) >= turns.CheckAfter && w.checks < checksInARow && !w.goodbye && w.mayPrompt() {
		w.checks++
		w.prompt(checkCue)
		w.Report.Emit(event.CallerQuiet{Agent: w.Report.Agent.Name, QuietMS: quiet.Milliseconds(), Count: w.checks})
	}
}

func (w *Watch) mayPrompt() bool {
	seat := w.Seats.Active
	return (!w.OnlyNamed || seat.Visit.Agent.Turns.CheckAfterNamed) && seat.Visit.Agent.Remote == nil &&
		seat.Working() && !seat.Ear.Muted() && !w.Seats.CallerSpeaking() && w.Keypad.Idle() && !w.Line.Held
}

func (w *Watch) prompt(cue string) {
	w.unprompted, w.stopwatch.running = true, false
	w.Seats.Active.Visit.Debt.OweWords(cue)
}

// Unprompted reports whether what the agent is saying should not put off the idle timeout.
func (w *Watch) Unprompted() bool { return w.unprompted }

// Prompted says that the call has moved on, so that what the agent says next counts again.
func (w *Watch) Prompted() { w.unprompted, w.goodbye = false, false }

// WithPerson says that a person has the caller, who so waits for no agent's reply.
func (w *Watch) WithPerson() { w.stopwatch.running = false }

// EndIn has the agent say goodbye if the call will soon be ended. It reports whether
// the call is due to end and the goodbye, if any, is over.
func (w *Watch) EndIn(left, limit time.Duration) bool {
	ss := w.Seats
	if left <= min(goodbyeAhead, limit/4) && !w.goodbye && w.mayPrompt() {
		w.goodbye = true
		w.prompt(goodbyeCue)
		ss.Active.Visit.Debt.MustSpeak()
	}
	speaking := w.goodbye && (ss.MoreToSay() || !w.Line.Drained() || w.Line.Quiet() < line.LastWordsDelay)
	return left <= 0 && (!speaking || left <= -goodbyeGrace)
}

// Spoke takes the speech of each frame that is played.
func (w *Watch) Spoke(speech *line.Speech, now time.Time) {
	w.music = nil
	if speech.JustBegun() {
		w.Transcript.Marks(speech.Message).SpokenAt = now.UTC().Truncate(time.Millisecond)
	}
	if s := w.stopwatch; s.running && speech.JustBegun() {
		marks := w.Transcript.Marks(speech.Message)
		marks.WaitMS = new((s.turn + s.tools + s.rest).Milliseconds())
		marks.TimingsMS = &event.ReplyTimings{Turn: s.turn.Milliseconds(), Model: s.rest.Milliseconds(), Tools: s.tools.Milliseconds()}
	}
}

// Filler is the next frame of the working sound, or nil if the caller is not being kept waiting.
func (w *Watch) Filler(occupied bool) []byte {
	ss := w.Seats
	if !occupied && !ss.MoreToSay() || w.Line.Silence() < soundAfter || ss.CallerSpeaking() || !w.Keypad.Idle() || w.Line.Held || w.Line.TextOnly || w.unprompted {
		w.music = nil
		return nil
	}
	sound := ss.Active.Visit.Agent.WaitAudio
	for _, l := range w.Runner.Running {
		if l.Tool != nil {
			sound = cmp.Or(l.Tool.WaitAudio, sound)
		}
	}
	if sound == nil && w.OnlyNamed || sound != nil && sound.None {
		return nil
	}
	if w.music == nil || w.sound != sound {
		w.music, w.sound = new(line.WorkingSound(cmp.Or(sound, &agents.WaitAudio{}).Sound, w.Line.Format)), sound
	}
	return w.music.Next(w.Line.Frame)
}
