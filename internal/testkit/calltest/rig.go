// Package calltest runs whole calls in virtual time: the real engine and the real
// OpenAI client, a scripted model, and a caller whose every frame is numbered.
// Each agent speaks in a tone of its own. When a test ends, the promises that
// hold for every call are checked.
package calltest

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/internal/sim/memnet"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/llm"
	"github.com/callengine/callengine/llm/openai"
)

const (
	// AnswerLength is that of a reply that the test has not scripted.
	AnswerLength = 400 * time.Millisecond
	// patience is how much virtual time a wait may take.
	patience = 40 * time.Second
)

// Detector finds the turns for a team that leaves that to the default. A package
// may run its tests once with each.
var Detector = agents.DetectLoudness

// Config describes a call. Only Team is required.
type Config struct {
	Team    *agents.Team // each agent needs a voice of its own
	Profile scripted.Profile
	Format  audio.Format // PCMU if zero
	Request call.Request
	Options call.Options // its Team, Store, Log and HTTPClient are the rig's

	// Script answers for an agent that has no reply queued, if it returns true.
	Script func(agent string, c scripted.Context) (scripted.Reply, bool)
	// Recital is how long a message or a briefing takes to say; 2 s if zero.
	Recital time.Duration
	// Faults is asked for each session of an agent, counted from 1.
	Faults        func(agent string, session int, c scripted.Context) scripted.Faults
	ConnectFaults func(scripted.Context) scripted.Faults
	Webhook       http.HandlerFunc // serves http://hooks
	Warm          int              // as in openai.Config

	// Model may give a team's model in place of the scripted OpenAI one, or wrap it.
	Model func(r *Rig, m *agents.Model, standard llm.Model) llm.Model
	// Leg may wrap the line.
	Leg func(*Line) call.Leg
	// Outgoing has the engine ring the Request's To, which is the line. The test says how it answers.
	Outgoing bool
	// Resume is a store whose call this one takes over.
	Resume *Store
	// Prompts lets the engine check on the caller, say goodbye and play the working
	// sound though the team does not name them, as it does outside tests.
	Prompts     bool
	Unconnected bool // the line does not connect by itself

	// Each of these excuses the call from one check.
	Panics            bool
	LeavesDeadSockets bool // which the server cannot see closed
	DivertsCaller     bool // some speech is rightly kept from the models
}

// Rig is one call and all that surrounds it.
type Rig struct {
	*Store
	T       *testing.T
	Engine  *call.Engine
	Call    *call.Call
	Line    *Line
	Server  *scripted.Server
	Network *memnet.Network

	// RungAt is when an outgoing call began to ring, or nil.
	RungAt atomic.Pointer[time.Time]

	config Config
	log    lockedText

	mu         sync.Mutex
	queued     map[string][]scripted.Reply
	utterances []utterance
	asked      []Asked
	sessions   map[string][]int    // by agent
	drops      map[string][]func() // of the sessions on other servers, by agent
}

type utterance struct {
	text   string
	frames int
}

// Team loads a team from its text.
func Team(t testing.TB, text string) *agents.Team {
	t.Helper()
	team, err := agents.Parse("team.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return team
}

// Run starts a call, runs the test, hangs up and checks the call.
func Run(t *testing.T, config Config, test func(*Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.Format = cmp.Or(config.Format, audio.PCMU)
		r := &Rig{
			Store: &Store{}, T: t, Line: NewLine(config.Format), Network: memnet.New(), config: config,
			queued: map[string][]scripted.Reply{}, sessions: map[string][]int{}, drops: map[string][]func(){},
		}
		defer r.Network.Close()
		r.Server = scripted.New(scripted.Options{
			Script: r.Script, Transcribe: r.Transcribe, Profile: config.Profile,
			SetupFaults: r.faults, ConnectFaults: config.ConnectFaults, Record: true, AnyVoice: true,
		})
		defer r.Server.Close()
		r.Network.Serve("model", r.Server)
		if config.Webhook != nil {
			r.Network.Serve("hooks", config.Webhook)
		}

		if team := *config.Team; team.Detector == agents.DetectVoice && config.Options.VoiceModel == "" {
			team.Detector, config.Team = Detector, &team
		}
		options := config.Options
		options.OnlyNamedPrompts = !config.Prompts
		options.Team, options.Store, options.HTTPClient = config.Team, r.Store, r.Network.Client()
		options.Log, options.Models = zerolog.New(&r.log), map[string]llm.Model{}
		for _, m := range config.Team.Models {
			standard := openai.New(openai.Config{URL: "ws://model/v1/realtime", Model: m.Name, HTTPClient: r.Network.Client(), Warm: config.Warm})
			defer standard.Close()
			if options.Models[m.Name] = standard; config.Model != nil {
				options.Models[m.Name] = config.Model(r, m, standard)
			}
		}
		r.start(options)
		defer r.stop()
		test(r)
	})
}

func (r *Rig) start(options call.Options) {
	var err error
	if r.config.Outgoing {
		options.Dialer = firstDialer{r, options.Dialer}
	}
	if r.Engine, err = call.NewEngine(options); err != nil {
		r.T.Fatal(err)
	}
	time.Sleep(time.Second) // for the warm connections
	var leg call.Leg = r.Line
	if r.config.Leg != nil {
		leg = r.config.Leg(r.Line)
	}
	if r.config.Outgoing {
		r.Call, err = r.Engine.Dial(r.config.Request, 0)
	} else if r.config.Resume == nil {
		r.Call, err = r.Engine.Start(leg, r.config.Request)
	} else {
		var resumption call.Resumption
		r.Store, resumption = r.config.Resume.Fork()
		time.Sleep(time.Until(resumption.Events[len(resumption.Events)-1].Time) + time.Second) // each test's clock starts anew
		r.Call, err = r.Engine.Resume(leg, resumption)
	}
	if err != nil {
		r.T.Fatal(err)
	}
	if !r.config.Unconnected && !r.config.Outgoing {
		r.Line.Signal(call.Connected)
	}
}

// firstDialer gives an outgoing call the rig's line, and leaves its transfers to the test.
type firstDialer struct {
	rig  *Rig
	rest call.Dialer
}

func (d firstDialer) Dial(to, from string, format audio.Format) call.Leg {
	if d.rig.RungAt.CompareAndSwap(nil, new(time.Now())) {
		return d.rig.Line
	}
	return d.rest.Dial(to, from, format)
}

// MoreCalls starts others on the same engine, whose events are not kept. The test must hang them up.
func (r *Rig) MoreCalls(count int) (lines []*Line) {
	for i := range count {
		line := NewLine(r.config.Format)
		if _, err := r.Engine.Start(line, call.Request{ID: sideCall + strconv.Itoa(i)}); err != nil {
			r.T.Fatal(err)
		}
		line.Signal(call.Connected)
		lines = append(lines, line)
	}
	return lines
}

func (r *Rig) stop() {
	r.HangUp()
	if err := r.Engine.Shutdown(context.Background()); err != nil {
		r.T.Error(err)
	}
	time.Sleep(10 * time.Second) // for the news to reach the model
	synctest.Wait()
	r.checkPromises()
	if r.T.Failed() {
		r.T.Log(r.describe())
	}
}

// Ask has the caller say something, and waits until the call is at rest.
func (r *Rig) Ask(text string) {
	r.Speak(text, 400*time.Millisecond)
	r.Rest()
}

// Rest waits until nothing has been heard or written for a while.
func (r *Rig) Rest() { r.RestFor(2500 * time.Millisecond) }

// RestFor is Rest with the while given.
func (r *Rig) RestFor(quiet time.Duration) {
	for since := time.Now(); time.Since(since) < quiet; since = r.lastActivity(since) {
		time.Sleep(quiet - time.Since(since))
		synctest.Wait()
	}
}

func (r *Rig) lastActivity(since time.Time) time.Time {
	times := []time.Time{since}
	if heard := r.Line.Heard(); len(heard) > 0 {
		times = append(times, heard[len(heard)-1].End)
	}
	events := r.Events()
	return slices.MaxFunc(append(times, events[len(events)-1].Time), time.Time.Compare)
}

// Until waits for a condition.
func (r *Rig) Until(what string, holds func() bool) {
	r.T.Helper()
	for deadline := time.Now().Add(patience); !holds(); synctest.Wait() {
		if time.Now().After(deadline) {
			r.T.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Await waits for the first event of a type.
func (r *Rig) Await(eventType string) Event {
	r.T.Helper()
	r.Until(eventType, func() bool { return len(r.Events(eventType)) > 0 })
	return r.Events(eventType)[0]
}

// HangUp has the caller hang up, and waits for the call's end.
func (r *Rig) HangUp() {
	if r.neverRang() {
		r.Call.HangUp()
	} else if r.Line.Closes() == 0 {
		r.Line.Signal(call.HungUp)
	}
	<-r.Call.Done()
}

func (r *Rig) neverRang() bool { return r.config.Outgoing && r.RungAt.Load() == nil }

// Log is what the engine has logged.
func (r *Rig) Log() string {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.text.String()
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}
