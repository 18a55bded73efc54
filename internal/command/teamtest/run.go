package teamtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

// These times are virtual.
const (
	speechLength = 100 * time.Millisecond
	turnSilence  = 60 * time.Millisecond // ends the caller's turn
	// thinking puts a reply after the transcript of the turn before it, and between two frames.
	thinking = 7 * time.Millisecond
	// lull is how long nothing must happen for a turn to be over. It outlasts the
	// engine's own short waits.
	lull = time.Second
	// keyLull outlasts the pause that ends a run of keys.
	keyLull = 6 * time.Second

	modelHost = "model.scripted"
)

// run is one test under way.
type run struct {
	test     *Test
	call     *call.Call
	line     *line
	journal  *journal
	models   *director
	server   *scripted.Server
	webhooks *switchboard
	people   *people
	pulse    *pulse
	failures *failures
}

// pulse is the time until which the call counts as busy.
type pulse struct{ until atomic.Int64 }

func (p *pulse) beat(lasting time.Duration) {
	until := time.Now().Add(lasting).UnixNano()
	for old := p.until.Load(); old < until && !p.until.CompareAndSwap(old, until); {
		old = p.until.Load()
	}
}

func (p *pulse) left() time.Duration { return time.Until(time.Unix(0, p.until.Load())) }

// failures may be added to from any goroutine.
type failures struct {
	mu   sync.Mutex
	list []Failure
}

func (f *failures) add(line int, detail []string, format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.list = append(f.list, Failure{Line: line, Message: fmt.Sprintf(format, args...), Detail: detail})
}

func (f *failures) all() []Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.list)
}

// Run plays the test. It stops after the first turn that fails.
func (t *Test) Run() Result {
	defer t.lendEnvironment()()
	started, r := time.Now(), &run{test: t, pulse: &pulse{}, failures: &failures{}}
	r.journal = newJournal(r.pulse)
	// In a bubble, time moves only when every goroutine waits. So a timeout costs
	// nothing, and a loaded machine cannot change what happens. A zero T is the
	// standard library's only way into one from outside `go test`.
	synctest.Test(new(testing.T), func(*testing.T) {
		if err := r.play(); err != nil {
			r.failures.add(t.Line, nil, "the call did not start: %v", err)
		}
	})
	return Result{Test: t, Failures: r.failures.all(), Events: r.journal.since(0), Elapsed: time.Since(started)}
}

func (r *run) play() error {
	t := r.test
	time.Sleep(time.Until(t.now))
	r.people = &people{pulse: r.pulse, failures: r.failures}
	r.line = newLine(r.pulse, r.people)
	r.models = &director{team: t.team, pulse: r.pulse, failures: r.failures}
	r.webhooks = &switchboard{pulse: r.pulse, failures: r.failures}
	r.server = scripted.New(scripted.Options{
		Script: r.models.reply, Transcribe: r.models.transcribe, Profile: scripted.Profile{VADSilence: turnSilence}, AnyVoice: true, Record: true,
	})
	network := memnet.New()
	network.Serve(modelHost, r.server)
	model := openai.New(openai.Config{URL: "ws://" + modelHost, HTTPClient: network.Client(), Warm: -1})
	defer func() {
		model.Close()
		r.server.Close()
		network.Close()
		time.Sleep(time.Minute) // for goroutines that are waiting to give up
	}()

	models := map[string]llm.Model{}
	for _, m := range t.team.Models {
		models[m.Name] = a2a.StandIn{Model: model}
	}
	// A file says where each turn ends, and its caller never interrupts.
	team := *t.team
	team.Detector = agents.DetectProvider
	engine, err := call.NewEngine(call.Options{
		Team: &team, Models: models, Store: r.journal, Log: zerolog.Nop(),
		HTTPClient: &http.Client{Transport: r.webhooks}, HideValues: t.hideValues, OnlyNamedPrompts: true, Dialer: r.people,
	})
	if err != nil {
		return err
	}
	defer func() { _ = engine.Shutdown(context.Background()) }()

	r.cue(t.turns[0])
	if r.call, err = engine.Start(r.line, t.request); err != nil {
		return err
	}
	_ = r.signal(call.Signal{Kind: call.Connected}) // on_enter may have hung up
	r.playTurns()
	r.call.HangUp()
	<-r.call.Done()
	for _, c := range t.never {
		c.verify(&evidence{run: r, events: r.journal.since(0)})
	}
	return nil
}

func (r *run) cue(t *turn) {
	r.models.cue(t)
	r.webhooks.cue(t)
	r.people.cue(t)
}

func (r *run) playTurns() {
	seen := 0
	for _, t := range r.test.turns {
		if t.input != nil {
			r.cue(t)
			if err := t.input(r); err != nil {
				r.failures.add(t.line, nil, "this step could not be taken: %v", err)
				return
			}
		}
		r.settle()
		e := &evidence{run: r, events: r.journal.since(seen), matched: map[string]int{}}
		seen += len(e.events)
		r.models.reportUnused(e.events)
		r.webhooks.reportUnused()
		r.people.reportUnused()
		for _, c := range t.checks {
			c.verify(e)
		}
		if len(r.failures.all()) > 0 {
			return
		}
	}
}

// settle waits until nothing more will happen without another input.
func (r *run) settle() {
	for r.pulse.beat(lull); r.pulse.left() > 0 || r.webhooks.waiting.Load() > 0; {
		select {
		case <-time.After(max(r.pulse.left(), lull/4)):
		case <-r.call.Done():
			return
		}
	}
	synctest.Wait()
}

var errCallEnded = errors.New("the call had ended")

func (r *run) speak(text string) error {
	select {
	case <-r.call.Done():
		return errCallEnded
	default:
	}
	r.models.hear(text)
	r.line.toSay.Store(int64(speechLength / audio.FrameDuration))
	return nil
}

func (r *run) press(keys string) error {
	for _, key := range []byte(keys) {
		if err := r.signal(call.Signal{Kind: call.Pressed, Digit: key}); err != nil {
			return err
		}
		time.Sleep(speechLength)
	}
	r.pulse.beat(keyLull)
	return nil
}

func (r *run) signal(s call.Signal) error {
	select {
	case r.line.signals <- s:
		return nil
	case <-r.call.Done():
		return errCallEnded
	}
}
