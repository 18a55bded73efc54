// Package call runs calls: it joins a caller's line to one agent's model after
// another, and writes events that say what happened.
//
// One goroutine owns each call. It never waits for I/O and all audio passes
// through it, so the line changes hands between two frames, with no lock.
package call

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/line"
	"github.com/callengine/callengine/call/internal/session"
	"github.com/callengine/callengine/call/internal/values"
	"github.com/callengine/callengine/internal/line/destination"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sound/voicemodel"
	"github.com/callengine/callengine/llm"
)

// The methods of [Engine] and [Call] return errors that wrap these.
var (
	ErrFull         = errors.New("the engine is carrying as many calls as it may")
	ErrDraining     = errors.New("the engine is shutting down")
	ErrEnded        = errors.New("the call has ended")
	ErrBusy         = errors.New("the call is busy")
	ErrLimit        = errors.New("the call is at its limit of handoffs")
	ErrUnknownAgent = errors.New("no such agent")
	ErrInvalid      = errors.New("invalid request")
	ErrUnknownTeam  = errors.New("no such team")
	ErrRule         = errors.New("that could break a rule of the team")
	ErrTooLarge     = values.ErrTooLarge
	ErrDestination  = destination.ErrNotAllowed
	ErrDialRate     = errors.New("the engine is placing calls as fast as it may")
)

// Options configure an [Engine]. Team, Models and Store are required.
type Options struct {
	Team       *agents.Team
	Models     map[string]llm.Model // by the names of the team's models
	Others     []Staff              // more teams, or versions of Team; see [Engine.SetTeams]
	Store      Store
	Log        zerolog.Logger
	HTTPClient *http.Client // for `http` operations, MCP servers and remote agents
	Dialer     Dialer       // for [Engine.Dial], and `transfer` operations that ring someone
	Recorder   Recorder
	// Tools gives tools of the team a Go function, by their names.
	Tools map[string]ToolFunc
	// Recall finds what the first agent of a call is told of the caller's earlier
	// ones, if its `conversation` asks for that. The call waits 300 ms at most.
	// The contact and the number come apart, since a caller can choose their number.
	Recall func(ctx context.Context, agent *agents.Agent, contact, from string) []llm.Item
	// Awake is called before a call acts on any input. If the process has stood
	// still, it may wait to learn which calls other nodes have taken, and Abandon them.
	Awake func()
	// VoiceModel is the path of Silero VAD's silero_vad.onnx, for the detector
	// `voice`. NewEngine fails if it is not that. Empty or "none" is no model, and
	// fetches nothing; a server asks for the fetch with an internal value.
	VoiceModel string

	// StateKey seals the sensitive values in the state that is stored for another
	// node. Nodes must share it. With none, whoever reads the store can unseal them.
	StateKey string

	// AllowDestinations are the starts of numbers, such as "+1415", and the SIP hosts that
	// [Engine.Dial] may ring, and a transfer whose `to` reads the call's values.
	AllowDestinations []string
	// DialRate is how many calls [Engine.Dial] may place in a minute; 120 if zero.
	DialRate int

	// OnlyNamedPrompts is for scripted tests. The engine then checks on a quiet caller,
	// says goodbye and plays the working sound only if the team file names their setting.
	OnlyNamedPrompts bool
	// ClockShift is added to system_vars.now, for a test that plays a call of another time.
	ClockShift time.Duration

	HideValues  bool          // leave values out of the trace
	MaxDuration time.Duration // of a call; 4 hours if zero
	IdleTimeout time.Duration // with nobody speaking; 2 minutes if zero
	MaxCalls    int           // at once; no limit if zero
}

// Request describes a new call.
type Request struct {
	ID       string // made up if empty
	Team     string // a name; if empty, the team that answers To, or the first
	Agent    string // if empty, the one that answers To, or the team's entry
	Userdata map[string]any
	Channel  string // the kind of line, such as "webrtc"
	Contact  string // who the caller is from one call to the next
	By       string // who starts it, for call.started; see [Call.By]
	From, To string // the numbers, on a line that has them
	// CallID is the network's name for the call: the SIP Call-ID, or Twilio's CallSid.
	CallID string
	// Headers are what the far side claims about the call, by lower-case name.
	Headers map[string]string
}

// Engine starts calls and keeps track of them. Any goroutine may use it.
type Engine struct {
	options    Options
	startedAt  time.Time
	voice      *voicemodel.Source
	clips      *clips.Cache
	remotes    *a2a.Client
	exchange   exchange
	shared     session.Shared
	lateFrames atomic.Int64
	running    sync.WaitGroup

	roster atomic.Pointer[roster]

	mu       sync.Mutex
	calls    map[string]*Call
	draining bool
}

// NewEngine makes an engine that is ready for calls.
func NewEngine(options Options) (*Engine, error) {
	if options.Store == nil {
		return nil, errors.New("an engine needs a store")
	}
	options.MaxDuration = cmp.Or(options.MaxDuration, 4*time.Hour)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 2*time.Minute)
	exchange, err := newExchange(options)
	if err != nil {
		return nil, err
	}
	voice, err := voicemodel.Open(options.VoiceModel, options.Log)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, voice: voice, exchange: exchange, startedAt: time.Now(), calls: map[string]*Call{}, remotes: a2a.NewClient(http.DefaultTransport, os.Getenv)}
	if client := options.HTTPClient; client != nil && client.Transport != nil {
		e.remotes = a2a.NewClient(client.Transport, os.Getenv)
	}
	if err := e.SetTeams(append([]Staff{{options.Team, options.Models}}, options.Others...)...); err != nil {
		return nil, err
	}
	e.clips = clips.NewCache(options.Log)
	return e, nil
}

// Admit returns the error that Start would return now, so that a call can be
// refused before its line is set up.
func (e *Engine) Admit(request Request) error {
	if _, err := cleanUserdata(request.Userdata); err != nil {
		return err
	}
	if _, _, err := e.roster.Load().assign(request); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.admit(request.ID)
}

func (e *Engine) admit(id string) error {
	switch {
	case e.draining:
		return ErrDraining
	case e.options.MaxCalls > 0 && len(e.calls) >= e.options.MaxCalls:
		return ErrFull
	case e.calls[id] != nil:
		return fmt.Errorf("%w: a call has the id %q already", ErrInvalid, id)
	}
	return nil
}

func findAgent(team *agents.Team, name string) (*agents.Agent, error) {
	if agent := team.Agent(name); agent != nil {
		return agent, nil
	}
	return nil, fmt.Errorf("%w: the team has none called %.80q", ErrUnknownAgent, name)
}

// Start runs a call on a line, which the call will close. After an error the
// line is still the caller's to close.
func (e *Engine) Start(leg Leg, request Request) (*Call, error) { return e.start(leg, request, nil) }

// start takes an order if the engine is to place the call.
func (e *Engine) start(leg Leg, request Request, order *dialOrder) (*Call, error) {
	userdata, err := cleanUserdata(request.Userdata)
	if err != nil {
		return nil, err
	}
	request.ID, request.Userdata = cmp.Or(request.ID, strings.ToLower(rand.Text())), userdata

	routed := request
	if order != nil { // the team's own number is the one that it rings from
		routed.To = request.From
	}
	s, entry, err := e.roster.Load().assign(routed)
	if err != nil {
		return nil, err
	}
	if entry.Private && line.TextOnly(leg) {
		return nil, fmt.Errorf("%w: %s is private, and so cannot take a text call, whose words are all events", ErrInvalid, entry.Name)
	}
	c, err := e.enrol(func() (*Call, error) {
		if err := e.admit(request.ID); err != nil {
			return nil, err
		}
		if order != nil && !e.exchange.rate.Allow() {
			return nil, ErrDialRate
		}
		return newCall(e, s, leg, request, e.options.Store.Open(request.ID, s.sensitiveNames), 0), nil
	})
	if err != nil {
		return nil, err
	}
	if order != nil {
		c.opening = order.opening(c)
	}
	c.open(request, entry) // here, so that the call is in the store before anyone is told its id
	go e.run(c, c.arbiter.EnterFirst)
	return c, nil
}

// enrol counts a call that create admits and makes, which it does under the lock.
// Work that grows with the call's values comes afterwards, and holds up no other.
func (e *Engine) enrol(create func() (*Call, error)) (*Call, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c, err := create()
	if err == nil {
		e.calls[c.id] = c
		e.running.Add(1)
	}
	return c, err
}

func (e *Engine) run(c *Call, begin func()) {
	defer e.running.Done()
	c.run(begin)
	e.mu.Lock()
	delete(e.calls, c.id)
	e.mu.Unlock()
	c.loop.Close()
}

// nextBeat is when a call that connects now starts its clock. Calls share a few
// beats in each frame, so that one wake-up of the process serves many.
func (e *Engine) nextBeat(now time.Time) time.Time {
	const beat = audio.FrameDuration / 4
	return e.startedAt.Add((now.Sub(e.startedAt) + beat - 1).Truncate(beat))
}

// Call finds a call that this engine is running, or returns nil.
func (e *Engine) Call(id string) *Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.calls[id]
}

// Active is the number of calls that are running.
func (e *Engine) Active() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.calls)
}

// LateFrames counts the frames, of all calls so far, that were played more than
// a frame's length after they were due.
func (e *Engine) LateFrames() int64 { return e.lateFrames.Load() }

// EarlyReplies counts the replies, of all calls so far, that were asked for before
// the caller's turn had ended, and those of them that were dropped.
func (e *Engine) EarlyReplies() (asked, dropped int64) {
	return e.shared.Guesses.Asked.Load(), e.shared.Guesses.Dropped.Load()
}

// Shutdown stops taking calls and waits for those that are running. If ctx ends
// first it hangs them up, waits for that, and returns the context's error.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.mu.Lock()
	e.draining = true
	e.mu.Unlock()

	stop := context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, c := range e.calls {
			go c.hangUp(endShutdown)
		}
	})
	busy := e.Active() > 0
	e.running.Wait()
	e.voice.Close()
	e.clips.Close()
	e.remotes.Close()
	for _, s := range *e.roster.Load() {
		s.shelf.Close()
	}
	if !stop() && busy {
		return ctx.Err()
	}
	return nil
}
