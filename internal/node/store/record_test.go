package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRecordIsDerivedFromEvents(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		c := startCall(r, "a", "card")
		c.set("card", `"4111"`)
		c.set("account", `9007199254740993`)
		c.SetFields(json.RawMessage(`{"policy":"AB1"}`))
		c.emit(typeMessage, `{"role":"assistant","agent":"Front desk","text":"Sure","interrupted":true,"position":2,"wait_ms":640}`)
		c.emit(typeMessage, `{"role":"user","agent":"Front desk","text":"Okay","backchannel":true,"position":3,"wait_ms":null}`)
		c.emit(typeMessage, `{"role":"user","agent":"Front desk","text":"","untranscribed":true,"position":1}`)
		c.emit(typeHandoff, `{"to_name":"Billing"}`)

		got := record(t, r, "a")
		equal(t, "status", got.Status, StatusActive)
		equal(t, "userdata", got.Userdata, map[string]any{"card": "[masked]", "account": json.Number("9007199254740993")})
		equal(t, "the call's own view", c.read(t)["card"], any("4111"))
		equal(t, "fields", got.Fields, map[string]any{"policy": "AB1"})
		equal(t, "transcript", got.Transcript, []Message{
			{Role: "user", Agent: "Front desk", Position: 1, Untranscribed: true},
			{Role: "assistant", Agent: "Front desk", Text: "Sure", Interrupted: true, Position: 2, WaitMS: new(int64(640))},
			{Role: "user", Agent: "Front desk", Text: "Okay", Backchannel: true, Position: 3},
		})

		c.end()
		equal(t, "summary", record(t, r, "a").Summary, Summary{
			SessionID: "a", Status: StatusEnded, Reason: "caller_hangup", Agent: "Billing", Channel: "sip",
			From: "+15550100", To: "+15550199", StartedAt: got.Events[0].Time, DurationMS: 1500, Handoffs: 1,
		})
		wantWhole(t, r, c)
		summary, err := peer(t, r).Summary(t.Context(), "a")
		check(t, err)
		equal(t, "the summary alone", summary, record(t, r, "a").Summary)
		_, err = r.Summary(t.Context(), "unknown")
		equal(t, "an unknown call's summary", err, ErrNotFound)

		_, err = r.Call(t.Context(), "unknown")
		equal(t, "an unknown call", err, ErrNotFound)
	})
}

func TestEmptyRecordHasNoNulls(t *testing.T) {
	t.Parallel()
	r := open(t, Config{})
	startCall(r, "a")
	text, err := json.Marshal(record(t, r, "a"))
	check(t, err)
	if strings.Contains(string(text), "null") {
		t.Fatalf("null in %s", text)
	}
}

func TestOtherProgramsUseTheKeys(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		const userdata = "callengine:call:{a}:userdata"
		ctx := t.Context()
		c := startCall(r, "a")
		c.set("tier", `"silver"`)
		c.set("gone", `1`)
		c.SetUserdata("gone", nil)
		equal(t, "before the flush", c.read(t), map[string]any{"tier": "silver"})
		flush(t, r)
		equal(t, "hash", r.client.HGetAll(ctx, userdata).Val(), map[string]string{"tier": `"silver"`})
		equal(t, "format", r.client.Get(ctx, "callengine:format").Val(), "1")
		for _, key := range []string{"callengine:call:{a}:events", "callengine:events"} {
			fields := r.client.XRange(ctx, key, "-", "+").Val()[0].Values
			equal(t, "type", fields["type"], any("call.started"))
			equal(t, "an envelope", strings.HasPrefix(fields["event"].(string), `{"seq":1,"time":`), true)
		}

		check(t, r.client.HSet(ctx, userdata, "tier", "gold", "gone", `{"a":1}`, "zip", "02134", "address", "12 High St").Err())
		c.set("own", `true`)
		want := map[string]any{
			"tier": "gold", "gone": map[string]any{"a": json.Number("1")}, "zip": "02134", "address": "12 High St", "own": true,
		}
		equal(t, "after an outside write", c.read(t), want)
		equal(t, "in the record", record(t, r, "a").Userdata, want)
	})
}

func TestKeyOfWrongTypeStopsNoCall(t *testing.T) {
	for _, key := range []string{userdataKey("a"), eventsKey("a"), metaKey("a"), sharedKey, activeKey, holdersKey} {
		t.Run(key, func(t *testing.T) {
			onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
				broken := startCall(r, "a")
				broken.set("name", `"Ada"`)
				flush(t, r)
				check(t, r.client.Set(t.Context(), key, "oops", 0).Err())
				other := startCall(r, "b")
				broken.end()
				other.end()
				flush(t, r)

				wantWhole(t, r, other)
				got := record(t, r, "a")
				equal(t, "status", got.Status, StatusEnded)
				equal(t, "userdata", got.Userdata, map[string]any{"name": "Ada"})
			})
		})
	}
}

func ids(t *testing.T, r *Redis, q Query) (ids []string, next string) {
	t.Helper()
	calls, next, err := r.Calls(t.Context(), q)
	check(t, err)
	for _, c := range calls {
		ids = append(ids, c.SessionID)
	}
	return ids, next
}

func TestPagesStayPutWhileCallsStartAndEnd(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		var calls []*testCall
		for i := range 7 {
			calls = append(calls, startCall(r, fmt.Sprint(i)))
			if i%2 == 0 {
				calls[i].end()
			}
		}
		got, _ := ids(t, r, Query{Status: StatusActive})
		equal(t, "active", got, []string{"5", "3", "1"})
		got, _ = ids(t, r, Query{Status: StatusEnded})
		equal(t, "ended", got, []string{"6", "4", "2", "0"})

		got, next := ids(t, r, Query{Limit: 3})
		equal(t, "first page", got, []string{"6", "5", "4"})
		startCall(r, "7")
		calls[3].end()
		check(t, r.client.Del(t.Context(), metaKey("2")).Err()) // as if expired
		got, next = ids(t, r, Query{Limit: 3, Cursor: next})
		equal(t, "second page", got, []string{"3", "1", "0"})
		equal(t, "cursor after the last page", next, "")

		for _, cursor := range []string{"!", "bm9wZQ", "12"} {
			_, _, err := r.Calls(t.Context(), Query{Cursor: cursor})
			equal(t, cursor, err, ErrBadCursor)
		}
		if _, _, err := r.Calls(t.Context(), Query{Status: "live"}); err == nil {
			t.Fatal("an unknown status was taken")
		}
	})
}

func TestRetention(t *testing.T) {
	cfg := Config{Retention: 100 * time.Millisecond, tuning: tuning{heartbeat: 20 * time.Millisecond}}
	onEachBackend(t, cfg, func(t *testing.T, r *Redis) {
		ctx := t.Context()
		live, ended := startCall(r, "live"), startCall(r, "ended")
		live.set("a", "1")
		flush(t, r)
		check(t, r.client.HSet(ctx, userdataKey("ended"), "outside", "1").Err())
		ended.end()
		flush(t, r)

		eventually(t, "the ended call is gone", func() bool {
			return r.client.Exists(ctx, metaKey("ended"), eventsKey("ended"), userdataKey("ended")).Val() == 0 &&
				r.client.Exists(ctx, endedKey, expiryKey, termsKey, termsOfKey).Val() == 0 && r.client.XLen(ctx, sharedKey).Val() == 0
		})
		wantWhole(t, r, live)
		for _, key := range []string{metaKey("live"), eventsKey("live"), userdataKey("live")} {
			if ttl := r.client.PTTL(ctx, key).Val(); ttl <= 0 {
				t.Errorf("%s would outlive a dead process for ever", key)
			}
		}
	})
}

func TestQuietCallPutsOffItsExpiry(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		c := startCall(r, "a")
		flush(t, r)
		check(t, r.client.Expire(t.Context(), eventsKey("a"), time.Hour).Err())
		r.queue.find("a").update(func(p *progress) { p.renewed = p.renewed.Add(-renewInterval) })
		eventually(t, "the expiry is put off", func() bool { return r.client.TTL(t.Context(), eventsKey("a")).Val() > r.Retention })
		wantWhole(t, r, c)
	})
}

func TestErase(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		ctx := t.Context()
		kept := startCall(r, "kept")
		flush(t, r)
		follow(t, r, Filter{}) // makes the tail hold the erased entries
		c := startCall(r, "a")
		c.set("name", `"Ada"`)
		c.say(pageSize + 1)
		equal(t, "erasing an active call", r.Erase(ctx, "a"), ErrActive)
		c.end()
		check(t, r.Erase(ctx, "a"))

		equal(t, "keys", r.client.Exists(ctx, metaKey("a"), eventsKey("a"), userdataKey("a")).Val(), 0)
		equal(t, "index keys", r.client.Exists(ctx, endedKey, expiryKey).Val(), 0)
		labels, entries := replay(t, r, Filter{FromStart: true})
		equal(t, "shared stream", slices.Compact(labels), []string{"kept/1"})
		kept.say(1)
		follow(t, r, Filter{After: entries[len(entries)-1].ID}).want(t, "kept/2")
		if err := r.Erase(ctx, "a"); !errors.Is(err, ErrNotFound) {
			t.Fatalf("erasing again: %v", err)
		}
	})
}

func TestFollowerOfAnErasedCallIsLetGo(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		c := startCall(r, "a")
		flush(t, r)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		err := r.Events(ctx, Filter{SessionID: "a", FromStart: true, Follow: true}, func(Entry) error {
			c.end() // and is gone before the follower has read that
			return r.Erase(ctx, "a")
		})
		equal(t, "the follower's end", err, ErrNotFound)
	})
}
