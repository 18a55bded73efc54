package store

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

var syncAtOnce = []string{"--repl-diskless-sync-delay", "0", "--appendonly", "no"}

func startReplica(t *testing.T, master *redistest.Server) *redistest.Server {
	host, port, _ := net.SplitHostPort(master.Addr)
	replica := redistest.Start(t, append([]string{"--replicaof", host, port}, syncAtOnce...)...)
	client := replica.Client()
	eventually(t, "the replica is in step", func() bool {
		return strings.Contains(client.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	return replica
}

// wantEverywhere checks that ended calls are whole in their own streams, the shared one and the index.
func wantEverywhere(t *testing.T, r *Redis, calls ...*testCall) {
	t.Helper()
	eventually(t, "every call is listed as ended", func() bool {
		listed, _ := ids(t, r, Query{Status: StatusEnded, Limit: maxLimit, Traits: Traits{Agent: "Front desk"}})
		return len(listed) == len(calls)
	})
	shared, _ := replay(t, r, Filter{FromStart: true})
	slices.Sort(shared)
	for _, c := range calls {
		wantWhole(t, r, c)
		equal(t, "the end of "+c.id, record(t, r, c.id).Reason, "caller_hangup")
		for seq := 1; seq <= c.seq; seq++ {
			if _, found := slices.BinarySearch(shared, fmt.Sprintf("%s/%d", c.id, seq)); !found {
				t.Fatalf("%s/%d is not in the shared stream", c.id, seq)
			}
		}
	}
}

func TestAFailoverLosesNoEvent(t *testing.T) {
	t.Parallel()
	ctx, master := t.Context(), redistest.Start(t, syncAtOnce...)
	replica, link := startReplica(t, master), newLink(t, master)
	r := open(t, Config{URL: link.url, tuning: tuning{heartbeat: 100 * time.Millisecond}})
	busy, quiet, ended, erased := startCall(r, "busy"), startCall(r, "quiet"), startCall(r, "just ended"), startCall(r, "erased")
	erased.end()
	flush(t, r)
	check(t, peer(t, r).Erase(ctx, "erased"))
	f := follow(t, r, Filter{SessionID: "quiet", FromStart: true})
	promoted := replica.Client()
	check(t, master.Client().Set(ctx, "copied", 1, 0).Err())
	eventually(t, "the replica has it all", func() bool { return promoted.Exists(ctx, "copied").Val() == 1 })

	// As with Sentinel, the old master goes on taking writes after the promotion.
	check(t, promoted.Do(ctx, "REPLICAOF", "NO", "ONE").Err())
	brief := startCall(r, "began and ended")
	for _, c := range []*testCall{busy, quiet, ended, brief} {
		c.say(2)
		c.set("tier", `"gold"`)
	}
	busy.say(1500) // more than one batch
	ended.end()
	brief.end()
	flush(t, r)
	f.want(t, "quiet/1", "quiet/2", "quiet/3")
	link.target.Store(replica)
	master.Stop()

	busy.say(1)
	busy.end()
	eventually(t, "a call that writes nothing is mended", func() bool { return promoted.XLen(ctx, eventsKey("quiet")).Val() == 3 })
	quiet.end()
	f.want(t, "quiet/4")
	wantEverywhere(t, r, busy, quiet, ended, brief)
	for _, c := range []*testCall{busy, quiet, ended, brief} {
		equal(t, "userdata", record(t, r, c.id).Userdata, map[string]any{"tier": "gold"})
	}
	equal(t, "keys of the erased call", promoted.Exists(ctx, metaKey("erased"), eventsKey("erased")).Val(), 0)
	equal(t, "events restored", r.Restored(), 1502+2+3+4)
	flush(t, r)
	equal(t, "bytes queued", r.queue.bytes.Load(), 0)
	wantTrouble(t, r, "rolled_back")
}

// The replica may have been cut off between a call's own stream and the shared one.
func TestEventsThatOnlyTheSharedStreamLostAreSharedAgain(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t)
	r := open(t, Config{URL: server.URL, tuning: tuning{heartbeat: 100 * time.Millisecond}})
	c := startCall(r, "a")
	c.end()
	flush(t, r)
	tx := server.Client().TxPipeline()
	tx.Del(ctx, sharedKey, endedKey)
	tx.Set(ctx, markKey(r.node), 1, 0)
	check(t, exec(ctx, tx))
	wantEverywhere(t, r, c)
}

func TestALiveCallOutlastsTheLossOfAnyOfItsKeys(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, admin := open(t, Config{URL: server.URL}), server.Client()
	for id, lost := range map[string][]string{"a": {metaKey("a")}, "b": {eventsKey("b")}, "c": {metaKey("c"), eventsKey("c")}} {
		c := startCall(r, id)
		c.SetFields(json.RawMessage(`{"policy":"AB1"}`))
		c.say(2)
		flush(t, r)
		check(t, admin.Del(t.Context(), lost...).Err())
		c.end()
		flush(t, r)
		wantWhole(t, r, c)
		equal(t, "fields", record(t, r, id).Fields, map[string]any{"policy": "AB1"})
	}
}

func TestACallKeepsOnlyItsLatestEvents(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := open(t, Config{URL: server.URL, tuning: tuning{history: 4 << 10}})
	c := startCall(r, "a")
	c.say(100)
	flush(t, r)
	check(t, server.Client().Del(t.Context(), eventsKey("a")).Err())
	c.end()
	flush(t, r)
	events := record(t, r, "a").Events
	if first := events[0].Seq; first < 80 || first > 100 || first+len(events)-1 != c.seq {
		t.Errorf("%d events are stored, from the seq %d on", len(events), first)
	}
}
