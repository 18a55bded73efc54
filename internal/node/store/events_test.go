package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

func TestStoredEvents(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		a := startCall(r, "a")
		a.say(1)
		flush(t, r)
		check(t, r.client.XAdd(t.Context(), &redis.XAddArgs{Stream: sharedKey, Values: []string{"not", "an event"}}).Err())
		startCall(r, "b").end()

		_, all := replay(t, r, Filter{FromStart: true})
		_, own := replay(t, r, Filter{FromStart: true, SessionID: "a"})
		for _, test := range []struct {
			filter Filter
			want   []string
		}{
			{Filter{}, nil},
			{Filter{FromStart: true}, []string{"a/1", "a/2", "b/1", "b/2"}},
			{Filter{FromStart: true, Types: []string{typeMessage, typeEnded}}, []string{"a/2", "b/2"}},
			{Filter{FromStart: true, SessionID: "b"}, []string{"b/1", "b/2"}},
			{Filter{FromStart: true, SessionID: "unknown"}, nil},
			{Filter{After: all[1].ID}, []string{"b/1", "b/2"}},
			{Filter{After: all[3].ID}, nil},
			{Filter{After: own[0].ID, SessionID: "a"}, []string{"a/2"}},
			{Filter{After: "0"}, []string{"a/1", "a/2", "b/1", "b/2"}},
			{Filter{After: "1-1", Types: []string{typeEnded}}, []string{"gap", "b/2"}},
			{Filter{After: own[0].ID, SessionID: "expired"}, []string{"gap"}},
		} {
			got, _ := replay(t, r, test.filter)
			equal(t, fmt.Sprintf("%+v", test.filter), got, test.want)
		}
		for _, after := range []string{"x", "1-", "-1", "1-2-3", "$", "99999999999999-0"} {
			equal(t, after, r.Events(t.Context(), Filter{After: after}, nil), ErrBadCursor)
		}
		enough := errors.New("enough")
		equal(t, "yield's error", r.Events(t.Context(), Filter{FromStart: true, Follow: true}, func(Entry) error { return enough }), enough)
	})
}

func TestFollowersOnAnotherNode(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		a := startCall(r, "a")
		flush(t, r)
		other := peer(t, r)
		onlyNew, fromStart := follow(t, other, Filter{}), follow(t, other, Filter{FromStart: true})
		oneCall := follow(t, other, Filter{SessionID: "b"})
		a.say(1)
		flush(t, r)
		b := startCall(r, "b")

		onlyNew.want(t, "a/2", "b/1")
		fromStart.want(t, "a/1", "a/2", "b/1")
		oneCall.want(t, "b/1")
		b.end()
		for _, f := range []follower{onlyNew, fromStart, oneCall} {
			f.want(t, "b/2")
		}
	})
}

func TestSlowFollowerMissesNothing(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		slow := follow(t, r, Filter{})
		c := startCall(r, "a")
		slow.want(t, "a/1")
		c.say(recentEntries + pageSize)
		flush(t, r) // with the follower stuck in its yield
		for seq := 2; seq <= c.seq; seq++ {
			slow.want(t, fmt.Sprint("a/", seq))
		}
		c.end()
		slow.want(t, fmt.Sprint("a/", c.seq))
	})
}

func TestCappedStreamReportsGap(t *testing.T) {
	onEachBackend(t, Config{tuning: tuning{sharedCap: 10}}, func(t *testing.T, r *Redis) {
		c := startCall(r, "a")
		_, first := replay(t, r, Filter{FromStart: true})
		c.say(300)

		got, _ := replay(t, r, Filter{After: first[0].ID})
		equal(t, "first and last", []string{got[0], got[len(got)-1]}, []string{"gap", "a/301"})
		follow(t, r, Filter{After: first[0].ID}).want(t, got...)
		own, _ := replay(t, r, Filter{SessionID: "a", FromStart: true})
		equal(t, "events in the call's own stream", len(own), 301)
	})
}

func TestFollowersShareConnections(t *testing.T) {
	t.Parallel()
	link := newLink(t, redistest.Start(t))
	r := open(t, Config{URL: link.url})
	var followers []follower
	for i := range 300 {
		followers = append(followers, follow(t, r, Filter{SessionID: []string{"", "a"}[i%2]}))
	}
	c := startCall(r, "a")
	c.end()
	wantWhole(t, r, c)
	for _, f := range followers {
		f.want(t, "a/1", "a/2")
	}
	if n := link.connections.Load(); n > 20 {
		t.Fatalf("%d connections to Redis", n)
	}
}

func TestFollowerCutOffIsToldOfGap(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	link := newLink(t, server)
	r, watcher := open(t, Config{URL: server.URL}), open(t, Config{URL: link.url + "?max_retries=-1", tuning: unswept})
	f := follow(t, watcher, Filter{})
	c := startCall(r, "a")
	f.want(t, "a/1")
	eventually(t, "the tail has read it", func() bool { return watcher.tail.end() != streamID{} })

	link.set(linkCut)
	c.say(3)
	flush(t, r)
	check(t, r.client.XTrimMaxLen(t.Context(), sharedKey, 1).Err())
	before := link.connections.Load()
	eventually(t, "the tail is trying to reconnect", func() bool { return link.connections.Load() > before+2 })
	link.set(linkUp)
	f.want(t, "gap", "a/4")
}

func TestCloseFlushesAndEndsFollowers(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := open(t, Config{URL: server.URL})
	ready, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- r.Events(t.Context(), Filter{Follow: true, Ready: func() { close(ready) }}, func(Entry) error { return nil })
	}()
	<-ready
	c := startCall(r, "a")
	c.end()
	check(t, r.Close(t.Context()))
	equal(t, "the follower's end", <-ended, errClosed)
	wantWhole(t, open(t, Config{URL: server.URL}), c)
}
