package agents

import "time"

// Detector is how a team's calls tell that the caller is speaking.
type Detector string

// The values of `turns.detector`.
const (
	DetectVoice    Detector = "voice"    // a model tells speech from noise
	DetectLoudness Detector = "loudness" // any sound above the line's noise
	DetectProvider Detector = "provider" // the model's server finds the turns
)

// Turns is how an agent shares the floor: the defaults, then the team's
// `turns`, then its own.
type Turns struct {
	Pause           time.Duration // the quiet that ends a finished turn
	Patience        time.Duration // the same for an unfinished one; never below Pause
	Speculate       bool          // ask the model before the pause is over
	Interruptible   bool
	CheckAfter      time.Duration // the quiet after which the agent checks on the caller; 0 for never
	CheckAfterNamed bool          // the file sets it, on the team or the agent
}

// WaitAudio is what plays while a caller waits.
type WaitAudio struct {
	None  bool
	Sound []byte // audio.PCM24; nil for the built-in sound
}

var defaultTurns = Turns{
	Pause: 500 * time.Millisecond, Patience: 2500 * time.Millisecond,
	Speculate: true, Interruptible: true, CheckAfter: 10 * time.Second,
}

func (l *loader) readTeamTurns(value setting) {
	s := value.section("`turns`, such as {pause: 700ms}")
	defer s.close()
	l.team.Detector = Detector(s.get("detector").keyword(string(DetectVoice), string(DetectVoice), string(DetectLoudness), string(DetectProvider)))
	l.turns = readTurns(s, defaultTurns)
}

func (l *loader) readAgentTurns(value setting) Turns {
	s := value.section("`turns`, such as {pause: 700ms}")
	defer s.close()
	s.refuse("detector", "is one for the whole call, whichever agent speaks; move it to the team's `turns`")
	return readTurns(s, l.turns)
}

func readTurns(s *section, t Turns) Turns {
	const shortest = 100 * time.Millisecond // less is a gap inside a word
	t.Pause = s.get("pause").duration(t.Pause, shortest, 10*time.Second)
	patience := s.get("patience")
	if t.Patience = patience.duration(max(t.Patience, t.Pause), shortest, 30*time.Second); t.Patience < t.Pause {
		patience.fail(codeConflict, "`patience` (%s) is the longer wait, for a caller who has not finished, so it cannot be below `pause` (%s); raise it, or lower `pause`", t.Patience, t.Pause)
	}
	t.Speculate = s.get("speculate").boolean(t.Speculate)
	t.Interruptible = s.get("interruptible").boolean(t.Interruptible)
	if value := s.get("check_after"); value.given() {
		t.CheckAfter, t.CheckAfterNamed = readCheckAfter(value), true
	}
	return t
}

func readCheckAfter(s setting) time.Duration {
	switch fold(s.Text) {
	case "never":
		return 0
	case "0", "0s", "off", "no", "false", "none":
		s.fail(codeValue, "`check_after` is a duration such as 10s; to turn it off, write `never`")
		return 0
	}
	return s.duration(0, 100*time.Millisecond, time.Hour)
}

// waitAudio is nil if the key is left out.
func (a *attachments) waitAudio(s setting) *WaitAudio {
	if !s.given() {
		return nil
	}
	switch fold(s.Text) {
	case "none", "off", "no", "false":
		return &WaitAudio{None: true}
	case "default", "on", "yes", "true":
		return &WaitAudio{}
	}
	return &WaitAudio{Sound: a.sound(s)}
}
