package scripted

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

// maxMessage leaves room for the largest append that the service takes.
const maxMessage = 24 << 20

// link is a session's socket, with the network's delay on the way out.
type link struct {
	conn    *websocket.Conn
	ctx     context.Context // ends with the session
	end     context.CancelFunc
	latency time.Duration
	out     *agenda
	events  int // sent so far
	closing bool
	dead    atomic.Bool
	closed  atomic.Bool // set once a read has failed
}

func accept(ctx context.Context, w http.ResponseWriter, r *http.Request, latency time.Duration) (*link, error) {
	l := &link{latency: latency}
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OnPingReceived: func(context.Context, []byte) bool { return !l.dead.Load() },
	})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxMessage)
	l.conn = conn
	l.ctx, l.end = context.WithCancel(ctx)
	l.out = newAgenda(l.end)
	return l, nil
}

// read passes on each message, in a buffer that it reuses, until the socket
// closes. Reads and writes have no context, which would cost a timer each:
// closing the socket ends them.
func (l *link) read(take func(kind websocket.MessageType, message []byte)) {
	defer l.closed.Store(true)
	var buffer bytes.Buffer
	for {
		kind, reader, err := l.conn.Reader(context.Background())
		if err != nil {
			return
		}
		buffer.Reset()
		if _, err := buffer.ReadFrom(reader); err != nil {
			return
		}
		if !l.dead.Load() {
			take(kind, buffer.Bytes())
		}
	}
}

func (l *link) write() {
	l.out.run(l.ctx, func(task func()) {
		if !l.dead.Load() {
			task()
		}
	})
}

func (l *link) send(kind string, event object) {
	l.events++
	event["type"], event["event_id"] = kind, fmt.Sprint("event_", l.events)
	l.sendBytes(encode(event))
}

// sendAudio spares the commonest event a JSON encoder's pass over its audio.
func (l *link) sendAudio(responseID, itemID string, index int, sound []byte) {
	l.events++
	message := fmt.Appendf(make([]byte, 0, 256+base64.StdEncoding.EncodedLen(len(sound))),
		`{"type":"response.output_audio.delta","event_id":"event_%d","response_id":"%s","item_id":"%s","output_index":%d,"content_index":0,"delta":"`,
		l.events, responseID, itemID, index)
	l.sendBytes(append(base64.StdEncoding.AppendEncode(message, sound), `"}`...))
}

func (l *link) sendBytes(message []byte) {
	if l.closing {
		return
	}
	l.out.after(l.latency, func() {
		_ = l.conn.Write(context.Background(), websocket.MessageText, message) // the reader sees the failure too
	})
}

// drop cuts the socket, with no goodbye, behind what has been sent.
func (l *link) drop() {
	l.closing = true
	l.out.after(l.latency, l.end)
}

// close says goodbye behind what has been sent.
func (l *link) close(status websocket.StatusCode, reason string) {
	l.closing = true
	l.out.after(l.latency, func() {
		_ = l.conn.Close(status, reason)
		l.end()
	})
}
