package store

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// unleased leaves the lease to the test: it neither runs out nor is renewed.
var unleased = tuning{heartbeat: time.Hour, lease: 24 * time.Hour}

// expire ends a node's lease, as a pause would.
func expire(t *testing.T, r *Redis) {
	t.Helper()
	awaitLease(t, r)
	check(t, r.client.Del(t.Context(), leaseKey(r.node)).Err())
}

func awaitLease(t *testing.T, r *Redis) {
	t.Helper()
	eventually(t, "the node has its lease", func() bool {
		r.lease.mu.Lock()
		defer r.lease.mu.Unlock()
		return !r.lease.renewed.IsZero()
	})
	flush(t, r)
}

// awaitOrphan spares the test the wait that follows a node's start.
func awaitOrphan(t *testing.T, r *Redis, id string) (o *Orphan) {
	t.Helper()
	eventually(t, "the call can be taken", func() bool {
		r.lease.mu.Lock()
		r.lease.since = time.Time{}
		r.lease.mu.Unlock()
		o, _ = r.Orphan(t.Context(), id)
		return o != nil
	})
	return o
}

func takeOver(t *testing.T, r *Redis, id string) *testCall {
	t.Helper()
	o := awaitOrphan(t, r, id)
	check(t, r.Take(t.Context(), o))
	return &testCall{Journal: r.Open(id, nil), id: id, seq: o.Events[len(o.Events)-1].Seq}
}

func TestTakenCallGoesOnWhereItWas(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		ctx, first := t.Context(), peer(t, r)
		awaitLease(t, first)
		c := startCall(first, "a", "card")
		c.set("card", `"4111"`)
		c.SetState(json.RawMessage(`{"secret":1}`))
		c.say(2)
		c.SetState(json.RawMessage(`{"secret":2}`))
		flush(t, first)
		_, err := r.Orphan(ctx, "a")
		equal(t, "while the lease holds", err, ErrHeld)
		expire(t, first)
		kill(first)
		// As if it had died before it could copy its events.
		check(t, r.client.Del(ctx, sharedKey).Err())
		check(t, r.client.HSet(ctx, metaKey("a"), "shared", 0).Err())

		o := awaitOrphan(t, r, "a")
		equal(t, "state", string(o.State), `{"secret":2}`)
		equal(t, "userdata", o.Userdata, map[string]any{"card": "4111"})
		c = takeOver(t, r, "a")
		c.emit(typeHandoff, `{"to_name":"Billing"}`)
		shown, err := json.Marshal(record(t, r, "a"))
		check(t, err)
		if text := string(shown); strings.Contains(text, "secret") || strings.Contains(text, "4111") {
			t.Errorf("the record shows too much: %s", text)
		}
		c.end()
		flush(t, r)

		wantWhole(t, r, c)
		got := record(t, r, "a")
		equal(t, "summary", []any{got.Channel, got.Agent, got.Reason, got.StartedAt}, []any{"sip", "Billing", "caller_hangup", o.StartedAt})
		shared, _ := replay(t, r, Filter{FromStart: true})
		equal(t, "shared stream", shared, []string{"a/1", "a/2", "a/3", "a/4", "a/5"})
		equal(t, "left in the index", r.client.Exists(ctx, activeKey, holdersKey).Val(), 0)
		equal(t, "the state after the end", r.client.HExists(ctx, metaKey("a"), "state").Val(), false)
		_, err = r.Orphan(ctx, "a")
		equal(t, "after the end", err, call.ErrEnded)
	})
}

func TestOfRacingTakersOneWins(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		startCall(r, "a")
		expire(t, r)
		a, b := peer(t, r), peer(t, r)
		o := awaitOrphan(t, a, "a")
		var takers sync.WaitGroup
		var won atomic.Int32
		for _, taker := range []*Redis{a, a, a, b, b, b} {
			takers.Go(func() {
				if err := taker.Take(t.Context(), o); err == nil {
					won.Add(1)
				} else if !errors.Is(err, ErrHeld) {
					t.Error(err)
				}
			})
		}
		takers.Wait()
		equal(t, "winners", won.Load(), 1)
	})
}

func TestPausedNodeLearnsWhatWasTakenBeforeItGoesOn(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		ctx, paused := t.Context(), peer(t, r)
		var lost []string
		paused.OnLost = func(id string) { lost = append(lost, id) }
		stale := []*testCall{startCall(paused, "taken"), startCall(paused, "erased")}
		kept := startCall(paused, "kept")
		expire(t, paused)
		taken := takeOver(t, r, "taken")
		takeOver(t, r, "erased").end()
		check(t, r.Erase(ctx, "erased"))
		tooLate := awaitOrphan(t, r, "kept")

		paused.lease.pulse.Store(0)
		go paused.lease.takePulse(ctx)
		paused.Awake()
		equal(t, "lost", slices.Sorted(slices.Values(lost)), []string{"erased", "taken"})
		equal(t, "taking a call whose node has returned", r.Take(ctx, tooLate), ErrHeld)

		for _, c := range append(stale, kept) {
			c.set("late", "1")
			c.say(1)
		}
		flush(t, paused)
		wantWhole(t, r, kept)
		wantWhole(t, r, taken)
		equal(t, "userdata", taken.read(t), map[string]any{})
		equal(t, "keys of the erased call", r.client.Exists(ctx, metaKey("erased"), eventsKey("erased"), userdataKey("erased")).Val(), 0)
	})
}

func TestCallCanBeTakenAgainAndGivenUp(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		second, third := peer(t, r), peer(t, r)
		startCall(r, "a")
		expire(t, r)
		stale := takeOver(t, second, "a")
		expire(t, second)
		o := awaitOrphan(t, third, "a")
		check(t, third.Take(t.Context(), o))
		check(t, third.GiveUp(t.Context(), o))

		c := takeOver(t, peer(t, r), "a")
		stale.say(3)
		flush(t, second)
		wantWhole(t, r, c)
	})
}

func TestSweeperSparesACallThatWasTaken(t *testing.T) {
	onEachBackend(t, Config{tuning: unleased}, func(t *testing.T, r *Redis) {
		dead, taker := peer(t, r), peer(t, r)
		startCall(dead, "a")
		expire(t, dead)
		takeOver(t, taker, "a").say(1)
		flush(t, taker)
		l := r.client.HKeys(t.Context(), holdersKey).Val()[0]
		check(t, r.client.HSet(t.Context(), holdersKey, l, dead.node).Err()) // as if the index were behind

		s := sweeperOf(r)
		s.rounds(t, missedBeats+2)
		equal(t, "status", record(t, r, "a").Status, StatusActive)
		s.rounds(t, missedBeats)
		equal(t, "with the taker silent too", record(t, r, "a").Reason, "node_lost")
	})
}

func TestOutageGivesNoCallAway(t *testing.T) {
	t.Parallel()
	r := open(t, Config{URL: redistest.Start(t).URL, tuning: unleased})
	holder := peer(t, r)
	startCall(holder, "a")
	expire(t, holder)
	awaitOrphan(t, r, "a")

	// In an outage every lease runs out, and one node is the first to be back.
	expire(t, r)
	check(t, r.lease.renew(t.Context()))
	_, err := r.Orphan(t.Context(), "a")
	equal(t, "just after the outage", err, ErrHeld)
}
