package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/testkit/calltest"
)

const limitsTeam = `
models: {main: {provider: scripted}}
agents:
  - name: A
    voice: marin
    tools: [{name: fetch, operations: [{http: {url: "http://hooks/fetch"}}]}]
  - name: B
    voice: cedar
`

// atAndPast tries a size that must be taken, and one byte more, which must not.
func atAndPast(t *testing.T, limit int, taken func(t *testing.T, size int) bool) {
	t.Parallel()
	if !taken(t, limit) {
		t.Errorf("%d bytes were refused", limit)
	}
	if taken(t, limit+1) {
		t.Errorf("%d bytes were taken", limit+1)
	}
}

func TestTheEdgeOfTheTeamFile(t *testing.T) {
	atAndPast(t, 2<<20, func(_ *testing.T, size int) bool {
		text := limitsTeam + strings.Repeat("#", size-len(limitsTeam))
		_, err := agents.LoadFS(fstest.MapFS{"team.yaml": {Data: []byte(text)}}, "team.yaml")
		return err == nil
	})
}

func TestTheEdgeOfUserdata(t *testing.T) {
	atAndPast(t, 128<<10, func(t *testing.T, size int) (taken bool) {
		calltest.Run(t, calltest.Config{Team: calltest.Team(t, limitsTeam)}, func(r *calltest.Rig) {
			userdata := map[string]any{"a": strings.Repeat("x", size-len(`{"a":""}`))}
			atStart, later := r.Engine.Admit(call.Request{Userdata: userdata}), r.Call.PatchUserdata(r.T.Context(), userdata)
			if taken = atStart == nil; errors.Is(later, call.ErrTooLarge) == taken {
				r.T.Errorf("at the start it gave %v, and later %v", atStart, later)
			}
		})
		return taken
	})
}

func TestTheEdgeOfAToolsResponse(t *testing.T) {
	atAndPast(t, 256<<10, func(t *testing.T, size int) (taken bool) {
		service := func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "%-*s", size, `{"ok":true}`)
		}
		calltest.Run(t, calltest.Config{Team: calltest.Team(t, limitsTeam), Webhook: service}, func(r *calltest.Rig) {
			r.Reply("A", scripted.Do(scripted.Call("fetch", "{}")))
			r.Ask("fetch it")
			taken = r.Await("tool.called").Text("status") == "ok"
		})
		return taken
	})
}

func TestTheEdgeOfASummary(t *testing.T) {
	atAndPast(t, 16<<10, func(t *testing.T, size int) (whole bool) {
		calltest.Run(t, calltest.Config{Team: calltest.Team(t, limitsTeam)}, func(r *calltest.Rig) {
			time.Sleep(time.Second)
			summary := strings.Repeat("x", size)
			if err := r.Call.Handoff(call.HandoffRequest{Name: "B", Context: "summary", Summary: summary}); err != nil {
				r.T.Fatal(err)
			}
			crossed := r.Await("agent.handoff").Text("summary")
			if whole = crossed == summary; !whole && !strings.HasSuffix(crossed, "[cut: too long]") {
				r.T.Error("the summary was cut without a mark")
			}
		})
		return whole
	})
}
