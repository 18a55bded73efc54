package caller

import (
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/audio"
)

const maxClips = 1000

type clip struct {
	rest []byte
	sent chan time.Time
}

// mouth is the queue of what the caller has yet to say.
type mouth struct {
	format audio.Format

	mu     sync.Mutex
	clips  []clip
	closed bool
}

func (m *mouth) add(speech []byte) <-chan time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	sent := make(chan time.Time, 1)
	if m.closed || len(m.clips) == maxClips {
		close(sent)
	} else {
		m.clips = append(m.clips, clip{speech, sent})
	}
	return sent
}

// speak sends the next frame, or nil if there is nothing to say. Each clip
// starts on a frame of its own.
func (m *mouth) speak(send func(frame []byte)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.clips) == 0 {
		send(nil)
		return
	}
	c, size := &m.clips[0], m.format.FrameSize()
	if len(c.rest) > size {
		send(c.rest[:size])
		c.rest = c.rest[size:]
		return
	}
	last := make([]byte, size)
	m.format.Silence(last[copy(last, c.rest):])
	send(last)
	c.sent <- time.Now()
	close(c.sent)
	m.clips = slices.Delete(m.clips, 0, 1)
}

func (m *mouth) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.clips {
		close(c.sent)
	}
	m.clips, m.closed = nil, true
}
