package explain

import (
	"cmp"

	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

// edge is a handoff as the team file has it.
type edge event.Edge

// remedy places an edit at the first of the keys that the edge has, or else at the edge.
func (e edge) remedy(edit string, keys ...string) Remedy {
	line := 0
	for _, key := range keys {
		line = cmp.Or(line, e.Lines[key])
	}
	if line = cmp.Or(line, e.Line); line == 0 { // an operator's handoff, or a generated return
		return Remedy{Edit: edit}
	}
	return Remedy{File: e.File, Line: line, Edit: edit}
}

// edge is the one that was taken.
func (h *hop) edge() edge { return edge(h.departure.Edge) }

// outward is the edge by which a waiting target had left.
func (h *hop) outward() edge { return edge(h.homecoming.Edge) }

// summary is empty if none crossed.
func (h *hop) summary() string { return orZero(h.arrival.Summary) }

type message struct {
	*event.Message
	seq int
}

func (m *message) byCaller() bool { return m.Role == llm.Caller }

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
