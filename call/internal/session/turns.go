package session

import (
	"math"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/llm"
)

// A question that is this near the end of what has been played has been put.
const questionBehind, questionAhead = 1200 * time.Millisecond, 600 * time.Millisecond

// Turns carries the caller's sound to the floor, and the floor's utterances to
// the sessions that follow it.
type Turns struct {
	Hearing *floor.Hearing
	Seats   *Seats
	Keypad  *line.Keypad

	occupied bool // the agent is doing something that its session does not show
	drowned  bool // the sound on the line is ignored, since a key was pressed through it
}

// Hear takes the frame that has just been put on the tape, and silences it if it
// is no model's to hear.
func (t *Turns) Hear(frame []byte, withPerson, occupied bool) {
	ss := t.Seats
	t.occupied = occupied
	busy, sound := t.agentBusy(), floor.Quiet
	if !withPerson {
		sound = t.Hearing.Hear(frame, !busy)
	}
	t.Keypad.Hear(sound == floor.Speech, ss.loop.Now)
	t.drowned = t.drowned && busy
	if t.drowned || t.Keypad.Sounds(ss.loop.Now) {
		ss.line.Format.Silence(frame)
		sound = floor.Quiet
	}
	ss.floor.Step(sound, t.scene(sound == floor.Speech && ss.floor.Open() == nil))
	t.Feed()
}

// Detector is what finds the turns for the agent that has the line.
func (t *Turns) Detector() agents.Detector {
	switch {
	case !t.Seats.Active.Follows:
		return agents.DetectProvider
	case t.Hearing.ByVoice():
		return agents.DetectVoice
	}
	return agents.DetectLoudness
}

// Reconsider acts on words that have come since the last frame.
func (t *Turns) Reconsider() {
	if ss := t.Seats; ss.newWords {
		ss.newWords = false
		ss.floor.Reconsider(t.scene(false))
		t.Feed()
	}
}

// KeyWins says that a key has taken an edge. A sound that is going on will not hold that up.
func (t *Turns) KeyWins() { t.drowned = t.Seats.floor.Dismiss() }

// Paused reports whether the agent's voice must wait for the caller.
func (t *Turns) Paused() bool {
	s, f := t.Seats.Active, &t.Seats.floor
	if !s.Follows || s.Playout.Yields() > floor.Sentence {
		return s.Guessing()
	}
	starting := t.Seats.line.Quiet() > 0 && s.Playout.Playing() == nil
	return s.Guessing() || f.Held() || t.Keypad.Keying() || starting && f.Stirring()
}

func (t *Turns) agentBusy() bool {
	return t.Seats.MoreToSay() || !t.Seats.line.Drained() || t.occupied
}

func (t *Turns) scene(opening bool) floor.Scene {
	ss := t.Seats
	active, answerer := ss.Active, ss.Active
	if ss.Next != nil && ss.Next.Ear.listening {
		answerer = ss.Next
	}
	agent := answerer.Visit.Agent
	scene := floor.Scene{ByVoice: t.Hearing.ByVoice(), Turns: agent.Turns, Traits: answerer.Traits, Listening: answerer.Ear.listening, Keying: t.Keypad.Keying()}
	scene.Turns.Speculate = scene.Turns.Speculate && agent.Remote == nil // what is sent to one cannot be taken back
	if !opening {
		return scene
	}
	said, lately := "", ""
	if last := ss.transcript.Last(); last != nil && last.Role == llm.Agent {
		said, lately = last.Text, last.Text[max(len(last.Text)-3, 0):]
	}
	if speech := active.Playout.Playing(); speech != nil {
		said, lately = speech.Around(math.MaxInt64, questionAhead), speech.Around(questionBehind, questionAhead)
	} else if !active.Playout.Empty() {
		lately = ""
	}
	var missing []*agents.Field
	for _, name := range active.Visit.Missing() {
		missing = append(missing, active.Visit.Agent.Field(name))
	}
	scene.AgentSpeaking, scene.AgentBusy = active.Playout.Playing() != nil, t.agentBusy()
	scene.Asked, scene.Expects = floor.IsQuestion(lately), floor.Expect(said, missing)
	return scene
}
