package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

func startWith(r *Redis, id, payload string) *testCall {
	c := &testCall{Journal: r.Open(id, nil), id: id}
	c.emit(typeStarted, payload)
	return c
}

// wantFound pages through a search, one call at a time.
func wantFound(t *testing.T, r *Redis, q Query, want string) {
	t.Helper()
	var found []string
	for q.Limit = 1; ; {
		page, next := ids(t, r, q)
		if found, q.Cursor = append(found, page...), next; next == "" {
			break
		}
	}
	equal(t, fmt.Sprintf("%+v", q), strings.Join(found, " "), want)
}

func TestFindingCalls(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		a := startWith(r, "a", `{"agent":"Desk","from":"+14155550100","team":"Shop","call_id":"Xy@host"}`)
		a.emit(typeHandoff, `{"to_name":"Billing"}`)
		a.emit(typeHandoff, `{"to_name":"Survey"}`)
		a.end()
		b := startWith(r, "b", `{"agent":"Billing","from":"alice","contact":"customer-7"}`)
		b.emit(typeEnded, `{"reason":"idle"}`)
		live := startWith(r, "live", `{"agent":"Desk","from":"+14155550100","contact":"customer-7","team":"Shop"}`)
		live.emit(typeHandoff, `{"to_name":"Billing"}`)
		live.emit(typeHandoff, `{"to_name":"Desk"}`)
		startWith(r, "d", `{"agent":"Desk","team":"Shop"}`).end()

		for traits, want := range map[Traits]string{
			{Agent: " billing"}:               "live b a",
			{Agent: "Bill"}:                   "",
			{Agent: "Billing", Team: "shop"}:  "live a",
			{Agent: "Survey", Reason: "idle"}: "",
			{From: " 1 (415) 555-0100"}:       "live a",
			{From: "Alice"}:                   "b",
			{Contact: "customer-7"}:           "live b",
			{Contact: "+14155550100"}:         "a",
			{Contact: "alice"}:                "",
			{Reason: "caller_hangup"}:         "d a",
			{Team: "default"}:                 "b",
			{CallID: "Xy@host"}:               "a",
			{CallID: "xy@host"}:               "",
		} {
			wantFound(t, r, Query{Traits: traits}, want)
		}
		billing, startOfB, startOfD := Traits{Agent: "Billing"}, record(t, r, "b").StartedAt, record(t, r, "d").StartedAt
		wantFound(t, r, Query{Traits: billing, Status: StatusActive}, "live")
		wantFound(t, r, Query{Traits: billing, Status: StatusEnded}, "b a")
		wantFound(t, r, Query{Traits: billing, Since: startOfB}, "live b")
		wantFound(t, r, Query{Traits: billing, Until: startOfB}, "a")
		wantFound(t, r, Query{Since: startOfB, Until: startOfD}, "live b")
		wantFound(t, r, Query{Since: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, "")
		wantFound(t, r, Query{Since: startOfD, Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}, "d")

		live.end()
		wantFound(t, r, Query{Traits: billing, Status: StatusEnded}, "live b a")
		for _, id := range []string{"a", "b", "live", "d"} {
			check(t, r.Erase(t.Context(), id))
		}
		equal(t, "index keys after erasure", r.client.Exists(t.Context(), endedKeys...).Val(), 0)
	})
}

func TestASearchReadsOnlyTheCallsThatItFinds(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, admin := open(t, Config{URL: server.URL, tuning: unswept}), server.Client()
	for i := range 300 {
		startWith(r, fmt.Sprint(i), fmt.Sprintf(`{"agent":"Desk","contact":"customer-%d"}`, i)).end()
	}
	wantFound(t, r, Query{Traits: Traits{Contact: "nobody"}}, "")
	check(t, admin.ConfigResetStat(t.Context()).Err())
	wantFound(t, r, Query{Traits: Traits{Agent: "Desk", Contact: "customer-7"}}, "7")
	if stats := admin.Info(t.Context(), "commandstats").Val(); !strings.Contains(stats, "cmdstat_hget:calls=1,") || strings.Contains(stats, "xrange") {
		t.Errorf("it read more than one call:\n%s", stats)
	}
}

func TestTermsLeftByAnEarlierReleasesErasureAreDropped(t *testing.T) {
	onEachBackend(t, Config{}, func(t *testing.T, r *Redis) {
		ctx := t.Context()
		startCall(r, "a").end()
		flush(t, r)
		check(t, r.client.Del(ctx, metaKey("a"), eventsKey("a")).Err())
		check(t, r.client.Del(ctx, endedKey, expiryKey).Err())
		wantFound(t, r, Query{Traits: Traits{Agent: "Front desk"}}, "")
		eventually(t, "the terms are gone", func() bool { return r.client.Exists(ctx, endedKeys...).Val() == 0 })
	})
}
