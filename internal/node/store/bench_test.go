package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

// BenchmarkRead reads from a real Redis that holds 100,000 calls.
func BenchmarkRead(b *testing.B) {
	r := open(b, Config{URL: redistest.Start(b, "--appendonly", "no").URL})
	for i := range 100_000 {
		c := startWith(r, fmt.Sprint(i), fmt.Sprintf(`{"agent":"Agent %d","from":"+1555%07d","team":"Team %d"}`, i%2, i, i%2))
		c.say(2)
		c.end()
		if i%1000 == 999 {
			flush(b, r)
		}
	}
	b.Run("page of 50", func(b *testing.B) {
		var cursor string
		for b.Loop() {
			var err error
			_, cursor, err = r.Calls(b.Context(), Query{Cursor: cursor})
			check(b, err)
		}
	})
	for name, traits := range map[string]Traits{
		"find by number":           {From: "+15550000007"},
		"find 50 by agent":         {Agent: "Agent 1"},
		"find none in common ones": {Agent: "Agent 1", Team: "Team 0"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _, err := r.Calls(b.Context(), Query{Traits: traits})
				check(b, err)
			}
		})
	}
	b.Run("one call", func(b *testing.B) {
		for b.Loop() {
			_, err := r.Call(b.Context(), "50000")
			check(b, err)
		}
	})
	// The slowest erasure: that of an old call reads the whole shared stream.
	oldest := 0
	b.Run("erase one", func(b *testing.B) {
		for ; b.Loop(); oldest++ {
			check(b, r.Erase(b.Context(), fmt.Sprint(oldest)))
		}
	})
}

// BenchmarkStats counts 100,000 calls of 13 events on a real Redis, and meanwhile
// times a live call's read of its userdata, which is all that a call ever waits for.
func BenchmarkStats(b *testing.B) {
	const calls = 100_000
	r := open(b, Config{URL: redistest.Start(b, "--appendonly", "no").URL})
	for i := range calls {
		c := startCall(r, fmt.Sprint(i))
		c.say(4)
		c.handOff("Desk", "Billing", 5, i%900)
		c.say(5)
		c.handOff("Billing", "Survey", 10, i%500)
		if c.end(); i%1000 == 999 {
			flush(b, r)
		}
	}
	for _, name := range []string{"tallied", "from events"} {
		b.Run(name, func(b *testing.B) {
			var waits []time.Duration
			for b.Loop() {
				b.StopTimer()
				if name == "from events" {
					pipe := r.client.Pipeline()
					for i := range calls {
						pipe.HDel(b.Context(), metaKey(fmt.Sprint(i)), kindTally)
					}
					check(b, exec(b.Context(), pipe))
				}
				live, counted := startCall(r, fmt.Sprint(name, len(waits))), make(chan error, 1)
				b.StartTimer()
				go func() {
					_, err := r.Stats(b.Context(), time.Time{}, true)
					counted <- err
				}()
				for ; len(counted) == 0; time.Sleep(20 * time.Millisecond) {
					asked := time.Now()
					_, err := live.Userdata(b.Context())
					check(b, err)
					waits = append(waits, time.Since(asked))
				}
				check(b, <-counted)
			}
			slices.Sort(waits)
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "read-p50-ms")
			b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "read-p99-ms")
		})
	}
}

// BenchmarkWrite stores one event for each of 100 calls.
func BenchmarkWrite(b *testing.B) {
	for name, url := range map[string]string{"embedded": "", "real": redistest.Start(b).URL} {
		b.Run(name, func(b *testing.B) {
			r := open(b, Config{URL: url})
			var calls []*testCall
			for i := range 100 {
				calls = append(calls, startCall(r, fmt.Sprint(i)))
			}
			for b.Loop() {
				for _, c := range calls {
					c.say(1)
				}
				flush(b, r)
			}
		})
	}
}
