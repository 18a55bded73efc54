package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/callengine/callengine/call"
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/command/client"
	"github.com/callengine/callengine/internal/node/api"
	"github.com/callengine/callengine/internal/sim/caller"
	"github.com/callengine/callengine/internal/text/plural"
	"github.com/callengine/callengine/llm"
)

const (
	turnGap       = time.Second      // of quiet after an answer, in case more follows
	answerTimeout = 30 * time.Second // of quiet while an answer is owed
	endTimeout    = 5 * time.Second  // for call.ended to come after hanging up
)

var errCallOver = errors.New("the call is over")

// conversation plays the caller's part of one call, and prints the whole.
type conversation struct {
	api   *client.Client
	line  *caller.Call
	sound *recording
	out   io.Writer

	events    chan call.Event // closed when no more will come
	feedErr   error           // why, to be read after that
	lastEvent time.Time
	team      api.Team
	nameWidth int
	started   bool
	owed      bool // an agent has yet to answer
	asked     bool // the caller's latest words have been taken as a turn
	switching bool // a handoff is under way
	endReason string
}

func (c *conversation) run(ctx context.Context, team api.Team, turns []turn) error {
	c.introduce(team)
	// The feed outlives Ctrl-C, so that the end of the call is printed too.
	feeding, stopFeed := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFeed()
	c.events = make(chan call.Event)
	go c.feed(feeding)

	err := c.awaitAnswer(ctx)
	for ; err == nil && len(turns) > 0; turns = turns[1:] {
		if err = c.take(ctx, turns[0]); err == nil {
			err = c.awaitAnswer(ctx)
		}
	}
	c.line.Close()
	defer time.AfterFunc(endTimeout, stopFeed).Stop()
	for e := range c.events {
		c.show(e)
	}

	switch {
	case slices.Contains([]string{"model_error", "connection_lost", "node_lost", "internal"}, c.endReason):
		return fmt.Errorf("the call failed: %s", c.endReason)
	case !errors.Is(err, errCallOver):
		return err
	case c.endReason == "" && !errors.Is(c.feedErr, context.Canceled):
		return c.feedErr
	case c.endReason == "":
		return c.line.Err()
	case len(turns) > 0:
		c.print("", "The call ended with "+plural.Count(len(turns), "turn")+" still to say.")
	}
	return nil
}

func (c *conversation) introduce(team api.Team) {
	c.team, c.nameWidth, c.lastEvent = team, len("Caller"), time.Now()
	for _, agent := range team.Agents {
		c.nameWidth = min(max(c.nameWidth, len([]rune(agent.Name))), 20)
	}
	_, _ = fmt.Fprintln(c.out, "Call", safe(c.line.ID()))
	if team.Scripted && team.Example {
		_, _ = fmt.Fprintln(c.out, "The model is scripted, and understands nothing. Set OPENAI_API_KEY for a real one.")
	} else if team.Scripted {
		_, _ = fmt.Fprintln(c.out, "The team has a scripted model, which understands nothing.")
	}
	_, _ = fmt.Fprintln(c.out)
}

func (c *conversation) feed(ctx context.Context) {
	defer close(c.events)
	c.feedErr = c.api.Events(ctx, client.Query{SessionID: c.line.ID(), Follow: true}, func(e call.Event) error {
		c.events <- e
		return nil
	})
}

// take says one turn, and returns when it has been said.
func (c *conversation) take(ctx context.Context, t turn) error {
	c.asked = false
	if t.speech == nil {
		c.owed, c.lastEvent = true, time.Now()
		return c.api.Say(ctx, c.line.ID(), t.text)
	}
	c.sound.say(t.speech)
	c.owed = true
	sent := c.line.Play(t.speech)
	return c.showUntil(ctx, func() bool {
		c.lastEvent = time.Now()
		return len(sent) > 0
	})
}

// awaitAnswer returns when the agents have said all that they are going to.
func (c *conversation) awaitAnswer(ctx context.Context) error {
	var answered bool
	err := c.showUntil(ctx, func() bool {
		quiet := min(c.sound.quietFor(), time.Since(c.lastEvent))
		answered = c.started && !c.owed && !c.switching && quiet > turnGap && c.sound.flowing()
		return answered || quiet > answerTimeout
	})
	if err == nil && !answered {
		return fmt.Errorf("no answer came in %s", answerTimeout)
	}
	return err
}

func (c *conversation) showUntil(ctx context.Context, done func() bool) error {
	for ticks := time.Tick(50 * time.Millisecond); !done(); {
		select {
		case e, more := <-c.events:
			if !more {
				return errCallOver
			}
			c.show(e)
		case <-ticks:
		case <-c.line.Done():
			return errCallOver
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// show prints an event, and notes what it means for whose turn it is.
func (c *conversation) show(e call.Event) {
	c.lastEvent = time.Now()
	payload, _ := e.Decode() // what does not decode is passed over
	switch p := payload.(type) {
	case *event.CallStarted:
		c.started = true
		c.owed = slices.ContainsFunc(c.team.Agents, func(a api.Agent) bool { return a.Name == p.Agent && a.Greets })
	case *event.Message:
		switch {
		case p.Backchannel: // if that is all that the caller said, no answer will come
			c.owed = c.owed && c.asked
		case p.Role == llm.Caller:
			c.asked = true
		default:
			c.owed = c.owed && p.Interrupted
		}
		c.print(speakerOf(p), wordsOf(p))
	case *event.Handoff:
		c.switching = true
	case *event.AgentHandoff:
		c.switching, c.owed, c.asked = false, true, true
		c.print("", "» "+describe(e))
		if p.Summary != nil && *p.Summary != "" {
			c.print("", "» summary: "+*p.Summary)
		}
	case *event.AgentHandoffFailed:
		c.switching = false
		c.print("", "» "+describe(e))
	case *event.ToolCalled, *event.ModelError, *event.ModelReconnected, *event.CallAnswered, *event.CallTransfer, *event.CallSupervised, *event.CallResumed, *event.CallerQuiet:
		c.print("", "» "+e.Type+" "+describe(e))
	case *event.CallEnded:
		c.endReason = p.Reason
		c.print("", "» ended: "+describe(e))
	}
}

func (c *conversation) print(speaker, text string) {
	_, _ = fmt.Fprintf(c.out, "%*s  %s\n", c.nameWidth, safe(speaker), safe(text))
}
