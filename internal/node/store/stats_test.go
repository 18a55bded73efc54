package store

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
)

func (c *testCall) handOff(from, to string, position, silence int) {
	c.emit(typeHandoff, fmt.Sprintf(`{"from_agent_name":%q,"to_name":%q,"position":%d,"silence_ms":%d,"summary_fallback":%t}`, from, to, position, silence, silence == 100))
}

func TestStatsCountWhatIsStoredAndNothingElse(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		ctx := t.Context()
		for i, id := range []string{"quick", "slow", "live", "erased", "expired"} {
			c := startCall(r, id)
			c.emit(typeFailed, `{"from_agent_name":"Desk","to_name":"Billing","reason":"timeout"}`)
			c.handOff("Desk", "Billing", 2, 100*(i+1))
			if id != "live" {
				c.handOff("Billing", "Desk", 4+i, 50)
				for position := range 6 { // written late, as a transcription may be
					c.emit(typeMessage, fmt.Sprintf(`{"role":"user","position":%d}`, position+1))
				}
				c.end()
			}
		}
		flush(t, r)
		check(t, r.Erase(ctx, "erased"))
		check(t, r.client.Del(ctx, metaKey("expired"), eventsKey("expired")).Err())

		const want = `[{"team":"default","from":"Desk","to":"Billing","handoffs":3,"failures":{"timeout":3},"blank_summaries":1,` +
			`"silence_median_ms":200,"silence_p95_ms":300,"hangups_within_10s":2,"returns_within_2_turns":1},` +
			`{"team":"default","from":"Billing","to":"Desk","handoffs":2,"failures":{},"blank_summaries":0,` +
			`"silence_median_ms":50,"silence_p95_ms":50,"hangups_within_10s":2,"returns_within_2_turns":0}]`
		for _, how := range []string{"from tallies", "from events, as an earlier release left them"} {
			stats, err := r.Stats(ctx, time.Time{}, false)
			check(t, err)
			edges, _ := json.Marshal(stats.Edges)
			equal(t, how, fmt.Sprint(stats.Calls, string(edges)), fmt.Sprint(3, want))
			for _, id := range []string{"quick", "slow"} {
				equal(t, "tallies of "+id, r.client.HDel(ctx, metaKey(id), kindTally).Val(), 1)
			}
		}
		equal(t, "keys of the expired call", r.client.Exists(ctx, metaKey("expired")).Val(), 0)
		later, err := r.Stats(ctx, time.Now().Add(time.Minute), false)
		check(t, err)
		equal(t, "calls of the future", later.Calls, 0)
	})
}

func TestStatsAddUpEachAgentsCost(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		for id, cost := range map[string]string{"one": `{"Desk":0.1}`, "two": `{"Desk":0.2,"Billing":1.5}`, "unpriced": "null"} {
			startCall(r, id).emit(typeEnded, `{"reason":"api","cost":`+cost+`}`)
		}
		flush(t, r)
		stats, err := r.Stats(t.Context(), time.Time{}, false)
		check(t, err)
		equal(t, "the costs", fmt.Sprint(stats.Agents, *stats.Cost), "[{default  Billing 1 1.5} {default  Desk 2 0.3}] 1.8")
	})
}

func TestOnlyTheCallersPromptHangUpCounts(t *testing.T) {
	for _, c := range []struct {
		reason string
		after  time.Duration
		want   bool
	}{{"caller_hangup", 10 * time.Second, true}, {"caller_hangup", 11 * time.Second, false}, {"agent_hangup", time.Second, false}} {
		var counted tally
		now := time.Now()
		counted.apply(call.Event{Type: typeHandoff, Time: now, Payload: []byte(`{}`)})
		counted.apply(call.Event{Type: typeEnded, Time: now.Add(c.after), Payload: fmt.Appendf(nil, `{"reason":%q}`, c.reason)})
		equal(t, fmt.Sprint(c), counted.Attempts[0].HungUp, c.want)
	}
}
