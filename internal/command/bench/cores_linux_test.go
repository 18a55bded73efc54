package bench

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func coresOf(t *testing.T, pid int) (cores unix.CPUSet) {
	if err := unix.SchedGetaffinity(pid, &cores); err != nil {
		t.Fatal(err)
	}
	return cores
}

func TestTheEngineHasItsCoresToItself(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("a second core is missing")
	}
	o, all := quick(), coresOf(t, os.Getpid())
	o.EngineCores = 1
	r, err := startRig(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	model, engine := coresOf(t, r.processes[0].command.Process.Pid), coresOf(t, r.processes[1].command.Process.Pid)
	callers := coresOf(t, os.Getpid())
	r.stop()
	if engine.Count() != 1 || callers != model || callers.Count() != all.Count()-1 {
		t.Errorf("of %d cores the engine had %d, the callers %d and the model %d", all.Count(), engine.Count(), callers.Count(), model.Count())
	}
	for i := range engine {
		if engine[i]&callers[i] != 0 {
			t.Error("the engine shared its core")
		}
	}
	if coresOf(t, os.Getpid()) != all {
		t.Error("the process did not get its cores back")
	}
}

func TestTheEngineCannotTakeEveryCore(t *testing.T) {
	o := quick()
	o.EngineCores = runtime.NumCPU()
	if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "--engine-cores") {
		t.Errorf("got %v", err)
	}
}
