package explain

import (
	"cmp"
	"index/suffixarray"
	"slices"
	"sort"
	"strings"
)

// messages are in order of position.
type messages []*message

// from leaves out those before a position.
func (ms messages) from(position int) messages { return ms[len(ms.before(position)):] }

func (ms messages) before(position int) messages {
	return ms[:sort.Search(len(ms), func(i int) bool { return ms[i].Position >= position })]
}

// concordance finds the messages that hold a value, as [holds] does, without
// reading them all for each value.
type concordance struct {
	messages messages
	index    *suffixarray.Index // of their words, run together
	ends     []int              // of each message there
	between  []bool             // whether a word may start or end at an offset
	found    map[string]messages
}

func newConcordance(all messages) *concordance {
	c := &concordance{messages: all, found: map[string]messages{}}
	var text []byte
	for _, m := range all {
		anywhere := strings.ContainsFunc(m.Text, unspaced)
		for _, word := range append(wordsOf(m.Text), "\n") {
			text = append(text, word...)
			for i := range len(word) {
				c.between = append(c.between, i == 0 || anywhere)
			}
		}
		c.ends = append(c.ends, len(text))
	}
	c.index = suffixarray.New(text)
	return c
}

func (c *concordance) holding(value string) messages {
	wanted := strings.Join(wordsOf(value), "")
	if found, ok := c.found[wanted]; ok {
		return found
	}
	var found messages
	for _, offset := range slices.Sorted(slices.Values(c.index.Lookup([]byte(wanted), -1))) {
		if c.between[offset] && c.between[offset+len(wanted)] {
			found = append(found, c.messages[sort.SearchInts(c.ends, offset+1)])
		}
	}
	c.found[wanted] = slices.Compact(found)
	return c.found[wanted]
}

// crossed reports whether a message went to the target with this handoff.
func (h *hop) crossed(m *message) bool {
	a := h.arrival
	return a != nil && m.Position >= orZero(a.FirstPosition) && m.Position <= orZero(a.LastPosition) && (!m.Private || m.Agent == h.to)
}

// knew reports whether the target had a message when it took the line. A resumed
// agent is given nothing from before it left, so only one stay can have had it.
func (h *hop) knew(m *message) bool {
	if h.crossed(m) {
		return true
	}
	stays := h.target.earlier
	at := sort.Search(len(stays), func(i int) bool { return m.Position < stays[i].end })
	if at == len(stays) {
		return false
	}
	entry := stays[at].hop
	return entry == nil || entry.crossed(m) || m.Position >= entry.arrival.Position
}

// horizon is a position before which the target knew nothing.
func (h *hop) horizon() int {
	if stays := h.target.earlier; len(stays) > 0 {
		h = stays[0].hop
	}
	if h == nil {
		return 0
	}
	return cmp.Or(orZero(h.arrival.FirstPosition), h.arrival.Position)
}
