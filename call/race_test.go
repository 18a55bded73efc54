//go:build race

package call_test

import "runtime"

// The race detector makes each call about ten times as slow.
func init() { *randomCalls, *stepsApart = 40, 16 }

// In a synctest bubble, the race detector crashes now and then if two threads fire
// timers at once: they share one context. It finds the same races on one thread.
func init() { runtime.GOMAXPROCS(1) }
