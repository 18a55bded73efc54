//go:build race

package call_test

// The race detector makes each call about ten times as slow.
func init() { *randomCalls, stepsApart = 40, 16 }
