package line

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/handoff"
)

// playoutLimit is the most speech that may wait. A reply is cut off there.
const playoutLimit = 5 * time.Minute

// Playout is one session's speech, in order. It alone decides what was heard.
type Playout struct {
	queue []*Speech
}

// Empty reports whether there is nothing to play or to wait for.
func (p *Playout) Empty() bool { return len(p.queue) == 0 }

// LacksSound reports whether an item has words whose sound has yet to start.
func (p *Playout) LacksSound() bool {
	return slices.ContainsFunc(p.queue, func(s *Speech) bool { return !s.complete && s.received == 0 })
}

// Full reports whether more waits than may.
func (p *Playout) Full() bool {
	var length time.Duration
	for _, s := range p.queue {
		length += s.format.Duration(s.waiting())
	}
	return length > playoutLimit
}

// Open finds an item that is still being made, or returns nil.
func (p *Playout) Open(itemID string) *Speech {
	for _, s := range p.queue {
		if s.itemID == itemID && !s.complete {
			return s
		}
	}
	return nil
}

// Begin adds an item that a session is making. cut is told if less than all of it is heard.
func (p *Playout) Begin(itemID string, m *handoff.Message, format audio.Format, yields floor.Force, cut func(itemID string, heard time.Duration)) *Speech {
	s := &Speech{itemID: itemID, Message: m, Yields: yields, format: format, cut: cut}
	m.Awaited, m.Playing = true, true
	p.queue = append(p.queue, s)
	return s
}

// AddClip adds a message whose sound is all there.
func (p *Playout) AddClip(m *handoff.Message, format audio.Format, yields floor.Force, sound []byte) {
	s := p.Begin("", m, format, yields, nil)
	s.complete, m.Awaited = true, false
	s.AddSound(sound)
}

// AddWritten adds a whole message of a text call.
func (p *Playout) AddWritten(m *handoff.Message, format audio.Format) {
	s := p.Begin("", m, format, floor.Hangup, nil)
	s.complete, m.Awaited = true, false
	s.MakeWritten()
}

// Precede puts another's speech ahead of all that waits.
func (p *Playout) Precede(first Playout) { p.queue = append(first.queue, p.queue...) }

// Last is the message that will be played last, or nil.
func (p *Playout) Last() *handoff.Message {
	if p.Empty() {
		return nil
	}
	return p.queue[len(p.queue)-1].Message
}

// Unplaced gives the messages that have sound, and no place in the record yet.
func (p *Playout) Unplaced() iter.Seq[*handoff.Message] {
	return func(yield func(*handoff.Message) bool) {
		for _, s := range p.queue {
			if s.received > 0 && s.Message.Position == 0 && !yield(s.Message) {
				return
			}
		}
	}
}

// Complete says that the reply has ended. If it broke off, what came still
// plays, and the text is cut to match.
func (p *Playout) Complete(broken bool) {
	for _, s := range p.queue {
		if s.complete {
			continue
		}
		s.Message.Text = strings.Clone(strings.TrimSpace(s.words.String())) // without the builder's spare room
		if broken {
			s.Message.Text, s.Message.Interrupted = s.textUpTo(s.received), true
		}
		s.complete, s.Message.Awaited = true, false
	}
	p.dropPlayed()
}

// next fills frame with so many bytes of a speech, and silence after them. The
// frame that it returns is nil if there is nothing to play.
func (p *Playout) next(frame []byte) (filled []byte, from *Speech, size int) {
	for i, s := range p.queue {
		// An item that another has followed has all its sound, whatever the provider says.
		whole := s.complete || slices.ContainsFunc(p.queue[i+1:], func(later *Speech) bool { return later.itemID != "" && later.received > 0 })
		if s.waiting() >= len(frame) || s.waiting() > 0 && whole {
			size = s.read(frame)
			s.format.Silence(frame[size:])
			return frame, s, size
		}
		if !whole {
			break
		}
	}
	return nil, nil, 0
}

func (p *Playout) dropPlayed() {
	p.queue = slices.DeleteFunc(p.queue, func(s *Speech) bool {
		s.settle()
		return s.complete && s.waiting() == 0
	})
}

// Playing is the speech that has begun to be played, or nil.
func (p *Playout) Playing() *Speech {
	if p.Empty() || p.queue[0].played == 0 {
		return nil
	}
	return p.queue[0]
}

// Yields is the least force that stops the next speech.
func (p *Playout) Yields() floor.Force {
	if p.Empty() {
		return floor.NoForce
	}
	return p.queue[0].Yields
}

// Interrupt drops the speech that yields to a force, and reports whether there was any.
func (p *Playout) Interrupt(force floor.Force) bool {
	before := len(p.queue)
	p.queue = slices.DeleteFunc(p.queue, func(s *Speech) bool {
		if s.Yields <= force {
			s.interrupt()
		}
		return s.Yields <= force
	})
	return len(p.queue) < before
}
