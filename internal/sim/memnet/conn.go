package memnet

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// window is how many unread bytes a connection holds each way before its
// writer waits. net.Pipe holds none, which deadlocks peers that both write.
const window = 1 << 20

// conn is one end of a connection.
type conn struct {
	in, out       *pipe
	local, remote address
	release       func() bool // detaches it from the network's end
}

func connect(network context.Context, host address) (client, server *conn) {
	up, down := newPipe(), newPipe()
	client = &conn{in: down, out: up, local: "client", remote: host}
	server = &conn{in: up, out: down, local: host, remote: "client"}
	client.release = context.AfterFunc(network, client.shut)
	server.release = context.AfterFunc(network, server.shut)
	return client, server
}

func (c *conn) Read(b []byte) (int, error)  { return c.in.read(b) }
func (c *conn) Write(b []byte) (int, error) { return c.out.write(b) }
func (c *conn) LocalAddr() net.Addr         { return c.local }
func (c *conn) RemoteAddr() net.Addr        { return c.remote }

// Close leaves what was written for the peer to read, as TCP does.
func (c *conn) Close() error {
	c.release()
	c.shut()
	return nil
}

func (c *conn) shut() {
	c.in.close(&c.in.reader)
	c.out.close(&c.out.writer)
}

func (c *conn) SetDeadline(t time.Time) error {
	c.in.setDeadline(&c.in.reader, t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.setDeadline(&c.in.reader, t)
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.setDeadline(&c.out.writer, t)
	return nil
}

// pipe carries bytes one way.
type pipe struct {
	mu             sync.Mutex
	changed        sync.Cond
	unread         bytes.Buffer
	reader, writer side
}

type side struct {
	closed   bool
	deadline time.Time
	alarm    *time.Timer // wakes waiters at the deadline
}

func (s *side) err() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !s.deadline.IsZero() && !time.Now().Before(s.deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func newPipe() *pipe {
	p := &pipe{}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch err := p.reader.err(); {
		case err != nil:
			return 0, err
		case p.unread.Len() > 0 || len(b) == 0:
			p.changed.Broadcast()
			return p.unread.Read(b)
		case p.writer.closed:
			return 0, io.EOF
		}
		p.changed.Wait()
	}
}

func (p *pipe) write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for written := 0; ; p.changed.Wait() {
		if err := p.writer.err(); err != nil {
			return written, err
		}
		if p.reader.closed {
			return written, io.ErrClosedPipe
		}
		if n := min(len(b)-written, window-p.unread.Len()); n > 0 {
			p.unread.Write(b[written : written+n])
			written += n
			p.changed.Broadcast()
		}
		if written == len(b) {
			return written, nil
		}
	}
}

func (p *pipe) close(s *side) {
	p.mu.Lock()
	s.closed = true
	p.mu.Unlock()
	p.setDeadline(s, time.Time{})
}

func (p *pipe) setDeadline(s *side, t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.deadline = t
	if wait := time.Until(t); wait > 0 && !s.closed {
		s.alarm = time.AfterFunc(wait, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.changed.Broadcast()
		})
	}
	p.changed.Broadcast()
}
