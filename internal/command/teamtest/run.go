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
	"github.com/callengine/callengine/internal/command/live"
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

	ctx   context.Context
	live  *Live       // nil on scripted models
	watch *live.Watch // nil if nothing reads it
	// afterTurn, if set, takes the place of a turn's checks. It says whether to go on.
	afterTurn        func(index int, events []call.Event) bool
	verdicts         []string
	skipped, checked int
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

func (t *Test) newRun(ctx context.Context) *run {
	r := &run{ctx: ctx, test: t, pulse: &pulse{}, failures: &failures{}}
	r.journal = newJournal(r.pulse)
	r.people = &people{pulse: r.pulse, failures: r.failures}
	r.models = &director{team: t.team, pulse: r.pulse, failures: r.failures}
	r.webhooks = &switchboard{pulse: r.pulse, failures: r.failures}
	return r
}

func (r *run) result(started time.Time) Result {
	result := Result{
		Test: r.test, Failures: r.failures.all(), Events: r.journal.since(0), Elapsed: time.Since(started), Verdicts: r.verdicts, Skipped: r.skipped,
	}
	if r.checked == 0 && len(result.Failures) == 0 {
		result.Unchecked = "all its checks need --live"
	}
	return result
}

// Run plays the test on scripted models. It stops after the first turn that fails.
func (t *Test) Run() Result {
	defer t.team.lendEnvironment(t.env)()
	started, r := time.Now(), t.newRun(context.Background())
	r.playScripted(func(_ string, model llm.Model) llm.Model { return a2a.StandIn{Model: model} })
	return r.result(started)
}

// playScripted takes what makes each of the team's models out of the scripted one.
func (r *run) playScripted(standIn func(name string, model llm.Model) llm.Model) {
	// In a bubble, time moves only when every goroutine waits. So a timeout costs
	// nothing, and a loaded machine cannot change what happens. A zero T is the
	// standard library's only way into one from outside `go test`.
	synctest.Test(new(testing.T), func(*testing.T) {
		time.Sleep(time.Until(r.test.now))
		r.server = scripted.New(scripted.Options{
			Script: r.models.reply, Transcribe: r.models.transcribe, Profile: scripted.Profile{VADSilence: turnSilence}, AnyVoice: true, Record: true,
		})
		model, stop := connect(r.server)
		defer time.Sleep(time.Minute) // for goroutines that are waiting to give up
		defer stop()

		// A file says where each turn ends, and its caller never interrupts.
		team := *r.test.team.Team
		team.Detector = agents.DetectProvider
		options := call.Options{Team: &team, Models: map[string]llm.Model{}}
		for _, m := range team.Models {
			options.Models[m.Name] = standIn(m.Name, model)
		}
		r.play(audio.PCMU, options)
	})
}

// connect reaches a server within the process. stop ends the server too.
func connect(server *scripted.Server) (_ llm.Model, stop func()) {
	network := memnet.New()
	network.Serve(modelHost, server)
	model := openai.New(openai.Config{URL: "ws://" + modelHost, HTTPClient: network.Client(), Warm: -1})
	return model, func() {
		model.Close()
		server.Close()
		network.Close()
	}
}

// play gives the engine a store, webhooks and people that are all the run's own.
func (r *run) play(format audio.Format, options call.Options) {
	t := r.test
	r.line = newLine(format, r.pulse, r.people)
	options.Store, options.HTTPClient, options.Dialer = r.journal, &http.Client{Transport: r.webhooks}, r.people
	options.Log, options.HideValues, options.OnlyNamedPrompts = zerolog.Nop(), t.hideValues, true
	options.AllowDestinations = t.destinations
	engine, err := call.NewEngine(options)
	if err == nil {
		defer func() { _ = engine.Shutdown(context.Background()) }()
		r.cue(t.turns[0])
		err = r.start(engine)
	}
	if err != nil {
		r.failures.add(t.Line, nil, "the call did not start: %v", err)
		return
	}
	r.playTurns()
	r.call.HangUp()
	<-r.call.Done()
	for _, c := range t.never {
		c.verify(&evidence{run: r, events: r.journal.since(0)})
	}
	if r.skipped == 0 {
		r.checked += len(t.never)
	}
}

func (r *run) cue(t *turn) {
	r.models.cue(t)
	r.webhooks.cue(t)
	r.people.cue(t)
}

func (r *run) playTurns() {
	seen := 0
	for i, t := range r.test.turns {
		if t.liveOnly && r.live == nil { // all that follows depends on it
			for _, rest := range r.test.turns[i:] {
				r.skipped += rest.steps
			}
			return
		}
		if t.input != nil {
			r.cue(t)
			if err := t.input(r); err != nil {
				r.failures.add(t.line, nil, "this step could not be taken: %v", err)
				return
			}
		}
		if r.live != nil {
			r.webhooks.release() // now, since a real reply could outlast the request's timeout
		}
		if r.settle(); r.webhooks.release() {
			r.settle()
		}
		events := r.journal.since(seen)
		seen += len(events)
		if r.ctx.Err() != nil || r.afterTurn != nil && !r.afterTurn(i, events) || r.afterTurn == nil && !r.verify(t, events) {
			return
		}
	}
}

func (r *run) verify(t *turn, events []call.Event) (held bool) {
	if r.live == nil {
		r.models.reportUnused(events)
	} else {
		r.verifyReplies(t)
	}
	r.webhooks.reportUnused()
	r.people.reportUnused()
	e := &evidence{run: r, events: events, matched: map[string]int{}}
	for _, c := range t.checks {
		if _, judged := c.(judgedCheck); judged && r.live == nil {
			r.skipped++
		} else {
			r.checked++
			c.verify(e)
		}
	}
	return len(r.failures.all()) == 0
}

// settle waits until nothing more will happen without another input.
func (r *run) settle() {
	began := time.Now()
	for r.pulse.beat(lull); r.pulse.left() > 0 || r.webhooks.waiting.Load() > 0 || r.live != nil && r.watch.Busy(); {
		if !r.sleep(max(r.pulse.left(), lull/4)) {
			return
		}
		if r.live != nil && time.Since(began) > longestLiveTurn {
			r.failures.add(r.test.Line, nil, "the call was not quiet after %v", longestLiveTurn)
			r.call.HangUp()
		}
	}
	if r.live == nil {
		synctest.Wait()
	}
}

// sleep reports whether the call is still going on.
func (r *run) sleep(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-r.call.Done():
	case <-r.ctx.Done():
	}
	return false
}

var errCallEnded = errors.New("the call had ended")

func (r *run) speak(text string) error {
	select {
	case <-r.call.Done():
		return errCallEnded
	default:
	}
	if r.test.isText() {
		return r.call.Say(text)
	} else if r.live != nil {
		return r.sayLive(text)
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
