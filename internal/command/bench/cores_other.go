//go:build !linux

package bench

// shareCores pins nothing here, so only GOMAXPROCS holds the engine back.
func shareCores(_, _, _ int) (undo func(), err error) { return nil, nil }
