package socket

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	// MaxBacklog is the most bytes that may wait to be sent: about four minutes of PCM.
	MaxBacklog = 16 << 20
	// lastWordsTimeout is how long the reader has, after a failed write, to
	// find the server's own account of what went wrong.
	lastWordsTimeout = time.Second
)

// ErrBacklog ends a socket whose server does not keep up.
var ErrBacklog = fmt.Errorf("more than %d MiB is waiting to be sent to the server", MaxBacklog>>20)

type writeQueue struct {
	mu    sync.Mutex
	lines []byte
	wake  chan struct{} // nil until the writer has started
}

// Send queues each line, such as one of compact JSON, as a text message. It
// does not keep the slice. If a write fails, the socket soon ends.
func (s *Socket) Send(lines []byte) {
	q := &s.unsent
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines)+len(lines) > MaxBacklog {
		s.kill(ErrBacklog)
	}
	if len(lines) == 0 || s.ctx.Err() != nil {
		return
	}
	if q.lines = append(q.lines, lines...); lines[len(lines)-1] != '\n' {
		q.lines = append(q.lines, '\n')
	}
	if q.wake == nil {
		q.wake = make(chan struct{}, 1)
		go s.write()
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (s *Socket) write() {
	var batch []byte
	for q := &s.unsent; ; batch = Reuse(batch) {
		select {
		case <-q.wake:
		case <-s.ctx.Done():
			return
		}
		q.mu.Lock()
		batch, q.lines = q.lines, batch
		q.mu.Unlock()
		for line := range bytes.Lines(batch) {
			if s.tap != nil {
				s.tap(false, line)
			}
			if err := s.conn.Write(context.Background(), websocket.MessageText, line[:len(line)-1]); err != nil {
				select {
				case <-s.ctx.Done():
				case <-time.After(lastWordsTimeout):
					s.kill(fmt.Errorf("the connection dropped: %w", err))
				}
				return
			}
		}
	}
}

// Reuse empties a buffer of outgoing bytes, or drops one that a burst has grown.
func Reuse(buffer []byte) []byte {
	if cap(buffer) > keptBuffer/4 {
		return nil
	}
	return buffer[:0]
}
