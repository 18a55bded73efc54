package scripted

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// maxWaiting bounds each of a session's queues. Past it the socket is dropped.
const maxWaiting = 1 << 16

// agenda runs tasks on one goroutine: by their times, and those of the same
// time in the order given. Adding never blocks, which makes it a delay line.
type agenda struct {
	wake     chan struct{}
	overflow func()

	mu    sync.Mutex
	tasks []task
}

type task struct {
	due time.Time
	do  func()
}

func newAgenda(overflow func()) *agenda {
	return &agenda{wake: make(chan struct{}, 1), overflow: overflow}
}

func (a *agenda) after(d time.Duration, do func()) { a.at(time.Now().Add(d), do) }

func (a *agenda) at(due time.Time, do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.tasks) >= maxWaiting {
		a.overflow()
		return
	}
	i := sort.Search(len(a.tasks), func(i int) bool { return a.tasks[i].due.After(due) })
	a.tasks = slices.Insert(a.tasks, i, task{due, do})
	if i == 0 {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

// run gives each task to perform when it is due, until ctx ends.
func (a *agenda) run(ctx context.Context, perform func(task func())) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		do, wait := a.next()
		if do != nil {
			perform(do)
			continue
		}
		var due <-chan time.Time
		if wait > 0 {
			timer.Reset(wait)
			due = timer.C
		}
		select {
		case <-due:
		case <-a.wake:
		case <-ctx.Done():
		}
	}
}

// next takes a task that is due, or says how long until one is: 0 for never.
func (a *agenda) next() (do func(), wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.tasks) == 0 {
		return nil, 0
	}
	if wait := time.Until(a.tasks[0].due); wait > 0 {
		return nil, wait
	}
	do, a.tasks[0].do = a.tasks[0].do, nil
	a.tasks = a.tasks[1:]
	return do, 0
}
