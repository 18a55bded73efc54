//go:build topology

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/testkit/calltest"
	"github.com/callengine/callengine/internal/testkit/sessiontest"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

func TestTheEdgeOfACallsLength(t *testing.T) {
	calltest.Run(t, calltest.Config{Team: calltest.Team(t, limitsTeam)}, func(r *calltest.Rig) {
		r.Line.Signal(call.Held)
		<-r.Call.Done()
		r.Expect("call.ended", `{"reason":"max_duration","duration_ms":14400000}`)
	})
}

func TestTheEdgeOfAProvidersMessage(t *testing.T) {
	atAndPast(t, 32<<20, func(t *testing.T, size int) bool {
		const event = `{"type":"rate_limits.updated"}`
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				_ = socket.Write(context.Background(), websocket.MessageText, []byte(event+strings.Repeat(" ", size-len(event))))
				_ = socket.Close(websocket.StatusGoingAway, "that was all")
			}
		}))
		defer provider.Close()
		model := openai.New(openai.Config{URL: "ws://" + provider.Listener.Addr().String(), Model: "m", Warm: -1})
		defer model.Close()
		cause := fmt.Sprint(sessiontest.Await[llm.Lost](sessiontest.Open(t, model)).Err)
		t.Log(cause)
		return !strings.Contains(cause, "more than 32 MiB")
	})
}
