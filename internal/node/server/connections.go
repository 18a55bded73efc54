package server

import (
	"container/list"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// connectionLimit leaves calls three quarters of the process's descriptors.
func connectionLimit(descriptors int) int { return min(2000, descriptors/4) }

// connections bounds an HTTP server's. To let one more in, it closes the one
// that has waited longest for a whole request, so those that send nothing keep
// nobody out. A Twilio stream is a call, and is not counted once it is upgraded.
type connections struct {
	limit int
	log   zerolog.Logger

	mu      sync.Mutex
	open    map[net.Conn]*list.Element // its place in waiting; nil while it is being answered
	waiting list.List                  // of net.Conn, longest first
}

type connectionKey struct{}

func limitConnections(server *http.Server, limit int, log zerolog.Logger) {
	c := &connections{limit: limit, open: map[net.Conn]*list.Element{}, log: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})}
	server.Handler, server.ConnState = c.watch(server.Handler), c.changed
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, conn)
	}
}

func (c *connections) changed(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if longest := c.admit(conn); longest != nil {
			_ = longest.Close()
			c.log.Warn().Int("max_connections", c.limit).Msg("too many HTTP connections: those idle for longest are being closed")
		}
	case http.StateIdle:
		c.setWaiting(conn, true)
	case http.StateHijacked, http.StateClosed:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.forget(conn)
	case http.StateActive: // its body may never come; see watch
	}
}

// admit returns the connection to close, if any: conn itself when all others are being answered.
func (c *connections) admit(conn net.Conn) (longest net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[conn] = c.waiting.PushBack(conn); len(c.open) > c.limit {
		longest = c.waiting.Front().Value.(net.Conn)
		c.forget(longest)
	}
	return longest
}

// forget needs the lock held.
func (c *connections) forget(conn net.Conn) {
	if place := c.open[conn]; place != nil {
		c.waiting.Remove(place)
	}
	delete(c.open, conn)
}

func (c *connections) setWaiting(conn net.Conn, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.open[conn]; !open {
		return
	}
	c.forget(conn)
	if c.open[conn] = nil; waiting {
		c.open[conn] = c.waiting.PushBack(conn)
	}
}

// watch notes when each request has come whole.
func (c *connections) watch(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connectionKey{}).(net.Conn)
		whole := func() { c.setWaiting(conn, false) }
		if r.Body == http.NoBody {
			whole()
		} else {
			r = r.WithContext(r.Context()) // a copy: the server goes on using its own Body
			r.Body = watchedBody{r.Body, whole}
		}
		handler.ServeHTTP(w, r)
	})
}

type watchedBody struct {
	io.ReadCloser
	atEnd func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.atEnd()
	}
	return n, err
}
