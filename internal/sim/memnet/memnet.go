// Package memnet is a network inside the process, for HTTP and WebSockets.
// Everything in it blocks in ways that testing/synctest can see through, so
// whole calls can run over it in virtual time.
package memnet

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"
)

// Network joins clients to servers by host name. Ports are ignored, and
// https and wss addresses are served without TLS.
type Network struct {
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	client  *http.Client
	serving sync.WaitGroup

	mu    sync.Mutex
	hosts map[string]*listener
}

// New returns a network with no hosts. Under synctest, call it in the bubble.
func New() *Network {
	n := &Network{hosts: map[string]*listener{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.client = &http.Client{Transport: &http.Transport{DialContext: n.Dial, DialTLSContext: n.Dial}}
	return n
}

// Client reaches this network's hosts and nothing else.
func (n *Network) Client() *http.Client { return n.client }

// Listen takes the connections made to host, in place of any earlier listener.
func (n *Network) Listen(host string) net.Listener {
	l := &listener{host: address(host), conns: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[host] = l
	return l
}

// Serve answers the requests made to host until the network closes.
func (n *Network) Serve(host string, handler http.Handler) {
	l := n.Listen(host)
	server := &http.Server{Handler: handler, BaseContext: func(net.Listener) context.Context { return n.ctx }}
	n.serving.Go(func() { _ = server.Serve(l) }) // its only error is the listener's closing
}

// Dial connects to "host:port". A host that nobody listens on refuses.
func (n *Network) Dial(ctx context.Context, _, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	refused := &net.OpError{Op: "dial", Net: "memnet", Addr: address(host), Err: syscall.ECONNREFUSED}
	n.mu.Lock()
	l := n.hosts[host]
	n.mu.Unlock()
	if l == nil || l.ctx.Err() != nil {
		return nil, refused
	}
	client, server := connect(n.ctx, l.host)
	select {
	case l.conns <- server:
		return client, nil
	case <-l.ctx.Done():
		err = refused
	case <-ctx.Done():
		err = ctx.Err()
	}
	_, _ = client.Close(), server.Close()
	return nil, err
}

// Close ends every listener, connection and request context.
func (n *Network) Close() {
	n.cancel()
	n.client.CloseIdleConnections()
	n.serving.Wait()
}

type listener struct {
	host   address
	conns  chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { l.cancel(); return nil }
func (l *listener) Addr() net.Addr { return l.host }

type address string

func (a address) Network() string { return "memnet" }
func (a address) String() string  { return net.JoinHostPort(string(a), "0") }
