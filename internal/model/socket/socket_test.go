package socket

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/internal/sim/memnet"
)

// dialed connects to a server that runs serve, and then only stays open.
func dialed(t *testing.T, serve func(*websocket.Conn)) *Socket {
	network := memnet.New()
	t.Cleanup(network.Close)
	network.Serve("model", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			serve(conn)
			<-t.Context().Done()
			_ = conn.CloseNow()
		}
	}))
	address, _ := ParseURL("ws://model")
	s, err := Dial(t.Context(), network.Client(), address, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close(context.Canceled) })
	return s
}

func TestLinesGoInOrderAndTheServersReasonComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := dialed(t, func(conn *websocket.Conn) {
			for range 3 {
				_, message, _ := conn.Read(context.Background())
				_ = conn.Write(context.Background(), websocket.MessageBinary, message)
			}
			_ = conn.Close(1007, "enough")
		})
		var echoed []string
		s.Read(LivePing, func(message []byte) { echoed = append(echoed, string(message)) })
		s.Send([]byte("a"))
		s.Send([]byte("b\nc\n"))
		<-s.Done()
		if closed, _ := errors.AsType[*Closed](s.Err()); strings.Join(echoed, " ") != "a b c" || closed == nil || *closed != (Closed{1007, "enough"}) {
			t.Errorf("echoed %q, and ended with %v", echoed, s.Err())
		}
	})
}

func TestAServerThatDoesNotReadEndsTheSocket(t *testing.T) {
	for want, backlog := range map[error]int{ErrSilent: 1, ErrBacklog: MaxBacklog + 1} {
		synctest.Test(t, func(t *testing.T) {
			s, start := dialed(t, func(*websocket.Conn) {}), time.Now()
			s.Read(LivePing, func([]byte) {})
			s.Send(make([]byte, backlog))
			<-s.Done()
			if took := time.Since(start); !errors.Is(s.Err(), want) || took > LivePing+PongTimeout {
				t.Errorf("ended after %v with %v, want %v", took, s.Err(), want)
			}
		})
	}
}
