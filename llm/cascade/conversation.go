package cascade

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/callengine/callengine/internal/model/compat"
	"github.com/callengine/callengine/llm"
)

// speakingPace is the time for a character, where the sound's length is not known.
const speakingPace = time.Second / 15

// conversation is all that the model is told, since chat servers keep nothing.
type conversation struct {
	history []*entry // the engine's, which it may replace
	own     []*entry // what has happened since
}

// entry is an item of the engine's, a caller's turn or a reply.
type entry struct {
	id        string
	role      llm.Role
	text      string
	heard     *transcription // in place of text
	posted    bool           // its transcript has been reported
	committed bool           // it is a turn that this session heard

	sentences []sentence // of a reply, in place of text
	calls     []*toolCall
	thought   compat.Thought
	wroteCall bool // as text, so that nothing was run
	cutAt     *time.Duration
}

// sentence is one whose sound has begun.
type sentence struct {
	text   string
	length time.Duration // of its sound so far
	whole  bool
}

type toolCall struct {
	id, name, arguments string
	signature           json.RawMessage
	result              *string
	overtaken           bool // a reply was made while it had no result
}

func (c *conversation) add(e *entry) { c.own = append(c.own, e) }

func (c *conversation) remove(e *entry) {
	c.own = slices.DeleteFunc(c.own, func(other *entry) bool { return other == e })
}

func (c *conversation) find(id string) *entry {
	return c.latest(func(e *entry) bool { return e.id == id })
}

func (c *conversation) lastTurn() *entry {
	return c.latest(func(e *entry) bool { return e.committed })
}

func (c *conversation) latest(matches func(*entry) bool) *entry {
	for _, e := range slices.Backward(c.own) {
		if matches(e) {
			return e
		}
	}
	return nil
}

func (c *conversation) entries() []*entry { return slices.Concat(c.history, c.own) }

// untranscribed returns a transcription that is still awaited, or nil.
func (c *conversation) untranscribed() *transcription {
	for _, e := range c.entries() {
		if t := e.heard.awaited(); t != nil {
			return t
		}
	}
	return nil
}

func (c *conversation) answer(callID, result string) {
	for _, e := range slices.Backward(c.own) {
		for _, call := range e.calls {
			if call.id != callID {
				continue
			}
			// A result stands beside its call, where the model would not see it as news.
			if call.result = &result; call.overtaken {
				c.add(&entry{role: llm.Note, text: "The tool " + call.name + " has now given its result, above."})
			}
			return
		}
	}
}

func (c *conversation) cut(itemID string, heard time.Duration) {
	if e := c.find(itemID); e != nil {
		e.cutAt = &heard
	}
}

// words is what the entry says. Of a reply, that is what the caller could hear.
func (e *entry) words() string {
	if e.heard != nil {
		return e.heard.whole()
	}
	said, start := []string{e.text}, time.Duration(0)
	for _, s := range e.sentences {
		heard := s.length
		if e.cutAt != nil {
			heard = min(heard, *e.cutAt-start)
		}
		said, start = append(said, s.upTo(heard)), start+s.length
	}
	return strings.TrimSpace(strings.Join(said, " "))
}

// upTo estimates the words in the start of the sound, the one being spoken included.
func (s sentence) upTo(heard time.Duration) string {
	if heard <= 0 {
		return ""
	}
	text, length := []rune(s.text), s.length
	if !s.whole {
		length = max(length, time.Duration(len(text))*speakingPace)
	}
	end := int(time.Duration(len(text)) * heard / length)
	if rest := slices.IndexFunc(text[end:], unicode.IsSpace); rest >= 0 {
		end += rest
	} else if slices.ContainsFunc(text, unicode.IsSpace) {
		end = len(text)
	}
	return string(text[:end])
}
