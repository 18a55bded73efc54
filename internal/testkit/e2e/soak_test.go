//go:build soak

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/line/media"
	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/internal/sim/tone"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

var (
	soakCalls  = flag.Int("soak.calls", 50, "calls at once")
	soakLength = flag.Duration("soak.length", 10*time.Minute, "of each call")
)

const (
	soakTurn = 4 * time.Second // from one request for a handoff to the next
	soakTeam = `
models: {main: {provider: openai, url: "%s"}}
limits: {max_handoffs: 100000}
agents:
  - {name: A, voice: marin, handoffs: [{name: B, description: b, context: summary, message: One moment}]}
  - {name: B, voice: cedar, handoffs: [{name: C, description: c, context: none, recent_turns: 2}]}
  - {name: C, voice: ash, handoffs: [{name: A, description: a}]}`
)

// handOn hands off at each spoken turn.
func handOn(c scripted.Context) scripted.Reply {
	if last := c.Last(); last.Kind == scripted.User && !last.FromClient && len(c.Tools) > 0 && c.ToolChoice != "none" {
		return scripted.Do(scripted.Call(c.Tools[0].Name, `{"summary":"The caller wants the next agent."}`))
	}
	return scripted.Do(scripted.Say("Here I am.", 600*time.Millisecond))
}

// oneInTen gives a fault to a tenth of the sessions, always the same ones.
func oneInTen(c scripted.Context) scripted.Faults {
	faults := []scripted.Faults{
		{RefuseUpdate: true}, {DropAtItem: 1}, {DropAfter: 700 * time.Millisecond}, {DropAfter: 2500 * time.Millisecond},
		{ConfirmDelay: 1500 * time.Millisecond}, {TranscriptionFails: true}, {TranscriptionDelay: 2 * time.Second},
	}
	if roll := rand.New(rand.NewPCG(uint64(c.Session), 0)).IntN(10 * len(faults)); roll < len(faults) {
		return faults[roll]
	}
	return scripted.Faults{}
}

// level is what the process holds. Callers and model run in it too, so a leak
// of theirs would count against the engine.
type level struct{ goroutines, descriptors, heapKiB int }

func currentLevel(t *testing.T) level {
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return level{runtime.NumGoroutine(), len(open), int(memory.HeapAlloc >> 10)}
}

// settledLevel waits for the spare connections of a burst to be given back.
func settledLevel(t *testing.T, node *server.Server) level {
	for node.Engine().Active() > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	for before := (level{}); ; time.Sleep(5 * time.Second) {
		now := currentLevel(t)
		if now.goroutines == before.goroutines && now.descriptors == before.descriptors {
			return now
		}
		before = now
	}
}

// soakCrowd runs the calls, one in five of them in Opus, and returns their ids.
func soakCrowd(t *testing.T, node *server.Server, length time.Duration, leave func(*caller.Call)) []string {
	ids := make([]string, *soakCalls)
	var calls sync.WaitGroup
	for i := range ids {
		calls.Go(func() {
			time.Sleep(soakTurn * time.Duration(i) / time.Duration(len(ids)))
			config := caller.Config{Server: node.URL(), Codec: media.PCMU}
			if i%5 == 0 {
				config.Codec = media.Opus
			}
			c, err := caller.Dial(t.Context(), config)
			if err != nil {
				t.Error(err)
				return
			}
			defer leave(c)
			ids[i] = c.ID()
			request := tone.Make(c.Format(), tone.FirstFree, 300*time.Millisecond)
			for range length / soakTurn {
				c.Play(request)
				time.Sleep(soakTurn)
			}
		})
	}
	calls.Wait()
	return ids
}

func TestSoak(t *testing.T) {
	model := scripted.New(scripted.Options{Script: handOn, Profile: scripted.Standard, SetupFaults: oneInTen})
	provider := httptest.NewServer(model)
	defer provider.Close()
	defer model.Close()
	team, err := agents.Parse("soak.yaml", fmt.Appendf(nil, soakTeam, strings.Replace(provider.URL, "http", "ws", 1)))
	if err != nil {
		t.Fatal(err)
	}
	redis := redistest.Start(t)
	node, err := server.Start(t.Context(), server.Config{Team: team, Redis: redis.URL, MaxCalls: 2 * *soakCalls})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = node.Shutdown(context.Background()) }()

	// The first crowd fills the caches and pools. Its callers vanish with no goodbye.
	vanished := soakCrowd(t, node, 3*soakTurn, (*caller.Call).Vanish)
	before := settledLevel(t, node)
	soaked := soakCrowd(t, node, *soakLength, (*caller.Call).Close)
	after := settledLevel(t, node)

	count := func(ids []string) map[string]int {
		counts, client := map[string]int{}, redis.Client()
		for _, id := range ids {
			for i, entry := range client.XRange(t.Context(), "callengine:call:{"+id+"}:events", "-", "+").Val() {
				var event call.Event
				var payload struct{ Reason string }
				if json.Unmarshal([]byte(entry.Values["event"].(string)), &event) != nil || json.Unmarshal(event.Payload, &payload) != nil || event.Seq != i+1 {
					t.Fatalf("event %d of %s is %v", i+1, id, entry.Values)
				}
				switch event.Type {
				case "call.ended", "agent.handoff_failed", "model.reconnected":
					counts[event.Type+" "+payload.Reason]++
				case "agent.handoff", "model.error":
					counts[event.Type]++
				}
			}
		}
		return counts
	}
	counts := count(soaked)
	t.Logf("before: %+v\nafter: %+v\nevents: %v", before, after, counts)
	if lost := count(vanished)["call.ended connection_lost"]; lost != *soakCalls {
		t.Errorf("%d of the calls that vanished ended as connection_lost", lost)
	}
	if asked := *soakCalls * int(*soakLength/soakTurn); counts["call.ended caller_hangup"] != *soakCalls || counts["agent.handoff"] < asked*8/10 || counts["model.error"] == 0 {
		t.Errorf("of %d calls that asked for %d handoffs: %v", *soakCalls, asked, counts)
	}
	if after.goroutines > before.goroutines+2 || after.descriptors > before.descriptors+2 || after.heapKiB > before.heapKiB+2048 {
		t.Errorf("the process has grown from %+v to %+v", before, after)
	}
	if violations := model.Violations(); len(violations) > 0 {
		t.Errorf("%d violations of the protocol, such as: %s", len(violations), violations[0])
	}
}
