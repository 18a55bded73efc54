// Package floor says whose turn it is, and whether a reply is owed. It has no
// I/O, goroutines or clock: time is the count of the caller's frames, so a
// recording and a table are enough to test it.
//
// A [Hearing] tells for each frame whether the caller is speaking. The [Floor]
// makes [Utterance]s of that, and sessions follow those.
package floor

import (
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/llm"
)

// Times, in frames.
const (
	ms = int(audio.FrameDuration / time.Millisecond)

	// onset is the least speech that starts an utterance, or goes on with one: more than a click.
	onset = 60 / ms
	// modelLag is how long the voice model may take to know a voice.
	modelLag = 100 / ms
	// softStart is how much of a word it may miss, as the h of "harbour".
	softStart = 200 / ms
	// leadIn is kept from before its first sound, for the soft start of a word.
	leadIn = 300 / ms
	// breath is the quiet after which its words are asked for.
	breath = 200 / ms
	// headStart is how long before a turn's end a reply may be asked for.
	headStart = 300 / ms
	// longestTurn is a little less than the tape holds.
	longestTurn = 55_000 / ms
	// kept is as long as the tape may hold an utterance that has ended.
	kept = 60_000 / ms

	// Speech over the agent that lasts this long is no "okay". The sooner its words
	// will come, the less need there is to go by its length.
	longWithoutWords = 600 / ms
	longWithLate     = 800 / ms
	longWithPrompt   = 1500 / ms
	sentenceLength   = 1200 / ms
	// shortestWord is the least that is taken for words when none were made out.
	shortestWord = 300 / ms
	// wordsWait is how long the words may take, while a session is listening.
	wordsWait = 2500 / ms
	// sessionWait is how long there may be none before that time runs too.
	sessionWait = 10_000 / ms

	// A caller who goes on this soon after their turn was ended had not finished.
	secondThought = 1200 / ms
	// Each time, their pause grows by this much, up to mostLenience.
	lenienceStep = 300 / ms
	mostLenience = 600 / ms
)

func frames(d time.Duration) int { return int(d / audio.FrameDuration) }

// Kind is what an utterance has turned out to be.
type Kind int

// The kinds of utterance. A Turn may still prove one of the last two, until it is over.
const (
	Unsure      Kind = iota
	Turn             // it is to be answered
	Backchannel      // a listener's "okay"
	Noise
)

// Force is how much of the agent's speech gives way.
type Force int

// Each force stops more than the one before it. Speech has one too: the least that stops it.
const (
	NoForce  Force = iota
	Word           // stops an ordinary reply
	Sentence       // and a greeting or a message
	Key            // or a typed turn; and a message_audio
	Hangup         // and an agent that is not interruptible
)

// Utterance is a stretch of the caller's sound. Positions are the tape's.
type Utterance struct {
	Start, End int // of the sound that a session may have so far
	LastWord   int // the position after the latest speech
	// Take counts the times that the caller has started, or gone on after a breath.
	Take int
	// Whole says that the caller has fallen quiet, so the sound up to End can be transcribed.
	Whole bool
	Kind  Kind
	Force Force
	// Ask says that a reply may be made ready, though not yet played.
	Ask bool
	// Unfinished says that the caller seems to have more to say, though a reply may have been asked for.
	Unfinished bool
	Over       bool
	// TalkedOver says that the agent had begun to answer while the caller was only pausing.
	TalkedOver bool

	overlaps   bool // the agent had the floor when it began
	burstStart int  // of the speech since the latest long pause
	spoken     int  // frames of speech
	takeStart  int
	faded      int // the position after the last trace of its latest word
	earlier    take
	expects    Expectation
	words      string
	hasWords   bool // those of the latest take
	waited     int  // for them
}

// take is how an utterance stood before the caller went on.
type take struct {
	words    string
	known    bool
	lastWord int
}

// Dropped reports whether the utterance has ended as no turn.
func (u *Utterance) Dropped() bool { return u.Over && u.Kind != Turn }

// Scene is what the floor must know of the call.
type Scene struct {
	Turns agents.Turns
	// Traits are those of the model that is to answer.
	Traits llm.Traits
	// Listening says that a session is there to transcribe.
	Listening bool
	// ByVoice says that the voice model judges the frames.
	ByVoice bool
	// Keying says that the caller is in the middle of keying something in.
	Keying bool

	// The rest counts only for a frame of speech when no utterance is open.

	AgentSpeaking bool
	// AgentBusy says that the agent is speaking, or is about to, or is doing something.
	AgentBusy bool
	// Asked says that it has just put a question.
	Asked   bool
	Expects Expectation
}

// Floor follows one call.
type Floor struct {
	// Utterances are the recent ones, oldest first. Only the last may be open.
	Utterances []*Utterance

	now      int // frames so far
	evidence int // of speech starting
	doubt    int // doubtful frames in a row
	pause    int // in force at the latest frame
	lenience int
	endedAt  int // of the latest turn
}

// Open is the utterance that has not ended, or nil.
func (f *Floor) Open() *Utterance {
	if last := len(f.Utterances) - 1; last >= 0 && !f.Utterances[last].Over {
		return f.Utterances[last]
	}
	return nil
}

// Held reports whether the caller has the floor, or may have. The agent's voice waits meanwhile.
func (f *Floor) Held() bool {
	u := f.Open()
	return u != nil && (u.Kind == Turn || f.now-u.LastWord < f.pause)
}

// Stirring reports whether a sound has just begun that may prove to be speech. It
// is no reason to stop speaking, but one not to start.
func (f *Floor) Stirring() bool { return f.evidence > 0 || f.doubt > 0 && f.doubt <= modelLag }

// Step takes the caller's next frame.
func (f *Floor) Step(sound Sound, scene Scene) {
	speech := sound == Speech
	f.now++
	f.pause = frames(scene.Turns.Pause) + f.lenience
	if speech {
		f.evidence = max(f.evidence, min(f.doubt, onset/2)) + 1
	} else {
		f.evidence = max(min(f.evidence, onset)-1, 0) // a dip sets the count back, but not to nothing
	}
	if f.doubt++; sound != Doubtful {
		f.doubt = 0
	}
	u := f.Open()
	switch {
	case u != nil && !u.Whole:
		if u.End = f.now; speech {
			u.LastWord, u.spoken = f.now, u.spoken+1
		}
		if sound != Quiet {
			u.faded = f.now
		}
	case speech && f.evidence >= onset:
		u = f.speak(u, scene)
	}
	if u != nil {
		f.judge(u, scene)
	}
}

// speak starts an utterance, or another take of the open one.
func (f *Floor) speak(u *Utterance, scene Scene) *Utterance {
	start := f.now - onset
	if u == nil {
		u = &Utterance{
			Start: max(start-leadIn, 0), burstStart: start, overlaps: scene.AgentBusy && !scene.Asked, expects: scene.Expects,
			TalkedOver: scene.AgentSpeaking && f.endedAt > 0 && start-f.endedAt < secondThought,
		}
		if last := len(f.Utterances) - 1; last >= 0 {
			u.Start = max(u.Start, min(f.Utterances[last].End, start))
		}
		f.Utterances = append(slices.DeleteFunc(f.Utterances, func(old *Utterance) bool { return f.now-old.End > kept }), u)
	} else if start-u.LastWord >= f.pause {
		u.burstStart = start
	}
	u.earlier = take{words: u.words, lastWord: u.LastWord, known: u.hasWords}
	u.Take, u.takeStart, u.spoken, u.faded = u.Take+1, start, u.spoken+onset, f.now
	u.End, u.LastWord, u.Whole, u.Ask, u.hasWords, u.waited = f.now, f.now, false, false, false, 0
	return u
}

// Words gives an utterance the text of all its sound up to a take. The next Step acts on it.
func (f *Floor) Words(u *Utterance, ofTake int, text string) {
	if !u.Over && ofTake == u.Take && (!u.hasWords || u.words == "") {
		u.words, u.hasWords = text, true
		// A short sound that added no word was a noise, and does not make the caller wait longer.
		if e := u.earlier; e.known && hasLetters(text) && text == e.words && u.LastWord-u.takeStart < longWithLate {
			u.LastWord, u.faded = e.lastWord, e.lastWord
		}
	}
}

// Reconsider acts on words that have just come, without waiting for the next frame.
func (f *Floor) Reconsider(scene Scene) {
	if u := f.Open(); u != nil && u.hasWords {
		f.judge(u, scene)
	}
}

// Dismiss takes a sound that is still going on for noise, and reports whether there was one.
func (f *Floor) Dismiss() bool {
	u := f.Open()
	if u == nil || u.Whole {
		return false
	}
	u.Kind, u.Over = Noise, true
	return true
}

func (f *Floor) judge(u *Utterance, scene Scene) {
	quiet := f.now - u.LastWord
	overlong := f.now-u.Start >= longestTurn
	if u.Whole = u.Whole || quiet >= min(breath, f.pause) || overlong; u.Whole && !u.hasWords && (scene.Listening || quiet >= sessionWait) {
		u.waited++
	}
	kind := u.classify(scene.Traits, quiet >= f.pause)
	if kind == Backchannel || kind == Noise {
		// The caller may only have drawn breath.
		if quiet >= f.pause && !f.Stirring() || overlong {
			u.Kind, u.Over = kind, true
		}
		u.Ask = false
		return
	}
	if kind == Unsure {
		return
	}
	u.Kind, u.Force = Turn, max(u.Force, Word)
	if u.LastWord-u.burstStart >= max(sentenceLength, longSpeech(scene.Traits)) || u.hasWords && isSentence(u.words) {
		u.Force = Sentence
	}

	// Where the reply is made from the words, nothing is lost by waiting for them.
	ready := u.Whole && !scene.Keying && (u.hasWords || !scene.Traits.WordsFirst || u.waited >= wordsWait || quiet >= 2*wordsWait)
	deadline := f.pause
	if u.Unfinished = u.expects.unfinished(u.words, u.hasWords); u.Unfinished {
		// Nothing is asked early: callers who look something up go on just as patience runs out.
		deadline = max(deadline, frames(scene.Turns.Patience)+u.faded-u.LastWord)
		if scene.ByVoice {
			deadline += softStart
		}
	} else if ready && scene.Turns.Speculate && scene.Traits.Forgets && quiet >= deadline-headStart {
		u.Ask = true
	}
	if ready && quiet >= deadline && !f.Stirring() || overlong {
		if u.Over, f.endedAt = true, f.now; u.TalkedOver {
			f.lenience = min(f.lenience+lenienceStep, mostLenience)
		}
	}
}

// classify is what the utterance is, on what is known so far.
func (u *Utterance) classify(traits llm.Traits, paused bool) Kind {
	switch wordless := u.hasWords && !hasLetters(u.words); {
	case wordless && (u.Kind != Turn || u.spoken < shortestWord || traits.WordsFirst && (u.overlaps || u.spoken < longWithLate)):
		return Noise
	case wordless:
		return Turn // the transcriber may have failed
	case u.hasWords && u.overlaps && Acknowledges(u.words):
		return Backchannel
	case u.hasWords || u.Kind == Turn || !u.overlaps || u.LastWord-u.burstStart >= longSpeech(traits):
		return Turn
	case !traits.Forgets && paused: // its words cannot be had without a reply
		return Noise
	case u.waited < wordsWait:
		return Unsure
	case u.spoken < shortestWord:
		return Noise
	}
	return Turn
}

func longSpeech(traits llm.Traits) int {
	switch {
	case !traits.Forgets:
		return longWithoutWords
	case traits.WordsFirst:
		return longWithPrompt
	}
	return longWithLate
}
