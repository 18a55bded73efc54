package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/llm"
)

const (
	format = audio.PCM24
	// margin is the quiet that the engine, too, sends around a turn.
	margin = 200 * time.Millisecond
)

// talk is one session, driven as the engine would drive it.
type talk struct {
	llm.Session
	ctx         context.Context
	patience    time.Duration
	engineTurns bool

	inbox  chan stamped
	closed chan struct{}
	events []stamped // taken from the inbox so far

	listening  bool   // the line is open, so there is quiet to send when there is no speech
	unsaid     []byte // of the caller's
	turns      int
	spokeUntil time.Time // the end of the latest spoken turn
	onSpeech   func()    // called once, when the server next notices the caller
}

type stamped struct {
	llm.Event
	at time.Time
}

func overdue(what string, within time.Duration) error {
	return fmt.Errorf("%s did not come within %v", what, within)
}

var errSilent = errors.New("the model chose to say nothing")

func (t *trial) open() *talk {
	s := &talk{
		ctx: t.ctx, patience: t.patience, engineTurns: t.engineTurns(),
		inbox: make(chan stamped, 1024), closed: make(chan struct{}),
	}
	s.Session = t.meter.Open(func(event llm.Event) {
		select {
		case s.inbox <- stamped{event, time.Now()}:
		case <-s.closed:
		}
	})
	return s
}

func (s *talk) close() {
	close(s.closed)
	s.Close()
}

// mark is the place of the next event.
func (s *talk) mark() int { return len(s.events) }

// find gives the first event of a type from a mark on, and its place or -1.
func find[E llm.Event](s *talk, from int) (event E, at time.Time, place int) {
	for i := from; i < len(s.events); i++ {
		if event, ok := s.events[i].Event.(E); ok {
			return event, s.events[i].at, i
		}
	}
	return event, at, -1
}

func has[E llm.Event](s *talk, from int) bool {
	_, _, place := find[E](s, from)
	return place >= 0
}

// await is find for an event that may be yet to come.
func await[E llm.Event](s *talk, from int, what string) (E, time.Time, error) {
	err := s.until(what, func() bool { return has[E](s, from) })
	event, at, _ := find[E](s, from)
	return event, at, err
}

// until takes events and sends the caller's sound, at its own pace, until done
// holds or the session fails.
func (s *talk) until(what string, done func() bool) error {
	deadline, frames := time.After(s.patience), time.NewTicker(audio.FrameDuration)
	defer frames.Stop()
	for !done() {
		if lost, _, place := find[llm.Lost](s, max(0, s.mark()-1)); place >= 0 {
			return lost.Err
		}
		select {
		case event := <-s.inbox:
			s.events = append(s.events, event)
			if reply, ok := event.Event.(llm.ReplyDone); ok && reply.Err != nil {
				return reply.Err
			}
			if _, ok := event.Event.(llm.SpeechStarted); ok && s.onSpeech != nil {
				s.onSpeech()
				s.onSpeech = nil
			}
		case <-frames.C:
			s.sendFrame()
		case <-deadline:
			return overdue(what, s.patience)
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	return nil
}

func (s *talk) sendFrame() {
	if size := format.FrameSize(); len(s.unsaid) > 0 {
		s.Listen(s.unsaid[:size])
		s.unsaid = s.unsaid[size:]
	} else if s.listening {
		s.Listen(make([]byte, size))
	}
}

// prepare returns how long the provider took to accept the setup.
func (s *talk) prepare(setup llm.Setup) (time.Duration, error) {
	if _, _, err := await[llm.Connected](s, 0, "a connection"); err != nil {
		return 0, err
	}
	setup.Format, setup.EngineTurns = format, s.engineTurns
	from, sent := s.mark(), time.Now()
	s.Prepare(setup)
	_, ready, err := await[llm.Ready](s, from, "the server's acceptance of the configuration")
	return ready.Sub(sent), err
}

// write adds a typed turn.
func (s *talk) write(text string) {
	s.turns++
	s.Add(llm.Item{ID: fmt.Sprint("typed_", s.turns), Role: llm.Caller, Text: text})
}

// say speaks a turn to its end, and sees to it that a reply is on its way.
func (s *talk) say(speech []byte) (err error) {
	quiet := make([]byte, format.Size(margin))
	s.unsaid, s.listening = slices.Concat(quiet, speech, quiet), !s.engineTurns
	if err = s.until("the end of the caller's turn", func() bool { return len(s.unsaid) == 0 }); err == nil && s.engineTurns {
		s.turns++
		s.Session.(llm.Follower).Commit(fmt.Sprint("spoken_", s.turns), false)
		s.Respond(llm.Prompt{})
	}
	s.spokeUntil = time.Now()
	return err
}

// reply waits for the first reply from a mark on that is not cancelled, until
// it has shown enough or has ended. It returns the place where that reply starts.
func (s *talk) reply(from int, enough func(from int) bool) (start int, err error) {
	for {
		if _, _, err := await[llm.ReplyStarted](s, from, "a reply"); err != nil {
			return from, err
		}
		_, _, start = find[llm.ReplyStarted](s, from)
		if err := s.until("a reply", func() bool { return enough(start) || has[llm.ReplyDone](s, start) }); err != nil {
			return start, err
		}
		done, _, end := find[llm.ReplyDone](s, start)
		if !done.Cancelled {
			return start, nil
		}
		from = end
	}
}

// sound waits for the first sound of a reply.
func (s *talk) sound(from int) (llm.Audio, time.Time, error) {
	start, err := s.reply(from, func(start int) bool { return has[llm.Audio](s, start) })
	sound, at, place := find[llm.Audio](s, start)
	if err == nil && place < 0 {
		err = s.whyMute(start)
	}
	return sound, at, err
}

func (s *talk) whyMute(start int) error {
	switch done, _, _ := find[llm.ReplyDone](s, start); {
	case done.CutShort != "":
		return fmt.Errorf("the provider cut the reply short (%s)", done.CutShort)
	case done.Silent || has[llm.ToolStarted](s, start):
		return errSilent
	}
	return errors.New("the model's reply was empty")
}

// ask returns the wait for the first sound of a reply.
func (s *talk) ask(prompt llm.Prompt) (llm.Audio, time.Duration, error) {
	from, asked := s.mark(), time.Now()
	s.Respond(prompt)
	sound, at, err := s.sound(from)
	return sound, at.Sub(asked), err
}

// words are the agent's, from a mark on.
func (s *talk) words(from int) (text string) {
	for _, event := range s.events[from:] {
		if words, ok := event.Event.(llm.Words); ok {
			text += words.Text
		}
	}
	return text
}

// problems are the errors that the session has survived.
func (s *talk) problems() (all []error) {
	for _, event := range s.events {
		if problem, ok := event.Event.(llm.Problem); ok {
			all = append(all, problem.Err)
		}
	}
	return all
}
