package live

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/internal/text/quote"
	"github.com/callengine/callengine/llm"
)

// retryWait outlasts the engine's pause before it tries a model again.
const retryWait = 3 * time.Second

// Watch sees all that passes between one call and its models.
type Watch struct {
	Meter *Meter // may be nil
	// Whose tells a session's agent, or nil, by the voice that it was given. It also
	// returns the voice that the model is to get.
	Whose func(model, voice string) (*agents.Agent, string)
	// Stir is told that the call will be busy for at least so long.
	Stir func(time.Duration)
	// Brief, unless zero, is how much of the sound of each spoken item is passed on.
	Brief time.Duration

	mu       sync.Mutex
	sessions []*session
	replies  []*Reply
}

// Reply is what an agent's model did in one response.
type Reply struct {
	Agent *agents.Agent
	Spoke bool
	Calls []ToolCall

	retracted bool
}

// ToolCall has a model's arguments as they came.
type ToolCall struct{ Name, Arguments string }

// View is what one session has had.
type View struct {
	Agent *agents.Agent
	Setup llm.Setup  // the latest
	Talk  []llm.Item // since the setup's history: what it was told, heard and said
	// Results are those of its tools, and Earlier is text that a later setup replaced.
	Results, Earlier []string
	// Opening is the first request for a reply, and Told how much of Talk came before it.
	Opening *llm.Prompt
	Told    int
}

// Wrap returns a model that is watched. The engine gives it remote agents' sessions too.
func (w *Watch) Wrap(name string, model llm.Model, traits llm.Traits) llm.Model {
	return a2a.StandIn{Model: watched{w, name, model, traits}}
}

// Busy reports whether any session owes the call something.
func (w *Watch) Busy() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.sessions, func(s *session) bool {
		return !s.closed && (s.preparing || s.asked || s.reply != nil || s.awaited != "")
	})
}

// TakeReplies returns those that have ended since it was last called, and stand.
func (w *Watch) TakeReplies() (replies []Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.replies {
		if !r.retracted && r.Agent != nil {
			replies = append(replies, *r)
		}
	}
	w.replies = nil
	return replies
}

// Latest is the view of an agent's latest session.
func (w *Watch) Latest(agent *agents.Agent) (view View, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range slices.Backward(w.sessions) {
		if view = s.view; view.Agent == agent {
			view.Talk = slices.Clone(view.Talk)
			return view, true
		}
	}
	return View{}, false
}

type watched struct {
	watch  *Watch
	name   string
	model  llm.Model
	traits llm.Traits
}

func (m watched) Traits() llm.Traits { return m.traits }

func (m watched) Open(emit func(llm.Event)) llm.Session {
	s := &session{watched: m, played: map[string]int{}}
	s.change(func() { m.watch.sessions = append(m.watch.sessions, s) })
	s.Session = m.model.Open(func(event llm.Event) {
		pass := true
		if s.change(func() { pass = s.note(event) }); pass {
			emit(event)
		}
	})
	return s
}

// session is guarded by its watch's lock.
type session struct {
	llm.Session
	watched

	view                     View
	preparing, asked, closed bool
	awaited                  string // the item whose transcript is due
	reply, latest            *Reply // being made, and last begun
	stopping                 bool   // the reply being made has been cancelled
	unwanted                 bool   // a reply was retracted before it began
	tools                    map[string]string
	played                   map[string]int // bytes, by item
}

func (s *session) change(do func()) {
	s.watch.Stir(0)
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	do()
}

// note reports whether the engine is to have the event.
func (s *session) note(event llm.Event) bool {
	if s.closed {
		return true
	}
	switch e := event.(type) {
	case llm.Ready:
		s.preparing = false
	case llm.SpeechStopped:
		s.awaited = e.ItemID
	case llm.Transcript:
		if s.awaited == e.ItemID {
			s.awaited = ""
		}
		s.item(e.ItemID, llm.Caller).Text = e.Text
	case llm.ReplyStarted:
		s.reply, s.tools = &Reply{Agent: s.view.Agent, retracted: s.unwanted}, map[string]string{}
		s.latest, s.asked, s.stopping, s.unwanted = s.reply, s.asked && s.unwanted, false, false
	case llm.Words:
		s.item(e.ItemID, llm.Agent).Text += e.Text
	case llm.Audio:
		before := s.played[e.ItemID]
		s.played[e.ItemID], s.reply.Spoke = before+len(e.Data), true
		return s.watch.Brief == 0 || before < s.view.Setup.Format.Size(s.watch.Brief)
	case llm.ToolStarted:
		s.tools[e.CallID] = e.Name
	case llm.ToolCalled:
		s.reply.Calls = append(s.reply.Calls, ToolCall{s.tools[e.CallID], e.Arguments})
	case llm.ReplyDone:
		if s.traits.LateUsage {
			s.count(e.Usage, 0)
		} else if e.Err == nil {
			s.count(e.Usage, s.view.size())
		}
		s.endReply()
		s.failed(e.Err)
	case llm.Usage:
		s.count(e, 0)
	case llm.Lost:
		s.closed = true
		s.failed(e.Err)
	}
	return true
}

func (s *session) endReply() {
	if s.reply != nil {
		s.watch.replies, s.reply = append(s.watch.replies, s.reply), nil
	}
}

func (s *session) count(usage llm.Usage, size int) {
	if s.watch.Meter != nil {
		s.watch.Meter.add(usage, size)
	}
}

func (s *session) failed(err error) {
	if busy, ok := errors.AsType[*llm.BusyError](err); ok {
		s.watch.Stir(min(busy.Wait, time.Minute) + retryWait)
	} else if err != nil {
		s.watch.Stir(retryWait)
	}
}

func (s *session) item(id string, role llm.Role) *llm.Item {
	talk := &s.view.Talk
	for i := range slices.Backward(*talk) {
		if (*talk)[i].ID == id {
			return &(*talk)[i]
		}
	}
	*talk = append(*talk, llm.Item{ID: id, Role: role})
	return &(*talk)[len(*talk)-1]
}

// size is in bytes of all the text that a model reads.
func (v View) size() int {
	size := len(v.Setup.Instructions)
	for _, tool := range v.Setup.Tools {
		size += len(tool.Name) + len(tool.Description) + len(template.Format(tool.Parameters))
	}
	for _, item := range slices.Concat(v.Setup.History, v.Talk) {
		size += len(item.Text)
	}
	return size
}

func (s *session) Prepare(setup llm.Setup) {
	agent, voice := s.watch.Whose(s.name, setup.Voice)
	if _, recites := quote.Recited(setup.Instructions); recites {
		agent = nil
	}
	setup.Voice = voice
	s.change(func() {
		v := &s.view
		s.preparing = s.preparing || v.Setup.Format == 0 // a later one may be ignored
		v.Earlier = append(v.Earlier, v.Setup.Instructions)
		for _, item := range v.Setup.History {
			v.Earlier = append(v.Earlier, item.Text)
		}
		v.Agent, v.Setup = agent, setup
	})
	s.Session.Prepare(setup)
}

func (s *session) Add(item llm.Item) {
	s.change(func() { s.view.Talk = append(s.view.Talk, item) })
	s.Session.Add(item)
}

func (s *session) Answer(callID, result string) {
	s.change(func() { s.view.Results = append(s.view.Results, result) })
	s.Session.Answer(callID, result)
}

func (s *session) Respond(prompt llm.Prompt) {
	s.change(func() {
		if s.asked = s.reply == nil || s.stopping; s.view.Opening == nil {
			s.view.Opening, s.view.Told = &prompt, len(s.view.Talk)
		}
	})
	s.Session.Respond(prompt)
}

func (s *session) Cancel() {
	s.change(func() { s.asked, s.stopping = false, true })
	s.Session.Cancel()
}

func (s *session) Close() {
	s.change(func() {
		if s.closed = true; s.reply != nil { // its end will not come, though it is paid for
			s.count(llm.Usage{}, s.view.size())
			s.watch.replies = append(s.watch.replies, s.reply)
		}
	})
	s.Session.Close()
}

// The engine calls these only if the traits say that the model follows.

func (s *session) Clear() { s.Session.(llm.Follower).Clear() }

func (s *session) Commit(itemID string, continues bool) {
	s.change(func() { s.awaited = itemID })
	s.Session.(llm.Follower).Commit(itemID, continues)
}

func (s *session) Forget(itemID string) {
	s.change(func() { s.awaited = "" })
	s.Session.(llm.Follower).Forget(itemID)
}

func (s *session) Retract() {
	s.change(func() {
		if s.unwanted = s.asked; !s.asked && s.latest != nil {
			s.latest.retracted = true
		}
		s.asked, s.stopping = false, true
	})
	s.Session.(llm.Follower).Retract()
}
