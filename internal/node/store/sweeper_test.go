package store

import (
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

// unswept leaves sweeping to the test, whose rounds then stand for time.
var unswept = tuning{heartbeat: time.Hour}

func sweeperOf(r *Redis) *sweeper { return &sweeper{backend: r.backend, holds: r.queue.holds, beat: 1} }

func (s *sweeper) rounds(t *testing.T, n int) {
	for range n {
		s.round(t.Context())
	}
}

func TestDeadNodesCallEndsAsLost(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		doomed := peer(t, r)
		awaitLease(t, doomed) // getting it writes to each call, which would undo what is set below
		c := startCall(doomed, "a")
		c.say(1)
		flush(t, doomed)
		// As if it had died before it could copy its events.
		check(t, r.client.Del(t.Context(), sharedKey).Err())
		check(t, r.client.HSet(t.Context(), metaKey("a"), "shared", 0).Err())
		f := follow(t, r, Filter{})
		kill(doomed)
		open(t, Config{URL: urlOf(r), tuning: tuning{heartbeat: 10 * time.Millisecond}})

		f.want(t, "a/1", "a/2", "a/3")
		c.seq++
		wantWhole(t, r, c)
		got := record(t, r, "a")
		equal(t, "end", []string{got.Status, got.Reason, got.Events[2].Type}, []string{StatusEnded, "node_lost", typeEnded})
		eventually(t, "it is listed as ended", func() bool {
			listed, _ := ids(t, r, Query{Status: StatusEnded})
			return len(listed) == 1 && r.client.Exists(t.Context(), activeKey, holdersKey).Val() == 0
		})
		if ttl := r.client.PTTL(t.Context(), eventsKey("a")).Val(); ttl <= 0 || ttl > r.Retention {
			t.Fatalf("its keys expire in %s", ttl)
		}
	})
}

func TestNodeThatWakesWritesNothing(t *testing.T) {
	onEachBackend(t, Config{tuning: unswept}, func(t *testing.T, r *Redis) {
		lost := make(chan string, 2)
		paused := peer(t, r)
		paused.OnLost = func(id string) { lost <- id }
		kept, erased := startCall(paused, "kept"), startCall(paused, "erased")
		flush(t, paused)
		first, second := sweeperOf(r), sweeperOf(peer(t, r))
		for range missedBeats + 3 {
			first.rounds(t, 1)
			second.rounds(t, 1)
		}
		check(t, r.Erase(t.Context(), "erased"))
		before, _ := replay(t, r, Filter{FromStart: true})

		for _, c := range []*testCall{kept, erased} {
			c.set("late", "1")
			c.say(1)
			c.end()
			equal(t, "the node is told", <-lost, c.id)
		}
		flush(t, paused)
		got := record(t, r, "kept")
		equal(t, "reason", got.Reason, "node_lost")
		equal(t, "events and userdata", []int{len(got.Events), len(got.Userdata)}, []int{2, 0})
		equal(t, "keys of the erased call", r.client.Exists(t.Context(), metaKey("erased"), eventsKey("erased"), userdataKey("erased")).Val(), 0)
		after, _ := replay(t, r, Filter{FromStart: true})
		equal(t, "shared stream", after, before)

		wantWhole(t, paused, startCall(paused, "new"))
	})
}

func TestBeatingNodeKeepsItsCalls(t *testing.T) {
	onEachBackend(t, Config{tuning: unswept}, func(t *testing.T, r *Redis) {
		startCall(r, "a")
		flush(t, r)
		holder, other := sweeperOf(r), sweeperOf(peer(t, r))
		for range 3 {
			holder.rounds(t, 1)
			other.rounds(t, missedBeats-1)
		}
		holder.rounds(t, 2*missedBeats)
		equal(t, "status", record(t, r, "a").Status, StatusActive)
	})
}

func TestOutageCountsAgainstNobody(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := newLink(t, server)
	holder := open(t, Config{URL: server.URL, tuning: unswept})
	watcher := open(t, Config{URL: link.url + "?max_retries=-1", tuning: unswept})
	startCall(holder, "a")
	flush(t, holder)
	eventually(t, "the holder has sent its one beat", func() bool {
		return holder.client.Get(t.Context(), heartbeatKey(holder.node)).Val() == "1"
	})

	s := sweeperOf(watcher)
	s.rounds(t, missedBeats)
	link.set(linkCut)
	s.rounds(t, 2*missedBeats)
	link.set(linkUp)
	s.rounds(t, missedBeats)
	equal(t, "just after the outage", record(t, holder, "a").Status, StatusActive)
	s.rounds(t, missedBeats)
	equal(t, "with the holder silent since", record(t, holder, "a").Reason, "node_lost")
}
