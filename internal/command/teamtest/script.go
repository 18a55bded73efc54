package teamtest

import (
	"errors"
	"slices"
	"sync"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/model/a2a"
	"github.com/callengine/callengine/internal/sim/scripted"
	"github.com/callengine/callengine/llm"
)

// Script has a node's models follow a conversation file, on one call at a time.
// Whatever the caller says moves it on by a turn.
type Script struct {
	// Models take the place of the team's.
	Models map[string]llm.Model
	// Close stops them.
	Close func()

	test     *Test
	director *director

	mu       sync.Mutex
	turn     int
	agent    string // who was last asked for a reply
	answered string // the caller's item that began the turn
}

// LoadScript reads the first conversation of a file, and changes the teams so that they need
// no key. The file is about the first team. The others' agents play the parts of their namesakes.
func LoadScript(path string, team *agents.Team, others ...*agents.Team) (*Script, error) {
	tests, err := load(path, &loader{given: markVoices(team)})
	if err != nil {
		return nil, err
	}
	s := &Script{test: tests[0], director: &director{team: tests[0].team}, Models: map[string]llm.Model{}}
	if !slices.ContainsFunc(s.test.turns, func(t *turn) bool { return len(t.replies) > 0 }) {
		return nil, errors.New(path + " has no `agent` step, so there is nothing for a model to follow")
	}
	var model llm.Model
	model, s.Close = connect(scripted.New(scripted.Options{Script: s.reply, Transcribe: s.transcribe, AnyVoice: true}))
	for _, other := range others {
		s.director.team.lendVoices(other)
		s.standIn(other, model)
	}
	s.standIn(team, model)
	s.goTo(0)
	return s, nil
}

func (s *Script) standIn(team *agents.Team, model llm.Model) {
	team.Summaries, team.Detector = nil, agents.DetectProvider
	for _, m := range team.Models {
		m.Provider, s.Models[m.Name] = "scripted", a2a.StandIn{Model: model}
	}
	for _, agent := range team.Agents {
		if agent.Remote != nil {
			agent.Remote.TokenEnv = ""
		}
	}
}

// Lines are what the file's caller says and types.
func (s *Script) Lines() (lines []string) {
	for _, t := range s.test.turns {
		if t.spoken && t.words != "" {
			lines = append(lines, t.words)
		}
	}
	return lines
}

// Request is how the file's call starts.
func (s *Script) Request() call.Request { return s.test.request }

// Notice takes the node's events, and starts again with each call.
func (s *Script) Notice(e call.Event) {
	if e.Type == (event.CallStarted{}).EventType() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.agent, s.answered = decode[event.CallStarted](e.Payload).Agent, ""
		s.goTo(0)
	}
}

// goTo past the last turn leaves the models with nothing to follow.
func (s *Script) goTo(index int) {
	if s.turn = index; index < len(s.test.turns) {
		s.director.cue(s.test.turns[index])
	} else {
		s.director.cue(&turn{})
	}
}

// nextSpoken is the next turn that the caller's words begin.
func (s *Script) nextSpoken() int {
	next := s.turn + 1
	for next < len(s.test.turns) && s.test.turns[next].words == "" && !s.test.turns[next].spoken {
		next++
	}
	return next
}

func (s *Script) transcribe(c scripted.Context, _ []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := s.nextSpoken(); next < len(s.test.turns) && s.test.turns[next].words != "" && !c.Seeded {
		return s.test.turns[next].words
	}
	return "(speech)"
}

func (s *Script) reply(c scripted.Context) scripted.Reply {
	agent := s.director.agentOf(c.Config)
	if agent == nil {
		return scripted.Generic(c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	turns, arrives := s.test.turns, agent.Name != s.agent
	s.agent = agent.Name
	if last := c.Last(); last.Kind == scripted.User && !arrives && !c.Cued && last.ID != s.answered {
		s.answered = last.ID
		s.goTo(s.nextSpoken())
	} else if next := s.turn + 1; arrives && s.director.spent() && next < len(turns) && turns[next].opensWith(agent) {
		s.goTo(next) // a key, an operator or a person has brought the agent in
	}
	parts, found := s.director.take(agent)
	if !found {
		return scripted.Generic(c)
	}
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].Length = 0 // as long as the words would take
	}
	return scripted.Do(parts...)
}

func (t *turn) opensWith(agent *agents.Agent) bool {
	return !t.spoken && len(t.replies) > 0 && t.replies[0].agent == agent
}

func (d *director) spent() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.next == len(d.turn.replies)
}

// take gives the turn's next reply, if it is that agent's.
func (d *director) take(agent *agents.Agent) (parts []scripted.Part, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.next == len(d.turn.replies) || d.turn.replies[d.next].agent != agent {
		return nil, false
	}
	d.next++
	return d.turn.replies[d.next-1].parts, true
}
