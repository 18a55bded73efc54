package teamtest

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/live"
	"github.com/callengine/callengine/internal/template"
	"github.com/callengine/callengine/llm"
)

// replayedSound is how much of each reply a replay waits to hear, since nobody listens.
const replayedSound = 200 * time.Millisecond

// Stored is a stored call, as the turns of the file that [FromCall] writes.
type Stored struct {
	Turns []StoredTurn // the first is the start of the call

	team *Team
	id   string
	told *retelling
}

// StoredTurn is an input, and what followed from it.
type StoredTurn struct {
	Input  string // the key of its step, such as type or press
	Words  string // that step's value, as text
	Events []event.Payload
	// Answered says that an agent spoke or acted.
	Answered bool

	steps []*draftStep
}

// Retell makes a stored call ready for a team. The caller's words will be typed.
func (t *Team) Retell(events []call.Event) (*Stored, error) {
	told, err := retell(events)
	if err != nil {
		return nil, err
	}
	turns, late := make([]StoredTurn, told.turn+1), false
	at := 0
	for _, step := range told.steps {
		if step.agent == "" && slices.Contains(inputKeys, step.key) {
			if at++; step.key == "caller" {
				step.key = "type"
			}
			turns[at].Input, turns[at].Words = step.key, template.Format(step.value)
		} else if step.key == "expect" {
			continue
		} else {
			turns[at].Answered = true
		}
		turns[at].steps = append(turns[at].steps, step)
	}
	for _, f := range told.facts {
		turn := f.turn
		if arrival, ok := f.payload.(*event.AgentHandoff); ok { // it belongs with its cause
			if _, begun := traced[event.Handoff](told, arrival.HandoffID); begun != nil {
				turn = begun.turn
			}
			turns[turn].Answered = true
		}
		turns[turn].Events, late = append(turns[turn].Events, f.payload), late || f.start != nil
	}
	if !late { // held answers count the turns
		turns = joinUnanswered(turns)
	}
	return &Stored{Turns: turns, team: t, id: events[0].SessionID, told: told}, nil
}

// joinUnanswered makes one turn of words between which no agent got to reply.
func joinUnanswered(turns []StoredTurn) (joined []StoredTurn) {
	for _, turn := range turns {
		if last := len(joined) - 1; last >= 0 && joined[last].Input == "type" && !joined[last].Answered && turn.Input == "type" {
			turn.Words, turn.Events = joined[last].Words+" "+turn.Words, append(joined[last].Events, turn.Events...)
			turn.steps[0].value, joined = turn.Words, joined[:last]
		}
		joined = append(joined, turn)
	}
	return joined
}

var placeInFile = regexp.MustCompile(`(?m)^:\d+:\d+: `)

// test has so many turns, with or without what the models did in them.
func (s *Stored) test(turns int, withReplies bool) (*Test, error) {
	var steps []*draftStep
	for _, turn := range s.Turns[:turns] {
		for _, step := range turn.steps {
			if withReplies || step.agent == "" {
				steps = append(steps, step)
			}
		}
	}
	tests, err := (&loader{given: s.team}).read("", []byte(s.told.file(steps)))
	if err != nil {
		return nil, errors.New(placeInFile.ReplaceAllString(err.Error(), ""))
	}
	tests[0].request.ID = s.id
	return tests[0], nil
}

// LendEnvironment gives the variables that the team's requests read stand-ins,
// until restore. Stored calls are played within that.
func (t *Team) LendEnvironment() (restore func()) { return t.lendEnvironment(nil) }

// Replay gives so many turns to real models, for as long as each returns true.
func (s *Stored) Replay(ctx context.Context, models *live.Models, turns int, each func(turn int, events []event.Payload) bool) error {
	test, err := s.test(turns, false)
	if err != nil {
		return err
	}
	r, stopped := test.newRun(ctx), false
	r.afterTurn = func(turn int, events []call.Event) bool {
		stopped = !each(turn, payloadsOf(events)) || turn == turns-1
		return !stopped
	}
	r.playLive(Live{Models: models}, replayedSound)
	if failures := r.failures.all(); !stopped && ctx.Err() == nil {
		return errors.New(failures[len(failures)-1].Message)
	}
	return ctx.Err()
}

func payloadsOf(events []call.Event) (payloads []event.Payload) {
	facts, _ := readFacts(events) // the engine has just written them
	for _, f := range facts {
		payloads = append(payloads, f.payload)
	}
	return payloads
}

// Rehearse plays the call up to the end of a turn on scripted models, which do as
// the record says, and returns what the two agents of a handoff in that turn had.
func (s *Stored) Rehearse(models *live.Models, turn int, from, to *agents.Agent) (source, target live.View, err error) {
	test, err := s.test(turn+1, true)
	if err != nil {
		return source, target, err
	}
	r, arrived := test.newRun(context.Background()), false
	r.watch = &live.Watch{Stir: func(time.Duration) {}, Whose: func(model, voice string) (*agents.Agent, string) {
		agent, _ := s.team.whose(model, voice)
		return agent, voice
	}}
	r.afterTurn = func(index int, events []call.Event) bool {
		arrived = index == turn && slices.ContainsFunc(payloadsOf(events), func(p event.Payload) bool {
			arrival, ok := p.(*event.AgentHandoff)
			return ok && arrival.FromAgentName == from.Name && arrival.ToName == to.Name
		})
		return true
	}
	r.playScripted(func(name string, model llm.Model) llm.Model {
		traits := model.Traits()
		traits.HistoryLimit, traits.AudioHistory = models.ByName[name].Traits().HistoryLimit, false
		return r.watch.Wrap(name, model, traits)
	})
	source, _ = r.watch.Latest(from)
	if target, _ = r.watch.Latest(to); !arrived || target.Opening == nil {
		return source, target, errors.New("given the stored replies, this team does not make that handoff")
	}
	_, target.Setup.Voice = s.team.whose(to.Model.Name, target.Setup.Voice)
	return source, target, nil
}
