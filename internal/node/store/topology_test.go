//go:build topology

package store

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

// These take seconds to form, so they run only with: go test -tags topology
func init() {
	backends["cluster"] = startCluster
	backends["sentinel"] = func(t *testing.T) string { return watch(t, redistest.Start(t)) }
}

func startCluster(t *testing.T) string {
	var nodes []*redistest.Server
	var clients []*redis.Client
	for i, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
		bus := redistest.FreePort(t)
		node := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		nodes, clients = append(nodes, node), append(clients, node.Client())
		check(t, clients[i].ClusterAddSlotsRange(t.Context(), slots[0], slots[1]).Err())
		host, port, _ := net.SplitHostPort(node.Addr)
		for _, earlier := range clients[:i] {
			check(t, earlier.Do(t.Context(), "CLUSTER", "MEET", host, port, bus).Err())
		}
	}
	for _, client := range clients {
		eventually(t, "the cluster has formed", func() bool {
			return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return "redis+cluster://" + nodes[0].Addr + "?addr=" + nodes[1].Addr
}

// watch starts a Sentinel of master, and returns its URL.
func watch(t *testing.T, master *redistest.Server, masterPassword ...string) string {
	sentinel := redistest.Start(t, "--sentinel")
	client := sentinel.Client()
	host, port, _ := net.SplitHostPort(master.Addr)
	check(t, client.Do(t.Context(), "SENTINEL", "MONITOR", "main", host, port, 1).Err())
	for _, password := range masterPassword {
		check(t, client.Do(t.Context(), "SENTINEL", "SET", "main", "auth-pass", password).Err())
	}
	check(t, client.Do(t.Context(), "SENTINEL", "SET", "main", "down-after-milliseconds", 2000).Err())
	return "redis+sentinel://" + sentinel.Addr + "?master_name=main"
}

func TestSentinelPasswordIsTheMasters(t *testing.T) {
	t.Parallel()
	url := watch(t, redistest.Start(t, "--requirepass", "sesame"), "sesame")
	wantRefusal(t, url, "password")
	wantRefusal(t, url+"x", "master")
	check(t, open(t, Config{URL: strings.Replace(url, "://", "://:sesame@", 1)}).Ping(t.Context()))
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, syncAtOnce...)
	replica := startReplica(t, master).Client()
	r := open(t, Config{URL: watch(t, master)})
	other := peer(t, r)
	ends := follow(t, other, Filter{Types: []string{typeEnded}})
	var calls []*testCall
	for i := range 30 {
		calls = append(calls, startCall(r, fmt.Sprint(i)))
	}
	flush(t, r)
	eventually(t, "the replica has it all", func() bool { return replica.XLen(t.Context(), sharedKey).Val() == 30 })
	eventually(t, "Sentinel knows the replica", func() bool {
		return replica.PubSubNumSub(t.Context(), "__sentinel__:hello").Val()["__sentinel__:hello"] > 0
	})

	master.Stop()
	for _, c := range calls {
		c.say(5)
		c.end()
	}
	flush(t, r)
	for seen := map[string]bool{}; len(seen) < len(calls); {
		seen[ends.next(t)] = true
	}
	for _, c := range calls {
		wantWhole(t, other, c)
	}
}

// A call's keys can be on a shard that fails over alone.
func TestAShardThatGoesBackIsMended(t *testing.T) {
	t.Parallel()
	ctx, r := t.Context(), open(t, Config{URL: startCluster(t)})
	c := startCall(r, "a")
	flush(t, r)
	meta, events := r.client.Dump(ctx, metaKey("a")).Val(), r.client.Dump(ctx, eventsKey("a")).Val()
	c.say(2)
	c.end()
	flush(t, r)
	tx := r.client.TxPipeline()
	tx.RestoreReplace(ctx, metaKey("a"), 0, meta)
	tx.RestoreReplace(ctx, eventsKey("a"), 0, events)
	check(t, exec(ctx, tx))
	wantEverywhere(t, r, c)
}

// Each of 50 lines places one call after another, so that some end in every failover.
func TestThreeSentinelFailoversLoseNoEvent(t *testing.T) {
	t.Parallel()
	ctx, master := t.Context(), redistest.Start(t, syncAtOnce...)
	for range 3 {
		startReplica(t, master)
	}
	url := watch(t, master)
	address, _, _ := strings.Cut(strings.TrimPrefix(url, "redis+sentinel://"), "?")
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: address})
	defer func() { _ = sentinel.Close() }()
	nodes := []*Redis{open(t, Config{URL: url}), open(t, Config{URL: url})}

	var lines sync.WaitGroup
	var stop atomic.Bool
	defer stop.Store(true)
	placed := make([][]*testCall, 50)
	for i := range placed {
		lines.Go(func() {
			for !stop.Load() {
				c := startCall(nodes[i%2], fmt.Sprint(i, "-", len(placed[i])))
				for range 10 + i {
					time.Sleep(100 * time.Millisecond)
					c.say(1)
				}
				c.end()
				placed[i] = append(placed[i], c)
			}
		})
	}
	restored := func() int64 { return nodes[0].Restored() + nodes[1].Restored() }
	for range 3 {
		before := restored()
		eventually(t, "Sentinel starts a failover", func() bool { return sentinel.Failover(ctx, "main").Err() == nil })
		eventually(t, "the nodes have found events to be lost", func() bool { return restored() > before })
		time.Sleep(2 * time.Second)
	}
	stop.Store(true)
	lines.Wait()
	calls, events := slices.Concat(placed...), 0
	wantEverywhere(t, nodes[0], calls...)
	for _, c := range calls {
		events += c.seq
	}
	t.Logf("%d of %d events in %d calls were written again", restored(), events, len(calls))
}
