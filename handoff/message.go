// Package handoff holds the rules of a handoff: which words and values cross to
// the next agent, and when the line changes hands. It has no I/O, goroutines or
// clock. Package call applies the rules, and most programs need only that.
package handoff

import (
	"slices"
	"strconv"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/llm"
)

// Message is one thing said on a call.
type Message struct {
	Position int      // in the record, from 1; 0 until it is placed
	Role     llm.Role // Caller or Agent
	Agent    string   // who said it, or to whom the caller did
	Text     string
	Audio    []byte // the caller's sound, kept while there is no text

	Awaited     bool // the text is still on its way
	Playing     bool // it is not known yet how much the caller will hear
	Interrupted bool // Text is only what was played
	Unheard     bool // none of it was played, so it was never said
	Private     bool // only Agent may know it
}

func (m *Message) visibleTo(agent *agents.Agent) bool {
	return !m.Unheard && (!m.Private || m.Agent == agent.Name)
}

// ItemID is the ID under which a session is given the message.
func (m *Message) ItemID() string { return "m" + strconv.Itoa(m.Position) }

// item is false if the model can be given nothing of the message.
func (m *Message) item(traits llm.Traits) (llm.Item, bool) {
	item := llm.Item{ID: m.ItemID(), Role: m.Role, Text: m.Text}
	if m.Role == llm.Agent {
		item.Speaker = m.Agent
	}
	if m.Text == "" && traits.AudioHistory {
		item.Audio = m.Audio
	}
	return item, !m.Unheard && (item.Text != "" || len(item.Audio) > 0)
}

// Record is everything said on a call, in order. Every hop is built from it.
type Record []*Message

// LatestWords is the caller's last message, or nil.
func (r Record) LatestWords() *Message {
	for _, m := range slices.Backward(r) {
		if m.Role == llm.Caller && !m.Unheard {
			return m
		}
	}
	return nil
}

func (r Record) visibleTo(agent *agents.Agent) Record {
	return slices.DeleteFunc(slices.Clone(r), func(m *Message) bool { return !m.visibleTo(agent) })
}

// tail is the last turns. A turn runs from one caller message to the next, so
// what precedes the first is in none.
func (r Record) tail(turns int) Record {
	start := len(r)
	for i := len(r) - 1; i >= 0 && turns > 0; i-- {
		if r[i].Role == llm.Caller {
			start = i
			turns--
		}
	}
	return r[start:]
}
