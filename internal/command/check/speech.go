package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/internal/sim/example"
	"github.com/callengine/callengine/llm"
)

// topic is a word of the caller's complaint that no model would guess.
const topic = "kettle"

// recorded finds the example's line that holds a word.
func recorded(word string) example.Line {
	lines := example.Lines()
	return lines[slices.IndexFunc(lines, func(l example.Line) bool { return strings.Contains(l.Text, word) })]
}

// sentence is the sound of the line that holds a word.
func (t *trial) sentence(word string) []byte {
	sound := recorded(word).Audio(format)
	if t.speech > 0 {
		return sound[:min(len(sound), format.Size(t.speech))]
	}
	return sound
}

func mentionsTopic(text string) bool { return strings.Contains(strings.ToLower(text), topic) }

// hearing checks a spoken turn and its transcription, and reports whether the model answers speech.
func (t *trial) hearing() bool {
	var turn, text Check
	var textErr error
	step := func(s *talk) (err error) {
		turn, err = t.spokenTurn(s)
		text, textErr = Check{Status: Skipped, Detail: "it needs a spoken turn"}, nil
		if err == nil || errors.Is(err, errSilent) {
			text, textErr = t.transcription(s)
		}
		return err
	}
	followed := t.engineTurns()
	err := t.inSession(step)
	if followed && !t.engineTurns() { // the client has given up on that, so the rest can be tried
		t.tell(Check{
			Name: "turns", Status: Failed, Detail: "the server finds the caller's turns though it was told not to",
			Advice: "Set `turns: {detector: provider}` in " + t.team.File + ".",
		})
		err = t.inSession(step)
	}
	if err != nil && stageOf(err) == "stt" {
		t.conclude("transcription", nil, text, err)
		t.skip("spoken turn", "a cascade answers the transcript")
		return false
	}
	t.conclude("spoken turn", nil, turn, err)
	t.conclude("transcription", nil, text, textErr)
	return err == nil || errors.Is(err, errSilent)
}

func (t *trial) spokenTurn(s *talk) (Check, error) {
	if err := t.start(s, llm.Setup{Language: "en"}); err != nil {
		return Check{}, err
	}
	if err := s.say(t.sentence(topic)); err != nil {
		return Check{}, err
	}
	_, at, err := s.sound(0)
	if problems := s.problems(); err != nil && len(problems) > 0 && t.meter.Traits().WordsFirst {
		err = problems[0] // with no words, it had nothing to answer
	}
	return passed(at.Sub(s.spokeUntil), "from the end of the caller's turn to the answer's first sound"), err
}

func (t *trial) transcription(s *talk) (Check, error) {
	var text string
	var arrived time.Time
	err := s.until("the transcript", func() bool {
		text, arrived = "", time.Time{}
		for _, event := range s.events { // a server that finds the turns may split the sentence
			if transcript, ok := event.Event.(llm.Transcript); ok && (transcript.Text != "" || !event.at.Before(s.spokeUntil)) {
				text, arrived = strings.TrimSpace(text+" "+transcript.Text), event.at
			}
		}
		return mentionsTopic(text) || !arrived.Before(s.spokeUntil)
	})
	if text == "" {
		// The cause comes beside the empty transcript, perhaps just after it.
		s.patience = time.Second
		_, _, _ = await[llm.Problem](s, 0, "")
		return Check{}, transcriptionError{cmp.Or(append(s.problems(), err, errors.New("the transcript is empty"))...)}
	}
	took := arrived.Sub(s.spokeUntil)
	if s.engineTurns {
		t.timings.textAfterCommit = append(t.timings.textAfterCommit, took)
	} else if _, stopped, place := find[llm.SpeechStopped](s, 0); place >= 0 {
		t.timings.textAfterStop = append(t.timings.textAfterStop, arrived.Sub(stopped))
	}
	c := passed(took, "from the end of the turn to the text %.100q", text)
	if !mentionsTopic(text) {
		c.Status, c.Advice = Warning, "Try a stronger transcription model."
		c.Detail = fmt.Sprintf("the provider works, but the model heard %.100q for %q", text, recorded(topic).Text)
	}
	return c, nil
}

// bargeIn talks over a long reply, and wants an answer to what was said.
func (t *trial) bargeIn(s *talk) (Check, error) {
	if err := t.start(s, llm.Setup{Instructions: "You answer the phone for a shop.", Language: "en"}); err != nil {
		return Check{}, err
	}
	s.write("Please tell me, in five sentences, how to look after a teapot.")
	sound, wait, err := s.ask(llm.Prompt{})
	if err != nil {
		return Check{}, err
	}
	t.timings.firstAudio = append(t.timings.firstAudio, wait)

	from, speech := s.mark(), t.sentence("arrive")
	cut := func() { s.Cut(sound.ItemID, format.Duration(len(sound.Data))/2) }
	if s.engineTurns {
		s.Cancel()
		cut()
	} else {
		s.onSpeech = cut
	}
	err = s.say(speech)
	if err == nil && !s.engineTurns {
		_, _, err = await[llm.SpeechStarted](s, from, "the server's word that the caller had begun to speak")
	}
	if err == nil {
		_, _, err = await[llm.ReplyDone](s, from, "the end of the interrupted reply")
	}
	if err != nil {
		return Check{}, err
	}
	_, at, err := s.sound(from)
	for _, problem := range s.problems() {
		if causeOf(problem) != badTranscriber { // that has its own check
			err = cmp.Or(err, problem)
		}
	}
	return passed(at.Sub(s.spokeUntil), "from the end of an interruption to its answer"), err
}
