package sip

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const connectTimeout = 10 * time.Second

// dialer opens connections, and gives them to sipgo as if they had come in. sipgo's
// own cannot go to one address of a name and check the certificate against the name.
type dialer struct {
	tls     *tls.Config
	opened  map[string]chan net.Conn // by transport
	opening singleflight.Group
	alive   context.Context
	close   context.CancelFunc
}

func newDialer(config *tls.Config) *dialer {
	d := &dialer{tls: cmp.Or(config, &tls.Config{}), opened: map[string]chan net.Conn{overTCP: make(chan net.Conn), overTLS: make(chan net.Conn)}}
	d.alive, d.close = context.WithCancel(context.Background())
	return d
}

// connect returns once sipgo has the connection.
func (d *dialer) connect(ctx context.Context, to hop) error {
	select {
	case result := <-d.opening.DoChan(to.transport+to.addr.String(), func() (any, error) { return nil, d.open(to) }):
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *dialer) open(to hop) error {
	ctx, stop := context.WithTimeout(d.alive, connectTimeout)
	defer stop()
	dial := new(net.Dialer).DialContext
	if to.transport == overTLS {
		config := d.tls.Clone()
		config.ServerName = to.name
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	connection, err := dial(ctx, "tcp", to.addr.String())
	if err != nil {
		return err
	}
	read := make(chan struct{})
	select {
	case d.opened[to.transport] <- awaitedConn{connection, sync.OnceFunc(func() { close(read) })}:
		<-read
		return nil
	case <-ctx.Done():
		_ = connection.Close()
		return ctx.Err()
	}
}

type awaitedConn struct {
	net.Conn
	begin func()
}

// SetReadDeadline is the first thing that sipgo does with a connection that it has taken.
func (c awaitedConn) SetReadDeadline(deadline time.Time) error {
	c.begin()
	return c.Conn.SetReadDeadline(deadline)
}

func (d *dialer) listener(transport string) net.Listener { return dialled{d, transport} }

// dialled is a listener that accepts what a dialer has opened.
type dialled struct {
	*dialer
	transport string
}

func (l dialled) Accept() (net.Conn, error) {
	select {
	case connection := <-l.opened[l.transport]:
		return connection, nil
	case <-l.alive.Done():
		return nil, net.ErrClosed
	}
}

func (dialled) Close() error   { return nil }
func (dialled) Addr() net.Addr { return &net.TCPAddr{} }
