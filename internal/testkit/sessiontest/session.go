// Package sessiontest drives one model session in a test, and keeps its events.
package sessiontest

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/llm"
)

// AgentTone is the sound of every reply in the contract of package llmtest.
const AgentTone = 3

// patience is how long Await waits. Under synctest it costs nothing.
const patience = 30 * time.Second

// Session is an [llm.Session] that keeps its events, and fails the test if
// they come in an order that the contract forbids.
type Session struct {
	llm.Session
	t       testing.TB
	arrived chan struct{}

	mu      sync.Mutex
	events  []llm.Event
	awaited int // events that Await has passed
	order   Order
	done    bool // the test has ended
}

// Open opens a session, which is closed when the test ends.
func Open(t testing.TB, model llm.Model) *Session {
	s := &Session{t: t, arrived: make(chan struct{}, 1)}
	s.Session = model.Open(s.record)
	t.Cleanup(func() {
		s.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.done = true
	})
	return s
}

func (s *Session) record(event llm.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done {
		return
	}
	if err := s.order.Check(event); err != nil {
		s.t.Error(err)
	}
	s.events = append(s.events, event)
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

// Await returns the next event of type E, passing over the others. It fails the
// test if none comes, or if the session is lost first.
func Await[E llm.Event](s *Session) E {
	s.t.Helper()
	deadline := time.After(patience)
	for {
		event := s.next()
		if wanted, ok := event.(E); ok {
			return wanted
		}
		if lost, ok := event.(llm.Lost); ok {
			s.t.Fatalf("waiting for %T, the session was lost: %v", *new(E), lost.Err)
		}
		if event == nil {
			select {
			case <-s.arrived:
			case <-deadline:
				s.t.Fatalf("no %T came in %v; the events were %v", *new(E), patience, s.Kinds())
			}
		}
	}
}

func (s *Session) next() llm.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == len(s.events) {
		return nil
	}
	s.awaited++
	return s.events[s.awaited-1]
}

// All returns every event of type E so far.
func All[E llm.Event](s *Session) []E {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []E
	for _, event := range s.events {
		if wanted, ok := event.(E); ok {
			all = append(all, wanted)
		}
	}
	return all
}

// Kinds names the events so far, a run of one kind only once.
func (s *Session) Kinds() []string {
	var kinds []string
	for _, event := range All[llm.Event](s) {
		kinds = append(kinds, fmt.Sprintf("%T", event)[len("llm."):])
	}
	return slices.Compact(kinds)
}

// Sound joins all the audio so far.
func (s *Session) Sound() (sound []byte) {
	for _, chunk := range All[llm.Audio](s) {
		sound = append(sound, chunk.Data...)
	}
	return sound
}

// Said joins all the model's words so far.
func (s *Session) Said() (text string) {
	for _, words := range All[llm.Words](s) {
		text += words.Text
	}
	return text
}

// Play gives the session a tone, or silence, a frame at a time on the clock.
func (s *Session) Play(format audio.Format, id int, length time.Duration) {
	for range length / audio.FrameDuration {
		s.Listen(tone.Frame(format, id))
		time.Sleep(audio.FrameDuration)
	}
}
