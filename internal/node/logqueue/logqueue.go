// Package logqueue stands between calls, which cannot wait, and a log, whose
// reader may stall.
//
// A zerolog.Logger does not give up its writer, so lines are queued as JSON and
// logged again, field by field. zerolog's diode would need that writer, and
// itself writes to standard error when it is full.
package logqueue

import (
	"bytes"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	size     = 4096            // lines
	patience = 5 * time.Second // with one line, after which nobody waits for the log
	late     = time.Second     // a line that has waited longer says so
)

// Queue holds lines until the log takes them. Any goroutine may use it.
type Queue struct {
	log     zerolog.Logger
	lines   chan line
	dropped atomic.Int64
	given   atomic.Int64              // lines so far
	settled atomic.Int64              // those that the log has taken, or been told it missed
	writing atomic.Pointer[time.Time] // since when the log has had the line in hand
	closed  chan struct{}
	close   sync.Once
}

type line struct {
	level  zerolog.Level
	fields []byte
	queued time.Time
}

// Start returns a logger that never waits for log, and its queue, which must be closed.
func Start(log zerolog.Logger) (zerolog.Logger, *Queue) {
	q := &Queue{log: log, lines: make(chan line, size), closed: make(chan struct{})}
	if unsampled := log.Sample(nil); !unsampled.Log().Enabled() {
		return zerolog.Nop(), q
	}
	go q.run()
	return zerolog.New(entrance{q}).Level(log.GetLevel()), q
}

type entrance struct{ *Queue }

func (e entrance) Write(p []byte) (int, error) { return e.WriteLevel(zerolog.NoLevel, p) }

func (e entrance) WriteLevel(level zerolog.Level, p []byte) (int, error) {
	e.given.Add(1)
	select {
	case e.lines <- line{level, bytes.Clone(p), time.Now()}:
	default:
		e.dropped.Add(1)
	}
	return len(p), nil
}

func (q *Queue) run() {
	for {
		select {
		case next := <-q.lines:
			q.write(1, func() { next.writeTo(q.log) })
		case <-q.closed:
			return
		}
		if dropped := q.dropped.Swap(0); dropped > 0 {
			q.write(dropped, func() {
				q.log.Error().Int64("dropped", dropped).Msg("the log's reader was too slow, and lines were dropped")
			})
		}
	}
}

func (q *Queue) write(lines int64, write func()) {
	q.writing.Store(new(time.Now()))
	write()
	q.writing.Store(nil)
	q.settled.Add(lines)
}

func (l line) writeTo(log zerolog.Logger) {
	entry, message := log.WithLevel(l.level), ""
	decoder := json.NewDecoder(bytes.NewReader(l.fields))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() {
		token, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		switch key, _ := token.(string); {
		case key == zerolog.MessageFieldName:
			_ = json.Unmarshal(value, &message)
		case key != zerolog.LevelFieldName || l.level == zerolog.NoLevel:
			entry.RawJSON(key, value)
		}
	}
	// The log stamps the line with the time at which it takes it.
	if waited := time.Since(l.queued); waited > late {
		entry.Int64("delayed_ms", waited.Milliseconds())
	}
	entry.Msg(message)
}

// Flush waits until the log has the lines so far, unless it has stalled.
func (q *Queue) Flush() {
	for given := q.given.Load(); q.settled.Load() < given; {
		if since := q.writing.Load(); since != nil && time.Since(*since) > patience {
			return
		}
		select {
		case <-time.After(time.Millisecond):
		case <-q.closed:
			return
		}
	}
}

// Close flushes. Later lines go nowhere. It may be called more than once.
func (q *Queue) Close() {
	q.Flush()
	q.close.Do(func() { close(q.closed) })
}
