package bench

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// shareCores keeps the engine on count of this process's cores, and the model and
// this process on the rest. When all share every core, frames are late well before
// the engine has filled one.
func shareCores(count, enginePID, modelPID int) (undo func(), err error) {
	var all, engine unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return nil, err
	}
	if count >= all.Count() {
		return nil, fmt.Errorf("the callers and the model need a core too, and there are only %d", all.Count())
	}
	rest := all
	for core := 0; engine.Count() < count; core++ {
		if all.IsSet(core) {
			engine.Set(core)
			rest.Clear(core)
		}
	}
	undo = func() { _ = pin(os.Getpid(), all) } // it was allowed these a moment ago
	return undo, errors.Join(pin(enginePID, engine), pin(modelPID, rest), pin(os.Getpid(), rest))
}

// pin moves each thread of a process, until none is found that has not been
// moved: a new thread takes the cores of the one that starts it.
func pin(pid int, cores unix.CPUSet) error {
	moved := map[string]bool{}
	for before := -1; len(moved) > before; {
		before = len(moved)
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(id, &cores); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
			moved[thread.Name()] = true
		}
	}
	return nil
}
