package sip

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/emiago/sipgo/sip"
	"github.com/rs/zerolog"

	"github.com/callengine/callengine/internal/line/carrier"
)

const hidden = "[hidden]"

// secretName is that of a header whose value is hidden.
const secretName = `[\w-]*(?:authorization|authentication-info|password|secret|token|api-?key)[\w-]*`

// secrets match what a trace must not hold. The first group of each is kept, and so is any second.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^(` + secretName + `\s*:\s*).*`),
	regexp.MustCompile(`(?i)([?&]` + secretName + `=)[^&>\s]*`), // the same inside an address, as in Refer-To
	regexp.MustCompile(`(?i)(inline:)[^\s|;]+`),
	regexp.MustCompile(`(?i)^(k=|a=key-mgmt:|a=ice-pwd:).*`),
	regexp.MustCompile(`(?i)(sips?:[^\s:@<>]*:)[^\s@<>]*(@)`),
}

// trace writes an endpoint's messages to a file. A nil trace writes none.
type trace struct {
	file   *os.File
	log    zerolog.Logger
	failed sync.Once
}

func openTrace(config Config) (*trace, error) {
	if config.Trace == "" {
		return nil, nil
	}
	file, err := os.OpenFile(config.Trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("--sip-trace: %w", err)
	}
	return &trace{file: file, log: config.Log}, nil
}

func (t *trace) close() {
	if t != nil {
		_ = t.file.Close() // every write has been checked
	}
}

func (t *trace) received(message sip.Message) {
	t.write("from", message.Source(), message.Transport(), message)
}

func (t *trace) sent(transport string, to net.Addr, data []byte) {
	if message, err := sip.ParseMessage(data); err == nil { // and not a keep-alive
		t.write("to", to.String(), transport, message)
	}
}

func (t *trace) write(direction, peer, transport string, message sip.Message) {
	text := message.String()
	// Other bodies may hold the keys of a card number.
	kind, _ := contentType(message)
	if head, body, _ := strings.Cut(text, "\r\n\r\n"); body != "" && kind != "message/sipfrag" {
		description, _ := sdpOf(message)
		if text = head + "\r\n\r\n" + description; description != body {
			text += hidden
		}
	}
	var entry strings.Builder
	fmt.Fprintf(&entry, "=== %s %s %s over %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), direction, peer, transport)
	for line := range strings.Lines(strings.TrimSpace(text)) {
		line = carrier.OneLine(line)
		for _, secret := range secrets {
			line = secret.ReplaceAllString(line, "${1}"+hidden+"${2}")
		}
		entry.WriteString(line + "\n")
	}
	if _, err := t.file.WriteString(entry.String() + "\n"); err != nil && !errors.Is(err, os.ErrClosed) {
		t.failed.Do(func() { t.log.Error().Err(err).Msg("--sip-trace is missing messages") })
	}
}

// sipgo can trace only for the whole process, so what it sends is caught on the sockets.

func (t *trace) socket(socket net.PacketConn) net.PacketConn {
	if t == nil {
		return socket
	}
	return tracedSocket{socket, t}
}

type tracedSocket struct {
	net.PacketConn
	trace *trace
}

func (s tracedSocket) WriteTo(data []byte, to net.Addr) (int, error) {
	s.trace.sent(overUDP, to, data)
	return s.PacketConn.WriteTo(data, to)
}

func (t *trace) listener(transport string, listener net.Listener) net.Listener {
	if t == nil {
		return listener
	}
	return tracedListener{listener, t, transport}
}

type tracedListener struct {
	net.Listener
	trace     *trace
	transport string
}

func (l tracedListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return tracedConn{connection, l.trace, l.transport}, nil
}

type tracedConn struct {
	net.Conn
	trace     *trace
	transport string
}

func (c tracedConn) Write(data []byte) (int, error) {
	c.trace.sent(c.transport, c.RemoteAddr(), data)
	return c.Conn.Write(data)
}
