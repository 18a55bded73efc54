package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/callengine/callengine/agents"
	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/llm"
)

// The two agents stand in for the team's, whose operations must not run.
const (
	source, target = "Front desk", "Billing"
	pairFile       = `
models: {main: {provider: scripted}}
agents:
  - name: ` + source + `
    greeting: Hello.
    instructions: You answer the phone for a shop. Hand any question about a charge to ` + target + ` at once, without a word.
    handoffs: [{name: ` + target + `, description: "charges, payments and refunds", context: %s}]
  - name: ` + target + `
    instructions: You handle billing for a shop. In one short sentence, name the thing that the caller was charged for.
`
	complaint = "I was charged twice for a " + topic + ". Please put me through to billing."

	// enoughSpeech is how much of a reply is listened to, since a weak model may ramble.
	enoughSpeech = 8 * time.Second
)

// handoff places a call on the real engine, with the team's limits and voices.
func (t *trial) handoff(policy agents.Policy) (Check, error) {
	pair, err := agents.Parse("check.yaml", fmt.Appendf(nil, pairFile, policy))
	if err != nil {
		return Check{}, err
	}
	pair.Limits, pair.Detector = t.team.Limits, t.team.Detector
	pair.Limits.MaxHandoffs = 1
	for i, agent := range pair.Agents {
		agent.Voices = map[string]string{"main": t.voice(i)}
	}
	c := newCaller(t.ctx, t.patience)
	engine, err := call.NewEngine(call.Options{
		Team: pair, Models: map[string]llm.Model{"main": &t.meter}, Store: c, Log: zerolog.Nop(),
		OnlyNamedPrompts: true, IdleTimeout: 2 * t.patience,
	})
	if err != nil {
		return Check{}, err
	}
	if c.call, err = engine.Start(c, call.Request{Channel: "check"}); err != nil {
		return Check{}, err
	}
	chosen, err := c.beHandedOff(policy)
	c.call.HangUp()
	_ = engine.Shutdown(context.Background()) // it fails only if its context ends
	if err != nil {
		return Check{}, err
	}
	return t.judgeHandoff(c.seen(), policy, chosen), nil
}

// beHandedOff reports whether the model chose the handoff. If it does not, an
// operator's still shows whether the provider can take one.
func (c *caller) beHandedOff(policy agents.Policy) (chosen bool, err error) {
	if err := c.until("the greeting", func(s seen) bool { return s.played > 0 }); err != nil {
		return false, err
	}
	if err := c.call.Say(complaint); err != nil && !errors.Is(err, call.ErrEnded) { // the next wait says why it ended
		return false, err
	}
	// A model may speak before it calls the tool, so it has declined only once it has been quiet a while.
	const quiet = 2 * time.Second
	err = c.until("the handoff", func(s seen) bool {
		return s.handoff != nil || s.answered && s.quiet > quiet || s.played > 3*enoughSpeech
	})
	if chosen = c.seen().handoff != nil; err == nil && !chosen {
		request := call.HandoffRequest{Name: target, Context: string(policy)}
		if policy == agents.Summary {
			request.Summary = complaint
		}
		if err = c.call.Handoff(request); errors.Is(err, call.ErrBusy) || errors.Is(err, call.ErrLimit) {
			chosen, err = true, nil // the model's own was under way
		}
	}
	if err != nil {
		return false, err
	}
	return chosen, c.until("the next agent's first words", func(s seen) bool {
		return s.opening != "" || s.handoff != nil && s.played-s.playedBefore > enoughSpeech
	})
}

func (t *trial) judgeHandoff(s seen, policy agents.Policy, chosen bool) Check {
	h := s.handoff
	if policy == agents.Summary && chosen && !h.SummaryFallback && h.TimingsMS.Arguments != nil {
		t.timings.summary = append(t.timings.summary, time.Duration(*h.TimingsMS.Arguments)*time.Millisecond)
	}
	opening := strings.TrimSpace(s.opening)
	c := Check{Status: OK, Detail: fmt.Sprintf("of silence, then %.100q", opening)}
	switch {
	case !chosen:
		c = disobeyed("it did not hand off, so the check did, and the next agent said %.100q", opening)
	case h.SummaryFallback:
		c = disobeyed("it handed off with no summary")
	case policy != agents.None && !mentionsTopic(opening):
		c = disobeyed("the next agent was to name the caller's %s, and said %.100q", topic, opening)
	}
	c.MS = h.SilenceMS
	return c
}

// seen is what a call has come to.
type seen struct {
	played, quiet time.Duration // of the agents' sound, and since the last of it
	playedBefore  time.Duration // the handoff
	asked         bool          // the complaint has been made
	answered      bool          // by the source, in words
	handoff       *event.AgentHandoff
	opening       string // the target's
	modelError    string // the latest
	failure       error
}

func (s *seen) note(payload event.Payload) {
	switch e := payload.(type) {
	case *event.Message:
		s.answered = s.answered || s.asked && e.Role == llm.Agent && !e.Interrupted
		s.asked = s.asked || e.Role == llm.Caller
		if e.Agent == target && e.Role == llm.Agent {
			s.opening += e.Text + " "
		}
	case *event.AgentHandoff:
		s.handoff, s.playedBefore = e, s.played
	case *event.ModelError:
		s.modelError = e.Reason
	case *event.AgentHandoffFailed:
		s.failure = errors.New(strings.TrimSuffix(fmt.Sprintf("the handoff failed (%s, at %s): %s", e.Reason, e.Phase, e.Detail), ": "))
	case *event.CallEnded:
		if s.failure == nil {
			s.failure = fmt.Errorf("the call ended (%s)", e.Reason)
		}
	}
}

func (s *seen) play(frame []byte) {
	if s.quiet += audio.FrameDuration; frame != nil {
		s.played, s.quiet = s.played+audio.FrameDuration, 0
	}
}
