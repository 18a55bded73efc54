// Package socket is a WebSocket to a model's server: it dials, reads, queues
// writes, and notices a server that has gone without closing.
package socket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	// MaxMessage is the most bytes that the server may send at once.
	MaxMessage = 32 << 20
	// keptBuffer is the largest buffer that outlives the burst that grew it.
	keptBuffer = 128 << 10

	// LivePing is how often to ping while a caller depends on the socket.
	LivePing = 2 * time.Second
	// IdlePing is how often to ping a spare one.
	IdlePing = 20 * time.Second
	// PongTimeout is how long a server that sends nothing has to answer a ping.
	PongTimeout = 3 * time.Second
)

// ErrSilent ends a socket whose server has gone without closing it.
var ErrSilent = errors.New("the server stopped answering")

// Closed ends a socket that the server closed. Its reason may quote the key.
type Closed struct {
	Code   int
	Reason string
}

func (c *Closed) Error() string {
	return fmt.Sprintf("the server closed the connection (code %d, reason %q)", c.Code, c.Reason)
}

// Socket is one connection. It is safe for concurrent use, and none of its
// methods blocks. It can pass to a new owner without a gap in the reading.
type Socket struct {
	conn *websocket.Conn
	ctx  context.Context
	kill context.CancelCauseFunc
	done chan struct{}
	tap  func(fromServer bool, message []byte) // may be nil

	owner    atomic.Pointer[owner]
	progress atomic.Int64 // grows with all that is read and handled
	handling atomic.Bool  // the owner is keeping the reader from reading
	pinger   *time.Timer
	unsent   writeQueue
}

type owner struct {
	handle    func(message []byte)
	pingEvery time.Duration
}

func newSocket(conn *websocket.Conn) *Socket {
	conn.SetReadLimit(MaxMessage)
	s := &Socket{conn: conn, done: make(chan struct{})}
	s.ctx, s.kill = context.WithCancelCause(context.Background())
	s.pinger = time.AfterFunc(IdlePing, s.ping)
	s.pinger.Stop() // until something reads the pongs
	context.AfterFunc(s.ctx, func() {
		s.pinger.Stop()
		_ = conn.CloseNow()
	})
	return s
}

// Read has handle take each message from now on, text or binary, on the
// socket's one reading goroutine. A message is valid only during the call.
func (s *Socket) Read(pingEvery time.Duration, handle func(message []byte)) {
	first := s.owner.Swap(&owner{handle, pingEvery}) == nil
	s.pinger.Reset(pingEvery)
	if first {
		go s.read()
	}
}

// Close ends the socket at once, and drops what is unsent. The first cause stands.
func (s *Socket) Close(cause error) { s.kill(cause) }

// Context ends when the socket does.
func (s *Socket) Context() context.Context { return s.ctx }

// Err says why the socket ended. It is nil while it lives.
func (s *Socket) Err() error { return context.Cause(s.ctx) }

// Done is closed when a socket that is being read has ended, and its last
// message has been handled.
func (s *Socket) Done() <-chan struct{} { return s.done }

// buffers are shared, so that a socket holds none between messages.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Socket) read() {
	defer close(s.done)
	body := &countingReader{count: &s.progress}
	for {
		// A context that can end would cost allocations on every read; Close
		// closes the connection instead.
		var err error
		if _, body.Reader, err = s.conn.Reader(context.Background()); err == nil {
			err = s.take(body)
		}
		if err != nil {
			s.kill(readError(err))
			return
		}
	}
}

func (s *Socket) take(body io.Reader) error {
	message := buffers.Get().(*bytes.Buffer)
	message.Reset()
	if _, err := message.ReadFrom(body); err != nil {
		return err
	}
	s.handling.Store(true)
	if s.tap != nil {
		s.tap(true, message.Bytes())
	}
	s.owner.Load().handle(message.Bytes())
	s.progress.Add(1)
	s.handling.Store(false)
	if message.Cap() <= keptBuffer {
		buffers.Put(message)
	}
	return nil
}

func readError(err error) error {
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return &Closed{int(closed.Code), closed.Reason}
	}
	if errors.Is(err, websocket.ErrMessageTooBig) {
		return fmt.Errorf("the server sent a message of more than %d MiB", MaxMessage>>20)
	}
	return fmt.Errorf("the connection dropped: %w", err)
}

// countingReader lets a long message show that the server lives.
type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// ping ends a socket that is silent. A late pong alone proves nothing: it may
// be queued behind other messages, or behind an owner that is slow.
func (s *Socket) ping() {
	before := s.progress.Load()
	if !s.handling.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), PongTimeout)
		err := s.conn.Ping(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && !s.handling.Load() && s.progress.Load() == before {
			s.kill(ErrSilent)
		}
	}
	if s.Err() == nil {
		s.pinger.Reset(s.owner.Load().pingEvery)
	}
}
