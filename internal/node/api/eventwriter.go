package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// eventWriter writes server-sent events, and keep-alives between them.
type eventWriter struct {
	mu   sync.Mutex
	w    http.ResponseWriter
	last string // the ID of the last entry read, whether or not it was sent
}

func (e *eventWriter) open(w http.ResponseWriter, place string) {
	e.w, e.last = w, place
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	e.comment("connected")
}

func (e *eventWriter) keepAlive(ctx context.Context) {
	for ticks := time.Tick(KeepAlive); ; {
		select {
		case <-ticks:
			e.comment("keep-alive")
		case <-ctx.Done():
			return
		}
	}
}

// comment also tells the client how far the stream has been read, so that one
// whose types are rare does not resume from a place that has been trimmed away.
func (e *eventWriter) comment(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	text = ": " + text + "\n"
	if e.last != "" {
		text += "id: " + e.last + "\n"
	}
	_ = e.flush(text + "\n") // a failed write ends the request's context
}

// write sends text and notes the place reached. Either may be empty.
func (e *eventWriter) write(place, text string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = cmp.Or(place, e.last)
	if text == "" {
		return nil
	}
	return e.flush(text)
}

func (e *eventWriter) place() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.last
}

func (e *eventWriter) flush(text string) error {
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := io.WriteString(e.w, text); err != nil {
		return err
	}
	return control.Flush()
}
