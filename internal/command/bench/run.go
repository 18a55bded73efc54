package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// Calls arrive over the length of a turn, so that they do not speak in chorus.
	turnLength  = 5 * time.Second
	arrivalGap  = 20 * time.Millisecond // at least
	pollEvery   = 100 * time.Millisecond
	latePercent = 1 // of frames: the limit of capacity
)

// run is one benchmark under way.
type run struct {
	Options
	rig      *rig
	crowd    *crowd
	idle     reading // of the engine, before the load
	idleLive Figure  // its live bytes then
	placed   int
}

// Run measures. Calls and handoffs that fail are part of the result. With an
// error there is none, unless a ramp has finished some steps.
func Run(ctx context.Context, o Options) (*Result, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if o.Progress == nil {
		o.Progress = func(string, int, int) {}
	}
	rig, err := startRig(ctx, o)
	if err != nil {
		return nil, err
	}
	alive, cancel := rig.whileAlive(ctx)
	defer cancel()
	r := &run{Options: o, rig: rig, crowd: newCrowd(alive, o, rig.dial, rig.api)}
	steps, tallies, err := r.load(alive)
	r.crowd.close()
	err = cmp.Or(ctx.Err(), rig.died(), err)
	rig.stop()
	if len(steps) == 0 {
		return nil, err
	}
	for i, t := range tallies {
		steps[i].count(t, rig.toolCalls, o.Handoff)
	}
	return newResult(o, steps, rig.openings), err
}

func (r *run) load(ctx context.Context) (steps []Step, tallies []*tally, err error) {
	if err := r.warmUp(ctx); err != nil {
		return nil, nil, err
	}
	for calls := r.Calls; calls <= cmp.Or(r.RampTo, maxCalls); calls += r.Ramp {
		t := r.crowd.beginStep(r.admitted(calls))
		step, err := r.step(ctx, calls)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return steps, tallies, err
		}
		steps, tallies = append(steps, step), append(tallies, t)
		var lost bool
		r.crowd.locked(func() { lost = t.refused+len(t.failures) > 0 })
		if r.Ramp == 0 || lost || !step.inTime() {
			break
		}
	}
	return steps, tallies, nil
}

// warmUp places a call that is not measured, so that what a process does only
// once is not taken for the cost of a call.
func (r *run) warmUp(ctx context.Context) error {
	r.Progress("warming up", 0, 1)
	before := r.rig.engine.read(ctx)
	p := &person{ear: &ear{codec: r.Codec}}
	err := p.connect(ctx, r.rig.dial)
	p.hangUp()
	if errors.Is(err, errUnheard) && r.Server != "" {
		return fmt.Errorf("%w: check that the server can reach the model at --model-listen", err)
	} else if err != nil {
		return fmt.Errorf("the first call failed: %w", err)
	}
	if r.Server != "" {
		if err := r.rig.checkDetector(ctx, p.line.ID(), r.detector()); err != nil {
			return err
		}
	}
	for range 20 {
		if r.idle = r.rig.engine.read(ctx); r.idle.values[activeCalls] <= before.values[activeCalls] {
			break
		}
		sleep(ctx, pollEvery)
	}
	if r.idleLive = r.rig.engine.liveBytes(ctx); r.CPUProfile != "" && !r.idleLive.Finite() {
		return errors.New("--cpu-profile needs a server that runs with --pprof")
	}
	return nil
}

// sample is the state of every process at one time.
type sample struct {
	engine, model, callers reading
	frames                 frameCount
}

func (r *run) sample(ctx context.Context) sample {
	return sample{r.rig.engine.read(ctx), r.rig.model.read(ctx), readSelf(), r.crowd.frames()}
}

func (r *run) step(ctx context.Context, calls int) (Step, error) {
	up := r.admitted(calls)
	n := up - r.placed
	r.crowd.add(n, max(time.Duration(n)*arrivalGap, min(turnLength, time.Duration(n)*turnLength/10)))
	r.watch(ctx, fmt.Sprintf("placing %d calls", up), up, func() int { return int(r.crowd.arrived.Load()) })

	// Calls past the limit knock while the others are being measured.
	r.crowd.add(calls-up, r.Duration/2)
	r.placed = calls
	profiled := make(chan error, 1)
	go func() { profiled <- r.saveProfile(ctx) }()
	if r.Handoff == None {
		r.crowd.timeReplies()
	}
	first := r.sample(ctx)
	r.hold(ctx, up)
	last := r.sample(ctx)
	r.crowd.endTurns() // before the collections, which would slow them

	r.crowd.locked(func() { up = calls - r.crowd.tally.refused })
	step := newStep(up, first, last)
	perCall := Figure(up) * (1 << 10)
	step.ResidentKiB = last.engine.since(r.idle, residentBytes) / perCall
	step.LiveKiB = (r.rig.engine.liveBytes(ctx) - r.idleLive) / perCall
	step.TextKiB = Figure(int(r.crowd.turns.Load())*len(questionText+answerText)) / perCall
	if r.Turns == 0 {
		r.timeReplies(ctx, up)
	}
	return step, <-profiled
}

// timeReplies goes on until there are as many ordinary replies as calls. It
// comes after the step, so that every turn of that can be a handoff.
func (r *run) timeReplies(ctx context.Context, calls int) {
	if r.crowd.repliesTimed() >= calls {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience) // calls of an earlier step may be gone
	defer cancel()
	r.crowd.timeReplies()
	r.watch(ctx, "timing ordinary replies", calls, r.crowd.repliesTimed)
	r.crowd.endTurns()
}

// hold lets the calls talk for as long as a step lasts.
func (r *run) hold(ctx context.Context, calls int) {
	phase := fmt.Sprintf("measuring %d calls", calls)
	if r.Turns == 0 {
		start := time.Now()
		r.watch(ctx, phase, int(r.Duration.Milliseconds()), func() int { return int(time.Since(start).Milliseconds()) })
		return
	}
	total := r.placed * (r.Turns + 1)
	r.watch(ctx, phase, total, func() int {
		if finished := int(r.crowd.finished.Load()); finished < r.placed {
			return int(r.crowd.turns.Load()) + finished
		}
		return total
	})
}

func (r *run) watch(ctx context.Context, phase string, total int, done func() int) {
	for ; ctx.Err() == nil && done() < total; sleep(ctx, pollEvery) {
		r.Progress(phase, min(done(), total), total)
	}
}

func (r *run) saveProfile(ctx context.Context) error {
	if r.CPUProfile == "" {
		return nil
	}
	profile, err := r.rig.engine.get(ctx, fmt.Sprint("/debug/pprof/profile?seconds=", int(r.Duration.Seconds())), r.Duration+scrapeTimeout)
	if err != nil {
		return fmt.Errorf("--cpu-profile: %w", err)
	}
	return os.WriteFile(r.CPUProfile, profile, 0o644)
}
