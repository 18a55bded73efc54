// Package loop brings work to a call's goroutine, and runs slow work beside it.
package loop

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime/debug"
	"sync"
	"time"
)

// inboxSize is how far a call may fall behind before its senders wait.
const inboxSize = 64

var errPanicked = errors.New("an internal error")

// Loop is a call's clock and inbox.
type Loop struct {
	// Now is the time of the input being handled. Only the call's goroutine uses it.
	Now time.Time
	// Panicked is told, on the call's goroutine, of a panic beside it.
	Panicked func(cause any, stack []byte)

	inbox chan func()
	done  chan struct{}
	ctx   context.Context
	stop  context.CancelFunc
}

// New makes the loop of a call that starts now.
func New() *Loop {
	l := &Loop{Now: time.Now(), inbox: make(chan func(), inboxSize), done: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// Inbox gives the functions that are to run on the call's goroutine.
func (l *Loop) Inbox() <-chan func() { return l.inbox }

// Done is closed by Close.
func (l *Loop) Done() <-chan struct{} { return l.done }

// Close says that nothing more will be run.
func (l *Loop) Close() { close(l.done) }

// StopWork cancels all the work beside the call. Any goroutine may call it.
func (l *Loop) StopWork() { l.stop() }

// Post has a function run on the call's goroutine, unless the call is over or
// giveUp, which may be nil, is closed first.
func (l *Loop) Post(giveUp <-chan struct{}, run func()) {
	select {
	case l.inbox <- run:
	case <-giveUp:
	case <-l.done:
	}
}

// Beside runs work on a goroutine of its own, and gives then its result on the
// call's. After the limit, or cancel, then is given the context's error, whether
// or not the work heeds that. A limit of 0 is none.
func Beside[T any](l *Loop, limit time.Duration, work func(context.Context) (T, error), then func(T, error)) (cancel func()) {
	var once sync.Once
	deliver := func(result T, err error) {
		once.Do(func() { l.Post(nil, func() { then(result, err) }) })
	}
	ctx, stop := context.WithTimeout(l.ctx, cmp.Or(limit, math.MaxInt64))
	var none T
	context.AfterFunc(ctx, func() { deliver(none, ctx.Err()) })
	go func() {
		defer stop()
		defer func() {
			if cause := recover(); cause != nil {
				stack := debug.Stack()
				l.Post(nil, func() { l.Panicked(cause, stack) })
				deliver(none, errPanicked)
			}
		}()
		deliver(work(ctx))
	}()
	return stop
}
