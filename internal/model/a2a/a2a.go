// Package a2a lets an agent on another server take part in a call, over the
// A2A protocol. A model lends it ears and a voice, so that to the engine it is
// a session like any other. docs/remote-agents.md says what is sent.
package a2a

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/callengine/callengine/llm"
)

// reconnectGrace is how long a task outlives its last session, in case another
// comes to carry it on.
const reconnectGrace = 5 * time.Second

// Client holds the tasks of a node's calls. Its models share them, so that a
// task survives a fallback.
type Client struct {
	transport http.RoundTripper
	getenv    func(string) string

	mu    sync.Mutex
	tasks map[string]*task
}

// NewClient takes the way to remote agents, and the function that reads tokens.
func NewClient(transport http.RoundTripper, getenv func(name string) string) *Client {
	return &Client{transport: transport, getenv: getenv, tasks: map[string]*task{}}
}

// Wrap returns a model that is the given one, except for a setup with a Remote.
// One that is wrapped already stays as it is.
func (c *Client) Wrap(lender llm.Model) llm.Model {
	switch lender.(type) {
	case *model, StandIn:
		return lender
	}
	return &model{Model: lender, client: c}
}

// StandIn is a model that plays remote agents itself, as a script does.
type StandIn struct{ llm.Model }

// join finds or starts the task of one visit to a remote agent.
func (c *Client) join(remote *llm.Remote, s *session) (leave func()) {
	key := fmt.Sprint(remote.URL, " ", remote.ContextID, " ", remote.Metadata["handoff_id"])
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tasks[key]
	if t == nil {
		t = startTask(&link{transport: c.transport, url: remote.URL, token: c.getenv(remote.TokenEnv)}, remote.ContextID)
		c.tasks[key] = t
	}
	t.attach(s)
	return func() {
		t.detach(s)
		time.AfterFunc(reconnectGrace, func() { c.dropIfLeft(key, t) })
	}
}

func (c *Client) dropIfLeft(key string, t *task) {
	c.mu.Lock()
	left := c.tasks[key] == t && t.leftFor(reconnectGrace)
	if left {
		delete(c.tasks, key)
	}
	c.mu.Unlock()
	if left {
		t.abandon()
	}
}

// Close cancels the tasks that are unfinished.
func (c *Client) Close() {
	c.mu.Lock()
	tasks := c.tasks
	c.tasks = map[string]*task{}
	c.mu.Unlock()
	var cancelling sync.WaitGroup
	for _, t := range tasks {
		cancelling.Go(t.abandon)
	}
	cancelling.Wait()
}

type model struct {
	llm.Model
	client *Client
}

// Lender is the model that Wrap was given.
func Lender(wrapped llm.Model) llm.Model {
	if m, ok := wrapped.(*model); ok {
		return m.Model
	}
	return wrapped
}

func (m *model) Open(emit func(llm.Event)) llm.Session {
	f := &fork{model: m, emit: emit}
	f.Session = m.Model.Open(f.route)
	return f
}

// fork is the lender's session until a setup says that the agent is remote.
// The lender's session then becomes the remote one's ears.
type fork struct {
	llm.Session
	model  *model
	remote atomic.Pointer[session]

	mu   sync.Mutex // an event of the lender's may be under way as the remote session starts
	emit func(llm.Event)
	lost bool
}

func (f *fork) Prepare(setup llm.Setup) {
	if setup.Remote != nil && f.remote.Load() == nil {
		s := newSession(f.model, f.Session, setup.Remote, f.report)
		f.Session = s
		f.remote.Store(s)
	}
	f.Session.Prepare(setup)
}

// The engine calls these only if the lender's traits say that it follows.

func (f *fork) Commit(itemID string, continues bool) { f.follower().Commit(itemID, continues) }
func (f *fork) Clear()                               { f.follower().Clear() }
func (f *fork) Forget(itemID string)                 { f.follower().Forget(itemID) }
func (f *fork) Retract()                             { f.follower().Retract() }
func (f *fork) follower() llm.Follower               { return f.Session.(llm.Follower) }

func (f *fork) route(event llm.Event) {
	if s := f.remote.Load(); s != nil {
		s.hear(event)
	} else {
		f.report(event)
	}
}

func (f *fork) report(event llm.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.lost {
		_, f.lost = event.(llm.Lost)
		f.emit(event)
	}
}
