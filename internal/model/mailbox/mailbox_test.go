package mailbox

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/callengine/callengine/llm"
)

// stalled returns a mailbox whose reader has stalled in its first event, and
// a function that lets it go on and returns all that it was given.
func stalled() (*Mailbox, func() []llm.Event) {
	var got []llm.Event
	gate := make(chan struct{})
	m := New(func(event llm.Event) {
		got = append(got, event)
		<-gate
	})
	m.Post(llm.Connected{})
	synctest.Wait()
	return m, func() []llm.Event {
		close(gate)
		m.Flush()
		return got
	}
}

func TestLostIsLastAndWhatCameBeforeIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, resume := stalled()
		lost := llm.Lost{Err: errors.New("gone")}
		m.Queue(llm.Ready{})
		m.Post(llm.Expiring{}, lost, llm.Ready{})
		if cause := context.Cause(m.Context()); !errors.Is(cause, lost.Err) {
			t.Errorf("the context's cause is %v", cause)
		}
		if got := resume(); !slices.Equal(got, []llm.Event{llm.Connected{}, llm.Ready{}, llm.Expiring{}, lost}) {
			t.Errorf("got %#v", got)
		}
	})
}

func TestOverflowLosesTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, resume := stalled()
		for range 2 * Limit {
			m.Post(llm.Ready{})
		}
		if got := resume(); len(got) != Limit+2 || got[Limit+1] != (llm.Lost{Err: ErrNotTaken}) {
			t.Errorf("got %d events, the last being %#v", len(got), got[len(got)-1])
		}
	})
}

func TestNothingFollowsClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, resume := stalled()
		m.Post(llm.Ready{})
		m.Close()
		m.Post(llm.Ready{})
		if got := resume(); len(got) != 1 {
			t.Errorf("got %#v", got)
		}
	})
}
