package store

import (
	"fmt"
	"testing"

	"github.com/callengine/callengine/internal/testkit/redistest"
)

// BenchmarkRead reads from a real Redis that holds 100,000 calls.
func BenchmarkRead(b *testing.B) {
	r := open(b, Config{URL: redistest.Start(b, "--appendonly", "no").URL})
	for i := range 100_000 {
		c := startCall(r, fmt.Sprint(i))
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
