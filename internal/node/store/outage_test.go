package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestWritesOutlastARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := open(t, Config{URL: server.URL})
	f := follow(t, r, Filter{SessionID: "0"})
	ends := follow(t, r, Filter{Types: []string{typeEnded}})
	var calls []*testCall
	for i := range 30 {
		calls = append(calls, startCall(r, fmt.Sprint(i)))
	}
	f.want(t, "0/1")

	server.Stop()
	calls = append(calls, startCall(r, "began in the outage"))
	for _, c := range calls {
		c.set("step", "1")
		c.say(2)
		c.set("step", "2")
		c.end()
	}
	if r.Ping(t.Context()) == nil {
		t.Fatal("Ping missed the outage")
	}
	eventually(t, "the lag shows", func() bool { return r.Lag() > retryInterval })
	server.Restart()
	flush(t, r)

	equal(t, "lag", r.Lag(), 0)
	equal(t, "bytes queued", r.queue.bytes.Load(), 0)
	equal(t, "journals kept", len(r.queue.all()), 0)
	for _, c := range calls {
		wantWhole(t, r, c)
		equal(t, "userdata", record(t, r, c.id).Userdata, map[string]any{"step": json.Number("2")})
	}
	f.want(t, "0/2", "0/3", "0/4")
	for seen := map[string]bool{}; len(seen) < len(calls); {
		seen[ends.next(t)] = true
	}
	listed, _ := ids(t, r, Query{Status: StatusEnded})
	equal(t, "calls listed", len(listed), len(calls))
}

func TestLostReplyRepeatsNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link, outside := newLink(t, server), server.Client()
	r := open(t, Config{URL: link.url, tuning: unswept})
	c := startCall(r, "a")
	flush(t, r)

	link.set(linkOneWay)
	c.set("tier", `"silver"`)
	c.say(1)
	eventually(t, "Redis has the write", func() bool { return outside.HExists(t.Context(), userdataKey("a"), "tier").Val() })
	check(t, outside.HSet(t.Context(), userdataKey("a"), "tier", "gold").Err())
	eventually(t, "the reply is lost", func() bool { return link.lostReplies.Load() > 0 })
	link.set(linkUp)

	equal(t, "before the retry", c.read(t)["tier"], any("gold"))
	c.end()
	wantWhole(t, r, c)
	equal(t, "after the retry", record(t, r, "a").Userdata["tier"], any("gold"))
}

func TestFlakyLink(t *testing.T) {
	t.Parallel()
	link := newLink(t, redistest.Start(t))
	r := open(t, Config{URL: link.url})
	random := rand.New(rand.NewPCG(1, 2))
	calls := []*testCall{startCall(r, "a"), startCall(r, "b"), startCall(r, "c")}
	for step := range 400 {
		if step%8 == 0 {
			link.set([]linkState{linkUp, linkUp, linkUp, linkOneWay, linkCut}[random.IntN(5)])
		}
		c := calls[random.IntN(len(calls))]
		c.say(1)
		c.set("seq", fmt.Sprint(c.seq))
		time.Sleep(time.Millisecond) // spreads the writes over the faults
	}
	link.set(linkUp)
	flush(t, r)

	shared, _ := replay(t, r, Filter{FromStart: true})
	for _, c := range calls {
		wantWhole(t, r, c)
		equal(t, "last write", c.read(t)["seq"], any(json.Number(fmt.Sprint(c.seq))))
		for seq := 1; seq <= c.seq; seq++ {
			if want := fmt.Sprintf("%s/%d", c.id, seq); !slices.Contains(shared, want) {
				t.Fatalf("%s is not in the shared stream", want)
			}
		}
	}
}

func TestHungRedisHoldsNobody(t *testing.T) {
	t.Parallel()
	link := newLink(t, redistest.Start(t))
	r := open(t, Config{URL: link.url + "?read_timeout=1h"})
	c := startCall(r, "a")
	flush(t, r)
	link.set(linkSilent)
	c.say(1000)

	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := c.Userdata(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("Userdata: %v", err)
	}
	if _, err := r.Call(ctx, "a"); err == nil {
		t.Fatal("Call gave a record that lacks the last writes")
	}
	if err := r.Close(ctx); err == nil {
		t.Fatal("Close did not say that writes were lost")
	}
}

func TestOverflow(t *testing.T) {
	t.Parallel()
	link := newLink(t, redistest.Start(t))
	const bound = 8 << 10
	r := open(t, Config{URL: link.url, tuning: tuning{callQueue: bound, totalQueue: 2 * bound}})
	link.set(linkCut)
	for _, id := range []string{"a", "b"} {
		c := startCall(r, id)
		for i := range 1000 {
			c.say(1)
			c.set("step", fmt.Sprint(i))
			c.SetFields(json.RawMessage(fmt.Sprintf(`{"step":%d}`, i)))
		}
		c.end()
	}
	for i := 0; !r.queue.full(); i++ {
		startCall(r, fmt.Sprint("filler ", i))
	}
	refused := startCall(r, "refused")
	refused.set("name", `"Ada"`)
	if queued := r.queue.bytes.Load(); queued > 3*bound {
		t.Fatalf("%d bytes are queued", queued)
	}
	link.set(linkUp)
	flush(t, r)

	got := record(t, r, "a")
	last := map[string]any{"step": json.Number("999")}
	equal(t, "userdata and fields", []map[string]any{got.Userdata, got.Fields}, []map[string]any{last, last})
	equal(t, "first and last seq", []int{got.Events[0].Seq, got.Events[len(got.Events)-1].Seq}, []int{1, 1002})
	_, err := r.Call(t.Context(), "refused")
	equal(t, "a call past the total", err, ErrNotFound)
	equal(t, "its userdata", refused.read(t), map[string]any{"name": "Ada"})
}

func TestRedisComesBackEmpty(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := open(t, Config{URL: server.URL})
	c := startCall(r, "a", "card")
	c.set("card", `"4111"`)
	flush(t, r)
	check(t, server.Client().FlushAll(t.Context()).Err())

	equal(t, "the call's view", c.read(t), map[string]any{"card": "4111"})
	c.set("name", `"Ada"`)
	eventually(t, "the call is listed again", func() bool {
		listed, _ := ids(t, r, Query{})
		return len(listed) == 1
	})
	flush(t, r)
	equal(t, "userdata", record(t, r, "a").Userdata, map[string]any{"card": "[masked]", "name": "Ada"})
	wantWhole(t, r, c)
}

func TestRedisOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, admin := open(t, Config{URL: server.URL}), server.Client()
	check(t, admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	c := startCall(r, "a")
	c.end()
	eventually(t, "the writes have been refused", func() bool { return r.Lag() > retryInterval })
	check(t, admin.ConfigSet(t.Context(), "maxmemory", "0").Err())
	wantWhole(t, r, c)
}
