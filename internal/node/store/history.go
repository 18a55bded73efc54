package store

import (
	"slices"
	"time"
)

// history is a call's latest events that Redis has acknowledged, in its own
// stream and the shared one. They are kept in case it loses them.
type history struct {
	events []write
	bytes  int
}

// keep adds events, and forgets the oldest of what is then over a size.
func (h *history) keep(events []write, mark int64, mostBytes int) {
	for _, w := range events {
		w.mark = mark
		h.events, h.bytes = append(h.events, w), h.bytes+w.size()
	}
	for h.bytes > mostBytes {
		h.bytes -= h.events[0].size()
		h.events[0], h.events = write{}, h.events[1:]
	}
}

// takeFrom removes the first event that is lost and all after it, and returns them.
func (h *history) takeFrom(lost func(write) bool) []write {
	first := slices.IndexFunc(h.events, lost)
	if first < 0 {
		return nil
	}
	taken := slices.Clone(h.events[first:])
	h.events = slices.Delete(h.events, first, len(h.events))
	for _, w := range taken {
		h.bytes -= w.size()
	}
	return taken
}

// doubt acts on the news that Redis has nothing of what was sent after a mark.
// The events since are shared again, and the next write shows what the call's own keys lack.
func (j *journal) doubt(mark int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last == 0 || j.discarded {
		return
	}
	again := j.history.takeFrom(func(w write) bool { return w.mark > mark })
	for i, w := range again {
		again[i].queued = time.Now()
		j.account(w.size())
		j.progress.sharedSeq = min(j.progress.sharedSeq, w.seq-1)
	}
	j.unshared, j.progress.listed = append(again, j.unshared...), false
	j.add(write{kind: kindTouch})
}

// rewind queues again what the call's own keys have lost: they have the writes up
// to the number had, and the events up to seq. It counts the events that it could
// queue, and those that are no longer kept. Other programs' writes stay lost.
func (j *journal) rewind(had, seq int) (again, forgotten int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lost := func(w write) bool { return w.seq > seq }
	events := j.history.takeFrom(lost)
	for _, w := range j.unshared {
		if lost(w) {
			j.account(-w.size())
			events = append(events, w)
		}
	}
	again, forgotten = len(events), max(j.progress.seq-seq-len(events), 0)
	for _, w := range j.pending {
		if j.account(-w.size()); w.kind == kindEvent {
			events = append(events, w)
		}
	}
	j.pending, j.unshared = nil, slices.DeleteFunc(j.unshared, lost)
	p := &j.progress
	p.written, p.seq, p.sharedSeq, p.listed = min(p.written, had), min(p.seq, seq), min(p.sharedSeq, seq), false
	if again > 0 {
		p.endedAt = time.Time{}
	}
	j.restoreValues(p.written)
	for _, w := range events {
		j.add(w)
	}
	j.add(write{kind: kindTouch}) // so that there is a write, whatever was kept
	return again, forgotten
}

// restoreValues queues the fields, the trace, the state, and the userdata that was written after a number.
func (j *journal) restoreValues(after int) {
	for key, w := range j.userdata {
		if w.number > after {
			j.userdata[key] = j.add(w)
		}
	}
	if j.fields != nil {
		j.add(write{kind: kindFields, value: j.fields})
	}
	if j.traceparent != nil {
		j.add(write{kind: kindTraceparent, value: j.traceparent})
	}
	if j.state != nil && !j.closed {
		j.add(write{kind: kindState, value: j.state})
	}
}

// restoreUserdata is for a hash that another program has destroyed.
func (j *journal) restoreUserdata() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.restoreValues(0)
}
