package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
)

const dialTimeout = 10 * time.Second

// ParseURL reads a model's address. Its error leaves out the URL, which may
// hold a secret.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" || !slices.Contains([]string{"wss", "ws", "https", "http"}, u.Scheme) {
		return nil, errors.New("the model's URL is not of the form wss://host/path or ws://host/path")
	}
	return u, nil
}

// Refusal is an HTTP answer that is not a WebSocket.
type Refusal struct {
	Host   string
	Status int
	Header http.Header
	Body   []byte // its first kilobyte, which may quote the key
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s refused the connection (HTTP %d %s)", r.Host, r.Status, http.StatusText(r.Status))
}

// Tapper is a client's transport that is shown the messages of its sockets.
type Tapper interface {
	// Tap is told the headers of a new socket. What it returns is called from
	// several goroutines, and must not keep the message.
	Tap(header http.Header) func(fromServer bool, message []byte)
}

// Dial connects, with [http.DefaultClient] if client is nil. The context bounds
// the handshake alone. Its errors name the host and no more of the URL, and a
// server that says no gives a [*Refusal].
func Dial(ctx context.Context, client *http.Client, address *url.URL, header http.Header) (*Socket, error) {
	direct := *cmp.Or(client, http.DefaultClient)
	// A redirect would carry the key to any host.
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, address.String(), &websocket.DialOptions{HTTPClient: &direct, HTTPHeader: header})
	if err == nil {
		socket := newSocket(conn)
		if tapper, ok := direct.Transport.(Tapper); ok {
			socket.tap = tapper.Tap(header)
		}
		return socket, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		refusal := &Refusal{Host: address.Host, Status: response.StatusCode, Header: response.Header}
		if response.Body != nil {
			refusal.Body, _ = io.ReadAll(response.Body) // Dial has put it in memory
		}
		return nil, refusal
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return nil, fmt.Errorf("connect to %s: %w", address.Host, err)
}
