package store

import (
	"encoding/json"
	"testing"
	"time"
)

func TestASecondCallWithAnIDGetsNothingOfTheFirst(t *testing.T) {
	onEachBackend(t, Config{tuning: unswept}, func(t *testing.T, r *Redis) {
		lost := make(chan string, 1)
		other := open(t, Config{URL: urlOf(r), tuning: unswept, OnLost: func(id string) { lost <- id }})
		check(t, r.client.HSet(t.Context(), userdataKey("a"), "ahead", "1").Err())
		equal(t, "known before it starts", r.Knows("a"), false)
		first := startCall(r, "a")
		first.set("name", `"Ada"`)
		first.end()
		equal(t, "known at once", r.Knows("a"), true)
		flush(t, r)
		equal(t, "known to another node", other.Knows("a"), true)

		time.Sleep(2 * time.Millisecond) // so that it starts at another time
		second := startCall(other, "a")
		second.set("plan", `"gold"`)
		second.say(5)
		equal(t, "the second's userdata", second.read(t), map[string]any{"plan": "gold"})
		equal(t, "the call that is given up", <-lost, "a")

		wantWhole(t, r, first)
		equal(t, "the first's userdata", record(t, r, "a").Userdata, map[string]any{"name": "Ada", "ahead": json.Number("1")})
		listed, _ := ids(t, r, Query{})
		equal(t, "listed", listed, []string{"a"})
	})
}
