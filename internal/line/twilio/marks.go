package twilio

import (
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
)

const (
	// markEvery, in frames, is less than a word, and a fifth of the messages of a
	// mark for each frame.
	markEvery = 5
	// markPatience, in frames, is how long a mark is waited for. Without it, one
	// that went missing would hold up a handoff or a hang-up for good.
	markPatience = int(3 * time.Second / audio.FrameDuration)
)

// marks follows how far Twilio has played. A mark is named by the number of
// frames sent before it.
type marks struct {
	mu      sync.Mutex
	now     int // frames written, silent ones too
	sent    int // frames of sound
	marked  int // of those, with a mark after them
	settled int // of those, played or cleared
	waiting []mark
}

type mark struct{ name, sentAt int }

// write notes a frame, and returns the mark to send after it, if one is due.
func (m *marks) write(sound bool) (name int, due bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now++
	if len(m.waiting) > 0 && m.now-m.waiting[0].sentAt >= markPatience {
		m.settle(m.waiting[0].name)
	}
	if sound {
		m.sent++
	}
	if unmarked := m.sent - m.marked; unmarked == 0 || sound && unmarked < markEvery {
		return 0, false
	}
	m.marked, m.waiting = m.sent, append(m.waiting, mark{m.sent, m.now})
	return m.sent, true
}

// returned takes a mark from Twilio. Those that a clear sends back unplayed have
// been settled by then, and so say nothing about later sound.
func (m *marks) returned(name int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if name > m.settled && name <= m.marked {
		m.settle(name)
	}
}

func (m *marks) settle(name int) {
	m.settled = name
	m.waiting = slices.DeleteFunc(m.waiting, func(w mark) bool { return w.name <= name })
}

func (m *marks) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.marked = m.sent
	m.settle(m.sent)
}

func (m *marks) unheard() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sent - m.settled
}
