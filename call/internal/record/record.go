// Package record keeps what was said on a call. A message gets its place when
// it is spoken, and its text later.
package record

import (
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/handoff"
	"github.com/callengine/callengine/llm"
)

const (
	// textPatience is how long a turn's text may take before it is untranscribed.
	textPatience = 10 * time.Second
	// secondChance is for a turn whose transcription failed: if it crosses as
	// sound, the target may transcribe it.
	secondChance = 2 * time.Second
	// soundKept bounds the sound that stands in for text. The oldest goes first.
	soundKept = 60 * time.Second
)

// Transcript is the call's record, and the messages of it that are still to be
// written as events.
type Transcript struct {
	Messages handoff.Record

	format    audio.Format
	unwritten []*Placed
	withSound []*handoff.Message
	marks     map[*handoff.Message]*event.Message
}

// Placed is a message that is still to be written.
type Placed struct {
	*handoff.Message
	At time.Time
}

// New makes the record of a call on a line of that format.
func New(format audio.Format) *Transcript {
	return &Transcript{format: format, marks: map[*handoff.Message]*event.Message{}}
}

// NextPosition is that of the next message to be placed.
func (t *Transcript) NextPosition() int { return len(t.Messages) + 1 }

// Place puts a message at the end.
func (t *Transcript) Place(m *handoff.Message, now time.Time) {
	t.Messages = append(t.Messages, m)
	m.Position = len(t.Messages)
	t.unwritten = append(t.unwritten, &Placed{Message: m, At: now})
	if m.Audio == nil {
		return
	}
	t.withSound = append(t.withSound, m)
	room := t.format.Size(soundKept)
	for _, kept := range slices.Backward(t.withSound) {
		if room -= len(kept.Audio); room < 0 {
			kept.Audio = nil
		}
	}
	t.withSound = slices.DeleteFunc(t.withSound, func(m *handoff.Message) bool { return m.Audio == nil })
}

// Marks is what a message's event will say besides the message itself.
func (t *Transcript) Marks(m *handoff.Message) *event.Message {
	if t.marks[m] == nil {
		t.marks[m] = &event.Message{}
	}
	return t.marks[m]
}

// Last is the latest message that was said, or nil.
func (t *Transcript) Last() *handoff.Message {
	for _, m := range slices.Backward(t.Messages) {
		if !m.Unheard {
			return m
		}
	}
	return nil
}

// Write hands over each message that is ready.
func (t *Transcript) Write(ready func(*Placed) bool, write func(event.Message)) {
	t.unwritten = slices.DeleteFunc(t.unwritten, func(p *Placed) bool {
		if !ready(p) {
			return false
		}
		p.Awaited = false
		m := *t.Marks(p.Message)
		if delete(t.marks, p.Message); m.Backchannel || !p.Unheard && (p.Text != "" || p.Role == llm.Caller || p.Interrupted) {
			m.Role, m.Agent, m.Text, m.Position = p.Role, p.Agent, p.Text, p.Position
			m.Interrupted, m.Private, m.Untranscribed = p.Interrupted, p.Private, p.Text == "" && p.Role == llm.Caller
			write(m)
		}
		return true
	})
}

// Settled reports whether the message can no longer change.
func (p *Placed) Settled(now time.Time) bool {
	switch {
	case p.Role == llm.Agent:
		return !p.Playing
	case p.Text != "":
		return true
	case p.Awaited:
		return now.Sub(p.At) >= textPatience
	default:
		return now.Sub(p.At) >= secondChance
	}
}
