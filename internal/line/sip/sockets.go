package sip

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/emiago/sipgo/sip"
)

const (
	// maxStrangers bounds the open connections from outside the allow list.
	maxStrangers = 1024
	// idleConnection closes connections that say nothing. Calls keep theirs busy.
	idleConnection = 10 * time.Minute
	writeTimeout   = 5 * time.Second
	receiveBuffer  = 1 << 20 // bytes, for a burst of calls
	shiftLength    = 10_000  // datagrams
	// stragglers is how long sipgo's goroutines get to take in what has been read.
	stragglers = time.Second
)

func init() {
	// sipgo logs whole messages, which hold SRTP keys and keyed card numbers.
	sip.SetDefaultLogger(slog.New(slog.DiscardHandler))
	// It would also refuse to answer a request that has been through many proxies.
	sip.UDPMTUSize = 1 << 16
}

// sockets are an endpoint's listeners, under sipgo's layers.
type sockets struct {
	udp          *net.UDPConn
	tcp, tls     net.Listener // tls may be nil
	public       netip.Addr   // may be zero
	transports   *sip.TransportLayer
	transactions *sip.TransactionLayer
	dialer       *dialer
	trace        *trace // may be nil
	serving      sync.WaitGroup
}

func listen(address string, config Config) (s *sockets, err error) {
	s = &sockets{}
	if config.PublicIP != "" {
		if s.public, err = netip.ParseAddr(config.PublicIP); err != nil {
			return nil, fmt.Errorf("--public-ip %q is not an IP address", config.PublicIP)
		}
	}
	// A port that was free for TCP may be taken for UDP.
	for try := 0; try == 0 || try < 10 && errors.Is(err, syscall.EADDRINUSE); try++ {
		err = s.bind(address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for SIP on %s: %w", address, err)
	}
	if config.TLSListen != "" {
		var certificate tls.Certificate
		if certificate, err = tls.LoadX509KeyPair(config.TLSCert, config.TLSKey); err == nil {
			s.tls, err = tls.Listen("tcp", config.TLSListen, &tls.Config{Certificates: []tls.Certificate{certificate}})
		}
		if err != nil {
			s.closeListeners()
			return nil, fmt.Errorf("cannot listen for SIP over TLS on %s: %w", config.TLSListen, err)
		}
	}
	if s.trace, err = openTrace(config); err != nil {
		s.closeListeners()
		return nil, err
	}
	stream := func() *sip.TransportTCP {
		return &sip.TransportTCP{ReadTimeout: idleConnection, WriteTimeout: writeTimeout}
	}
	s.transports = sip.NewTransportLayer(net.DefaultResolver, sip.NewParser(), config.dialTLS,
		sip.WithTransportLayerTransports(sip.TransportsConfig{TCP: stream(), TLS: &sip.TransportTLS{TransportTCP: stream()}}))
	if s.trace != nil {
		s.transports.OnMessage(s.trace.received) // before any other goroutine has the message
	}
	s.transactions, s.dialer = sip.NewTransactionLayer(s.transports), newDialer(config.dialTLS)
	return s, nil
}

func (s *sockets) bind(address string) (err error) {
	if s.tcp, err = net.Listen("tcp", address); err != nil {
		return err
	}
	if s.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(s.bound(overTCP))); err != nil {
		_ = s.tcp.Close()
		return err
	}
	_ = s.udp.SetReadBuffer(receiveBuffer) // the system's own size works too
	return nil
}

// serve returns once requests can be sent.
func (s *sockets) serve(handle func(*sip.Request, *sip.ServerTx), known func(netip.Addr) bool) {
	s.transactions.OnRequest(handle)
	strangers := make(chan struct{}, maxStrangers)
	// Each of these ends when its socket is closed.
	serve := func(by func(net.Listener) error, transport string, listener net.Listener) {
		s.serving.Go(func() { _ = by(s.trace.listener(transport, listener)) })
	}
	serve(s.transports.ServeTCP, overTCP, doorway{s.tcp, known, strangers})
	if s.tls != nil {
		serve(s.transports.ServeTLS, overTLS, doorway{s.tls, known, strangers})
	}
	serve(s.transports.ServeTCP, overTCP, s.dialer.listener(overTCP))
	serve(s.transports.ServeTLS, overTLS, s.dialer.listener(overTLS))
	s.startShift()
}

// startShift returns once sipgo is reading the UDP socket anew.
func (s *sockets) startShift() {
	reading := make(chan struct{})
	next := &shift{PacketConn: s.trace.socket(s.udp), left: shiftLength, begin: sync.OnceFunc(func() { close(reading) }), relieve: s.startShift}
	s.serving.Go(func() { _ = s.transports.ServeUDP(next) })
	<-reading
}

// bound is the address of the listener for a transport.
func (s *sockets) bound(transport string) netip.AddrPort {
	listener := s.tcp // UDP has the same address
	if transport == overTLS && s.tls != nil {
		listener = s.tls
	}
	return unmap(listener.Addr().(*net.TCPAddr).AddrPort())
}

// aim sends a request to a neighbour by the socket that it knows us from, or by a
// new connection if that has gone.
func (s *sockets) aim(ctx context.Context, request *sip.Request, to hop) error {
	request.SetTransport(to.transport)
	request.SetDestination(to.addr.String())
	if to.transport == overUDP {
		local := s.udp.LocalAddr().(*net.UDPAddr)
		request.Laddr = sip.Addr{IP: local.IP, Port: local.Port}
		return nil
	}
	for _, to.addr = range []netip.AddrPort{to.addr, cmp.Or(to.redial, to.addr)} {
		request.SetDestination(to.addr.String())
		if connection, err := s.transports.GetConnection(to.transport, to.addr.String()); err == nil {
			_, _ = connection.TryClose() // only gives back the reference
			return nil
		}
	}
	return s.dialer.connect(ctx, to)
}

func (s *sockets) closeListeners() {
	_, _ = s.udp.Close(), s.tcp.Close()
	if s.tls != nil {
		_ = s.tls.Close()
	}
}

func (s *sockets) close() {
	s.closeListeners()
	s.dialer.close()
	s.serving.Wait()
	s.transactions.Close()
	_ = s.transports.Close()
	s.trace.close()
	// For a request that it was still taking in, sipgo opens a socket of its own.
	time.AfterFunc(stragglers, func() { _ = s.transports.Close() })
}

// shift is the UDP socket for a number of datagrams. sipgo remembers every address
// that it hears from until it stops reading, so it is made to stop now and then.
type shift struct {
	net.PacketConn
	left           int
	begin, relieve func()
}

func (s *shift) ReadFrom(buffer []byte) (int, net.Addr, error) {
	s.begin()
	if s.left--; s.left < 0 {
		s.relieve()
		time.Sleep(stragglers)
		return 0, nil, net.ErrClosed
	}
	return s.PacketConn.ReadFrom(buffer)
}

// doorway keeps strangers from using up connections, and outlasts the errors of
// Accept at which sipgo would stop for good.
type doorway struct {
	net.Listener
	known     func(netip.Addr) bool
	strangers chan struct{}
}

func (d doorway) Accept() (net.Conn, error) {
	for {
		connection, err := d.Listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, err
		case err != nil:
			time.Sleep(100 * time.Millisecond) // out of file descriptors, most likely
			continue
		case d.known(connection.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()):
			return connection, nil
		}
		select {
		case d.strangers <- struct{}{}:
			return countedConn{connection, sync.OnceFunc(func() { <-d.strangers })}, nil
		default:
			_ = connection.Close()
		}
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
