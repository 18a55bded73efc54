package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/internal/text/plural"
	"github.com/callengine/callengine/llm"
)

const (
	brief        = "You answer the phone for a shop. Answer in one short sentence."
	historyItems = 8 // llm/openai would send more as one item
)

var greet = llm.Prompt{Cue: "Greet the caller in five words.", NoTools: true}

// trial is the checks of one entry, under way.
type trial struct {
	subject
	ctx      context.Context
	patience time.Duration
	speech   time.Duration // see Options
	tell     func(Check)

	meter   meter
	timings timings
	voices  []string // that have been heard to work
}

func (t *trial) run() {
	if !t.connection() {
		t.skip("the rest", "nothing else can be tried until that is mended")
		return
	}
	for _, agent := range t.agents {
		t.check("agent "+agent.Name, agent, func(s *talk) (Check, error) { return t.agent(s, agent) })
	}
	if t.entry.Cascade != nil && len(t.agents) > 0 && len(t.voices) == 0 { // it has no voice of its own
		t.skip("the rest", "no agent could speak")
		return
	}
	canHear := t.hearing()
	t.check("tool call", nil, t.toolCall)
	if canHear {
		t.check("barge-in", nil, t.bargeIn)
	} else {
		t.skip("barge-in", "it needs a spoken turn")
	}
	if t.entry.Cascade == nil && t.entry.Provider != "gemini" { // those acknowledge no history
		t.check("history", nil, t.history)
	}
	for _, policy := range t.policies {
		c, err := t.handoff(policy)
		t.conclude("handoff, "+string(policy), nil, c, err)
	}
}

func (t *trial) engineTurns() bool {
	return t.team.Detector != agents.DetectProvider && t.meter.Traits().Follows
}

// voice is the nth that works, or the provider's default.
func (t *trial) voice(n int) string {
	if len(t.voices) == 0 {
		return ""
	}
	return t.voices[n%len(t.voices)]
}

// inSession gives a step a session. Like a call, it waits out a rate limit.
func (t *trial) inSession(step func(*talk) error) error {
	for giveUp := time.Now().Add(t.team.Limits.ModelWait); t.ctx.Err() == nil; {
		s := t.open()
		err := step(s)
		s.close()
		busy, isBusy := errors.AsType[*llm.BusyError](err)
		if !isBusy || time.Until(giveUp) < max(busy.Wait, time.Second) {
			return err
		}
		select {
		case <-time.After(max(busy.Wait, time.Second)):
		case <-t.ctx.Done():
		}
	}
	return t.ctx.Err()
}

// check runs a step and tells of it. The agent is nil unless the step uses one's configuration.
func (t *trial) check(name string, agent *agents.Agent, step func(*talk) (Check, error)) {
	var c Check
	err := t.inSession(func(s *talk) (err error) {
		c, err = step(s)
		return err
	})
	t.conclude(name, agent, c, err)
}

func (t *trial) conclude(name string, agent *agents.Agent, c Check, err error) {
	switch {
	case errors.Is(err, errSilent):
		c = disobeyed("it was asked to speak, and did not")
	case err != nil:
		c = Check{Status: Failed, Detail: err.Error(), Advice: t.advise(err, agent)}
	}
	c.Name = name
	t.tell(c)
}

func (t *trial) skip(name, why string) { t.tell(Check{Name: name, Status: Skipped, Detail: why}) }

func passed(took time.Duration, format string, args ...any) Check {
	return Check{Status: OK, MS: ms(took), Detail: fmt.Sprintf(format, args...)}
}

func disobeyed(format string, args ...any) Check {
	return Check{
		Status: Warning, Detail: "the provider works, but the model did not do as asked: " + fmt.Sprintf(format, args...),
		Advice: "Try a stronger model, or place a call to see whether your own instructions fare better.",
	}
}

// connection tries the entry with nothing of any agent's, so that what fails later is known to be the agent's.
func (t *trial) connection() (works bool) {
	var c Check
	err := t.inSession(func(s *talk) (err error) {
		if t.entry.Cascade != nil {
			c, err = t.firstRequest(s)
		} else {
			c, err = t.firstSocket(s)
		}
		return err
	})
	switch {
	case err == nil:
		t.tell(Check{Name: "key", Status: OK, Detail: "not refused"})
	case causeOf(err) == badKey:
		t.conclude("key", nil, c, err)
		return false
	}
	t.conclude("connection", nil, c, err)
	return err == nil
}

func (t *trial) firstSocket(s *talk) (Check, error) {
	started := time.Now()
	_, connected, err := await[llm.Connected](s, 0, "a connection")
	if err != nil {
		return Check{}, err
	}
	roundTrip, err := s.prepare(llm.Setup{Instructions: brief})
	if err != nil {
		return Check{}, err
	}
	t.timings.connect, t.timings.roundTrip = []time.Duration{connected.Sub(started)}, []time.Duration{roundTrip}
	return passed(connected.Sub(started), "to connect, and %d ms more to accept a configuration", *ms(roundTrip)), nil
}

// firstRequest is for a cascade, which reaches no server until it needs a reply.
func (t *trial) firstRequest(s *talk) (Check, error) {
	setup := llm.Setup{Instructions: brief}
	if len(t.agents) > 0 {
		setup.Voice = t.agents[0].Voices[t.entry.Name]
	}
	if _, err := s.prepare(setup); err != nil {
		return Check{}, err
	}
	_, wait, err := s.ask(greet)
	if errors.Is(err, errSilent) || err != nil && len(t.agents) > 0 && causeOf(err) == badVoice { // the agent's own check will say so
		return Check{Status: OK, Detail: "llm answers"}, nil
	}
	return passed(wait, "to a first sound from llm and tts"), err
}

// start prepares a session with a voice that works.
func (t *trial) start(s *talk, setup llm.Setup) error {
	setup.Instructions, setup.Voice = cmp.Or(setup.Instructions, brief), cmp.Or(setup.Voice, t.voice(0))
	roundTrip, err := s.prepare(setup)
	if err == nil && t.entry.Cascade == nil {
		t.timings.roundTrip = append(t.timings.roundTrip, roundTrip)
	}
	return err
}

func (t *trial) agent(s *talk, agent *agents.Agent) (Check, error) {
	setup := t.setupOf(agent)
	if _, err := s.prepare(setup); err != nil {
		return Check{}, err
	}
	_, wait, err := s.ask(greet)
	if err == nil || errors.Is(err, errSilent) {
		t.voices = append(t.voices, setup.Voice)
	}
	if err != nil {
		return Check{}, err
	}
	t.timings.firstAudio = append(t.timings.firstAudio, wait)
	return passed(wait, "to its first sound, in %s, with %s", describeVoice(setup.Voice), plural.Count(len(setup.Tools), "tool")), nil
}

func describeVoice(voice string) string {
	if voice == "" {
		return "the default voice"
	}
	return "the voice " + voice
}

func (t *trial) history(s *talk) (Check, error) {
	setup := llm.Setup{Instructions: brief, Voice: t.voice(0)}
	for i := range historyItems {
		item := llm.Item{ID: fmt.Sprint("earlier_", i), Role: llm.Caller, Text: "Is the shop open today?"}
		if i%2 == 1 {
			item.Role, item.Speaker, item.Text = llm.Agent, "Front desk", "Yes, until six."
		}
		setup.History = append(setup.History, item)
	}
	took, err := s.prepare(setup)
	if err == nil {
		t.timings.history = append(t.timings.history, took)
	}
	return passed(took, "to accept %d earlier messages", historyItems), err
}
