package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/testkit/redistest"
)

// patience bounds a wait for something that must happen.
const patience = 30 * time.Second

// backends gives the URL of a fresh Redis of each kind. The topology build tag adds more.
var backends = map[string]func(*testing.T) string{
	"embedded": func(*testing.T) string { return "" },
	"real":     func(t *testing.T) string { return redistest.Start(t).URL },
}

func onEachBackend(t *testing.T, cfg Config, test func(t *testing.T, r *Redis)) {
	t.Parallel()
	for name, start := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := cfg
			cfg.URL = start(t)
			test(t, open(t, cfg))
		})
	}
}

func open(t testing.TB, cfg Config) *Redis {
	t.Helper()
	r, err := Open(t.Context(), cfg)
	check(t, err)
	t.Cleanup(func() { kill(r) })
	return r
}

// peer opens another node on r's Redis.
func peer(t *testing.T, r *Redis) *Redis {
	t.Helper()
	cfg := r.Config
	cfg.URL = urlOf(r)
	return open(t, cfg)
}

func urlOf(r *Redis) string {
	if r.embedded != nil {
		return r.embedded.url
	}
	return r.URL
}

// kill stops a node as a crash would, with nothing flushed.
func kill(r *Redis) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.Close(ctx)
}

func flush(t testing.TB, r *Redis) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, r.queue.awaitAll(ctx))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// testCall writes to a journal as a call does.
type testCall struct {
	call.Journal
	id  string
	seq int
}

var eventCount atomic.Int64

func startCall(r *Redis, id string, sensitive ...string) *testCall {
	c := &testCall{Journal: r.Open(id, sensitive), id: id}
	c.emit(typeStarted, `{"channel":"sip","agent":"Front desk","from":"+15550100","to":"+15550199"}`)
	return c
}

func (c *testCall) emit(eventType, payload string) {
	c.seq++
	// Each event is a millisecond after the last, so that calls have one order.
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(eventCount.Add(1)) * time.Millisecond)
	c.Append(call.Event{Seq: c.seq, Time: at, SessionID: c.id, Type: eventType, Payload: json.RawMessage(payload)})
}

func (c *testCall) say(times int) {
	for range times {
		c.emit(typeMessage, fmt.Sprintf(`{"role":"user","text":"hello","position":%d}`, c.seq))
	}
}

func (c *testCall) set(key, value string) { c.SetUserdata(key, json.RawMessage(value)) }

func (c *testCall) end() { c.emit(typeEnded, `{"reason":"caller_hangup","duration_ms":1500}`) }

func (c *testCall) read(t *testing.T) map[string]any {
	t.Helper()
	values, err := c.Userdata(t.Context())
	check(t, err)
	return values
}

func record(t *testing.T, r *Redis, id string) Record {
	t.Helper()
	rec, err := r.Call(t.Context(), id)
	check(t, err)
	return rec
}

// wantWhole checks that the call's own stream has each of its events once, in order.
func wantWhole(t *testing.T, r *Redis, c *testCall) {
	t.Helper()
	events := record(t, r, c.id).Events
	equal(t, "events of "+c.id, len(events), c.seq)
	for i, event := range events {
		equal(t, "seq", event.Seq, i+1)
	}
}

func label(e Entry) string {
	if e.Gap {
		return "gap"
	}
	return fmt.Sprintf("%s/%d", e.Event.SessionID, e.Event.Seq)
}

func replay(t *testing.T, r *Redis, filter Filter) (labels []string, entries []Entry) {
	t.Helper()
	check(t, r.Events(t.Context(), filter, func(e Entry) error {
		labels, entries = append(labels, label(e)), append(entries, e)
		return nil
	}))
	return labels, entries
}

// follower reads nothing until its test asks.
type follower chan Entry

func follow(t *testing.T, r *Redis, filter Filter) follower {
	t.Helper()
	entries, ready, done := make(follower), make(chan struct{}), make(chan error, 1)
	filter.Follow, filter.Ready = true, func() { close(ready) }
	go func() {
		done <- r.Events(t.Context(), filter, func(e Entry) error {
			select {
			case entries <- e:
				return nil
			case <-t.Context().Done():
				return t.Context().Err()
			}
		})
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	return entries
}

func (f follower) next(t *testing.T) string {
	t.Helper()
	select {
	case e := <-f:
		return label(e)
	case <-time.After(patience):
		t.Fatal("the follower was given nothing")
		return ""
	}
}

func (f follower) want(t *testing.T, labels ...string) {
	t.Helper()
	for _, want := range labels {
		equal(t, "next entry", f.next(t), want)
	}
}

type linkState int32

const (
	linkUp     linkState = iota
	linkCut              // connections close
	linkSilent           // requests vanish, as with a Redis that hangs
	linkOneWay           // Redis acts, and the connection closes in place of the reply
)

// link is a network between one node and Redis that a test can break.
type link struct {
	url         string
	target      atomic.Pointer[redistest.Server]
	state       atomic.Int32
	connections atomic.Int32 // ever accepted
	lostReplies atomic.Int32
}

func (l *link) set(state linkState)     { l.state.Store(int32(state)) }
func (l *link) is(state linkState) bool { return l.state.Load() == int32(state) }

func newLink(t *testing.T, server *redistest.Server) *link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	l := &link{url: "redis://" + listener.Addr().String()}
	l.target.Store(server)
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			node, err := listener.Accept()
			if err != nil {
				return
			}
			l.connections.Add(1)
			redis, err := net.Dial("tcp", l.target.Load().Addr)
			if err != nil {
				_ = node.Close()
				continue
			}
			greeted := new(atomic.Bool)
			running.Go(func() { l.carry(redis, node, false, greeted) })
			running.Go(func() { l.carry(node, redis, true, greeted) })
		}
	})
	return l
}

// carry copies one direction. greeted is set once the client is past its handshake.
func (l *link) carry(to, from io.ReadWriteCloser, replies bool, greeted *atomic.Bool) {
	defer func() { _, _ = to.Close(), from.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		switch {
		case err != nil || l.is(linkCut):
			return
		case l.is(linkSilent):
			continue
		case l.is(linkOneWay) && replies && greeted.Load():
			l.lostReplies.Add(1)
			return
		case bytes.Contains(buffer[:n], []byte("callengine:")):
			greeted.Store(true)
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
