package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/node/server"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestANodeWhoseRedisIsFullSaysSoAndTakesCalls(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	n := start(t, server.Config{Redis: redis.URL})
	limit := func(bytes, untilReady string) reply {
		if err := redis.Client().ConfigSet(t.Context(), "maxmemory", bytes).Err(); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
			if ready := n.expect(200, "GET /readyz", ""); strings.Contains(ready.body, untilReady) {
				return ready
			} else if time.Now().After(deadline) {
				t.Fatalf("/readyz says %s, want %s", ready.body, untilReady)
			}
		}
	}
	limit("1", `"cause":"full"`).has(t, `"status":"degraded"`, "raise maxmemory")
	n.expect(200, "GET /metrics", "").has(t, `callengine_redis_trouble{cause="full"} 1`, `callengine_redis_trouble{cause="denied"} 0`)
	n.expect(503, "POST /v1/tickets", "{}").has(t, "raise maxmemory")
	line, path := n.place()
	n.expect(202, "POST "+path+"/handoff", `{"name": "Billing"}`)

	limit("0", `{"status":"ok"}`)
	n.await(line, "agent.handoff")
	n.expect(200, "GET /metrics", "").has(t, `callengine_redis_trouble{cause="full"} 0`, `callengine_redis_troubles_total{cause="full"} 1`)
}
