package openai

import (
	"slices"
	"strings"

	"github.com/callengine/callengine/llm"
)

// turns are the caller's turns that the client commits. The server names each
// commit's item only when it acknowledges it, which it does in order.
type turns struct {
	out    *outbox
	report func(llm.Event)

	known   []*turn        // the latest maxRemembered
	last    *turn          // of the engine's commits
	unnamed []*part        // oldest first
	early   llm.Transcript // came before its item was named
}

// turn is one or more of the server's items.
type turn struct {
	id        string // the engine's
	parts     []*part
	forgotten bool
}

// part is one commit.
type part struct {
	turn *turn
	id   string // the server's; empty until it says, and if it refuses
	held bool   // the commit waits behind a request for a reply

	text          string
	ended, failed bool // its transcription
}

func (t *turns) commit(id string, continues bool) {
	if continues && t.last != nil && !t.last.forgotten {
		t.last.id = id
		t.send(t.last, tagMore, nil)
		return
	}
	t.last = t.open(id)
	t.send(t.last, tagTurn, nil)
}

// seed commits a turn that another session heard, which is the only way to
// have it transcribed. Its sound is in the wire's format.
func (t *turns) seed(id string, sound []byte) *part { return t.send(t.open(id), tagSetup, sound) }

func (t *turns) open(id string) *turn {
	if len(t.known) == maxRemembered {
		t.known = slices.Delete(t.known, 0, 1)
	}
	t.known = append(t.known, &turn{id: id})
	return t.known[len(t.known)-1]
}

func (t *turns) send(of *turn, tag string, sound []byte) *part {
	p := &part{turn: of, held: t.out.holding}
	of.parts, t.unnamed = append(of.parts, p), append(t.unnamed, p)
	t.out.commit(tag, sound)
	return p
}

func (t *turns) forget(id string) {
	for _, turn := range t.known {
		if turn.id != id || turn.forgotten {
			continue
		}
		turn.forgotten = true
		for _, p := range turn.parts {
			if p.id != "" {
				t.out.deleteItem(tagCut, p.id)
			}
		}
	}
}

// settled reports that a reply asked for now would see no forgotten turn.
func (t *turns) settled() bool {
	return !slices.ContainsFunc(t.unnamed, func(p *part) bool { return p.turn.forgotten && !p.held })
}

// onReleased follows the sending of all that was held.
func (t *turns) onReleased() {
	for _, p := range t.unnamed {
		p.held = false
	}
}

func (t *turns) awaits(p *part) bool { return slices.Contains(t.unnamed, p) }

// onCommitted takes the answer to the oldest commit: its item's id, or none
// for a refusal.
func (t *turns) onCommitted(id string) {
	if len(t.unnamed) == 0 {
		return
	}
	p := t.unnamed[0]
	p.id, t.unnamed = id, slices.Delete(t.unnamed, 0, 1)
	if id == "" {
		t.onTranscribed(p, "", true)
	} else if p.turn.forgotten {
		t.out.deleteItem(tagCut, id)
	} else if t.early.ItemID == id {
		t.onTranscribed(p, t.early.Text, false)
	}
}

func (t *turns) find(id string) *part {
	for _, turn := range slices.Backward(t.known) {
		if i := slices.IndexFunc(turn.parts, func(p *part) bool { return p.id == id }); i >= 0 {
			return turn.parts[i]
		}
	}
	return nil
}

// onTranscribed reports a turn once all its parts have their text. With a part
// missing it has none: the rest could say the opposite of what was meant.
func (t *turns) onTranscribed(p *part, text string, failed bool) {
	p.text, p.ended, p.failed = strings.TrimSpace(text), true, failed
	var texts []string
	for _, p := range p.turn.parts {
		if !p.ended || p.turn.forgotten {
			return
		}
		if failed = failed || p.failed; p.text != "" {
			texts = append(texts, p.text)
		}
	}
	if failed {
		texts = nil
	}
	t.report(llm.Transcript{ItemID: p.turn.id, Text: strings.Join(texts, " ")})
}
