package line

import (
	"slices"
	"time"
)

// confirmPatience is how long a far end may take to say that it played a frame.
// After that it is taken to have, so a line that never says holds nothing up.
const confirmPatience = 3 * time.Second

// queueingLeg is what a call.QueueingLeg adds to a leg.
type queueingLeg interface {
	Unheard() int
	Clear()
}

// farQueue follows the speech that waits at the far end of a queueing leg. On
// any other line it stays empty.
type farQueue struct {
	leg    queueingLeg
	frames []sentFrame // oldest first
}

type sentFrame struct {
	speech   *Speech
	size     int
	position int
}

func (q *farQueue) empty() bool { return len(q.frames) == 0 }

func (q *farQueue) add(s *Speech, size, position int) {
	if q.leg != nil {
		s.inFlight += size
		q.frames = append(q.frames, sentFrame{speech: s, size: size, position: position})
	}
}

// confirm lets go of the frames that have been heard by the given position.
func (q *farQueue) confirm(position int) {
	if q.empty() {
		return
	}
	heard := max(len(q.frames)-q.leg.Unheard(), 0)
	for heard < len(q.frames) && position-q.frames[heard].position >= Frames(confirmPatience) {
		heard++
	}
	q.release(heard)
}

// release counts the oldest frames as heard.
func (q *farQueue) release(heard int) {
	for _, frame := range q.frames[:heard] {
		frame.speech.inFlight -= frame.size
		frame.speech.settle()
	}
	q.frames = slices.Delete(q.frames, 0, heard)
}

// recall takes back what has not been heard, and reports whether there was any.
func (q *farQueue) recall() bool {
	if q.confirm(0); q.empty() {
		return false
	}
	q.leg.Clear()
	for _, frame := range q.frames {
		frame.speech.interrupt()
	}
	q.frames = nil
	return true
}
