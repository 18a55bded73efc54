package openai

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

const (
	// longestLooseRun is the most items in a row that go one by one. The server
	// takes about 20 ms over each.
	longestLooseRun = 8
	// looseTail is how many of the newest items stay out of a pack, so that the
	// model is answering a message and not a record.
	looseTail = 2
)

// history keeps the start of the server's conversation equal to the engine's
// latest history, with as few changes as it can.
//
// The server's items have ids of their own, because one may stand for many of
// the engine's, and an item that is made again must not reuse a deleted id.
type history struct {
	out        *outbox
	turns      *turns
	format     audio.Format
	commits    bool // the server detects no turns, so audio can go through its input buffer
	packAgents bool // some servers answer in text once they hold an assistant item

	entries  []entry
	followed bool              // Add has put something after the entries
	audioIDs map[string]string // the server's id of an audio item → the engine's
	creating map[string]bool   // the server's ids, until acknowledged
	deleting map[string]bool

	postponed bool       // a change needs the id of a commit that is not yet acknowledged
	wanted    []llm.Item // if postponed
}

// entry is one item on the server.
type entry struct {
	id     string
	holds  []fingerprint
	spoken bool  // it is an assistant item
	commit *part // if it was made by one, which then has the server's id
}

func (e entry) serverID() string {
	if e.commit != nil {
		return e.commit.id
	}
	return e.id
}

// fingerprint tells whether an item has changed, without keeping any of it.
type fingerprint uint64

var printSeed = maphash.MakeSeed()

func fingerprintOf(item llm.Item) fingerprint {
	type parts struct {
		id, speaker, text string
		role              llm.Role
		audio             uint64
	}
	return fingerprint(maphash.Comparable(printSeed, parts{item.ID, item.Speaker, item.Text, item.Role, maphash.Bytes(printSeed, item.Audio)}))
}

func newHistory(out *outbox, turns *turns) history {
	return history{out: out, turns: turns, audioIDs: map[string]string{}, creating: map[string]bool{}, deleting: map[string]bool{}}
}

// step is a stretch of the new history: an entry that stays, or items to send.
type step struct {
	kept   *entry
	items  []llm.Item
	packed bool
}

// replace sends the difference between the server's history and items. In a
// live session the server has items of its own, which stay at the end.
func (h *history) replace(items []llm.Item, live bool) {
	steps := h.plan(slices.DeleteFunc(slices.Clone(items), isBlank))
	appends := !live && !h.followed
	if h.postponed, h.wanted = h.unnamed() && !h.onlyAdds(steps, appends), nil; h.postponed {
		h.wanted = slices.Clone(items)
		return
	}

	kept := map[string]bool{}
	for _, s := range steps {
		if s.kept != nil {
			kept[s.kept.id] = true
		}
	}
	for _, e := range h.entries {
		if !kept[e.id] {
			h.deleting[e.serverID()] = true
			h.out.deleteItem(tagSetup, e.serverID())
		}
	}

	entries := make([]entry, 0, len(steps))
	previous, keptAhead := "root", len(kept)
	for _, s := range steps {
		if s.kept != nil {
			entries = append(entries, *s.kept)
			keptAhead--
		} else {
			if keptAhead == 0 && appends {
				previous = "" // append
			}
			e := h.create(s, previous)
			if entries = append(entries, e); e.commit == nil {
				h.creating[e.id] = true
			}
		}
		previous = entries[len(entries)-1].serverID()
	}
	h.entries = entries
}

// resume makes a postponed change as soon as it can.
func (h *history) resume(live bool) {
	if h.postponed && !h.unnamed() {
		h.replace(h.wanted, live)
	}
}

func (h *history) unnamed() bool {
	return slices.ContainsFunc(h.entries, func(e entry) bool { return e.commit != nil && h.turns.awaits(e.commit) })
}

// onlyAdds reports whether steps can be taken without naming any entry.
func (h *history) onlyAdds(steps []step, appends bool) bool {
	for i := range h.entries {
		if i == len(steps) || steps[i].kept != &h.entries[i] {
			return false
		}
	}
	return appends || len(steps) == len(h.entries)
}

// plan keeps each entry whose items are unchanged and still in order.
func (h *history) plan(items []llm.Item) []step {
	prints := make([]fingerprint, len(items))
	for i, item := range items {
		prints[i] = fingerprintOf(item)
	}
	startingWith := make(map[fingerprint]int, len(h.entries))
	for i, e := range h.entries {
		startingWith[e.holds[0]] = i
	}

	var steps []step
	unsent, nextEntry := 0, 0
	for i := 0; i < len(items); {
		at, found := startingWith[prints[i]]
		if !found || at < nextEntry || !h.serves(h.entries[at], prints[i:]) {
			i++
			continue
		}
		steps = h.group(steps, items[unsent:i], len(items)-i)
		steps = append(steps, step{kept: &h.entries[at]})
		i += len(h.entries[at].holds)
		unsent, nextEntry = i, at+1
	}
	return h.group(steps, items[unsent:], 0)
}

// serves reports whether e can stand for the start of wanted.
func (h *history) serves(e entry, wanted []fingerprint) bool {
	if h.packAgents && e.spoken {
		return false
	}
	return len(e.holds) <= len(wanted) && slices.Equal(e.holds, wanted[:len(e.holds)])
}

// group appends the steps that send items, of which the history has after more.
func (h *history) group(steps []step, items []llm.Item, after int) []step {
	for len(items) > 0 {
		run := slices.IndexFunc(items, func(item llm.Item) bool { return item.Role == llm.Note || len(item.Audio) > 0 })
		if run < 0 {
			run = len(items)
		}
		pack := 0
		if h.packAgents && slices.ContainsFunc(items[:run], func(item llm.Item) bool { return item.Role == llm.Agent }) {
			pack = run
		} else if run > longestLooseRun {
			pack = min(run, len(items)+after-looseTail)
		}
		if pack > 0 {
			steps = append(steps, step{items: items[:pack], packed: true})
		}
		end := max(run, 1)
		for i := pack; i < end; i++ {
			steps = append(steps, step{items: items[i : i+1]})
		}
		items = items[end:]
	}
	return steps
}

// add puts an item at the very end, outside the history that replace keeps.
func (h *history) add(item llm.Item) {
	if !isBlank(item) {
		h.followed = true
		h.create(h.group(nil, []llm.Item{item}, 0)[0], "")
	}
}

func (h *history) create(s step, previous string) entry {
	e := entry{id: h.out.newID(tagItem), spoken: !s.packed && s.items[0].Role == llm.Agent}
	for _, item := range s.items {
		e.holds = append(e.holds, fingerprintOf(item))
	}
	var message object
	switch first := s.items[0]; {
	case s.packed:
		message = textMessage(e.id, llm.Caller, quote.Conversation(s.items))
	case len(first.Audio) > 0:
		sound := first.Audio
		if wire := wireFormat(h.format); wire != h.format {
			sound = audio.NewConverter(h.format, wire).Convert(nil, sound)
		}
		if h.commits && previous == "" && !h.out.hasAudio() {
			e.commit = h.turns.seed(first.ID, sound)
			return e
		}
		h.audioIDs[e.id] = first.ID
		message = audioMessage(e.id, sound)
	default:
		message = textMessage(e.id, first.Role, first.Text)
	}
	event := clientEvent{Type: "conversation.item.create", EventID: h.out.newID(tagSetup), PreviousItemID: previous, Item: message}
	if previous == "" {
		h.out.sendLast(event)
	} else {
		h.out.send(event)
	}
	return e
}

func isBlank(item llm.Item) bool { return len(item.Audio) == 0 && strings.TrimSpace(item.Text) == "" }

func (h *history) onCreated(id string) { delete(h.creating, id) }

func (h *history) onDeleted(id string) {
	if id == "" { // xAI does not say which, and only their number matters
		for id = range h.deleting {
			break
		}
	}
	delete(h.deleting, id)
}

func (h *history) acknowledged() bool { return len(h.creating)+len(h.deleting) == 0 && !h.unnamed() }

// engineID returns the id by which the engine knows a transcribed item.
func (h *history) engineID(id string) string {
	if ours, ok := h.audioIDs[id]; ok {
		return ours
	}
	return id
}
