package live

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/callengine/callengine/llm"
)

const (
	lateUsageWait = 3 * time.Second
	noResult      = `{"note": "The result has not come yet. Go on with the caller."}`
)

// Opening is how an agent began.
type Opening struct {
	Words      string
	Tokens     int           // that it read for its first reply
	FirstSound time.Duration // from when the connection stood; in a text call, to the first word
}

// Open starts a session as a view's was started, and returns its first words. If
// it begins with tools, none is run: it is told to go on without their results.
func (m *Models) Open(ctx context.Context, model string, view View) (o Opening, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	events, began := make(chan llm.Event), time.Now()
	session := m.ByName[model].Open(func(event llm.Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	})
	defer session.Close()
	defer cancel() // before Close, which may wait for an event to be taken
	view.Talk = view.Talk[:view.Told]
	session.Prepare(view.Setup)
	for _, item := range view.Talk {
		session.Add(item)
	}
	session.Respond(*view.Opening)

	var calls []string
	var over <-chan time.Time
	late, retried := m.ByName[model].Traits().LateUsage, false
	count := func(usage llm.Usage) {
		m.Meter.add(usage, view.size())
		o.Tokens = cmp.Or(o.Tokens, usage.InputTokens, view.size()/bytesPerToken)
	}
	for {
		var event llm.Event
		select {
		case event = <-events:
		case <-over:
			event = llm.Usage{}
		case <-ctx.Done():
			return o, context.Cause(ctx)
		}
		switch e := event.(type) {
		case llm.Connected:
			began = time.Now()
		case llm.Audio:
			o.FirstSound = cmp.Or(o.FirstSound, max(time.Since(began), 1))
		case llm.Words:
			if o.Words += e.Text; view.Setup.TextOnly {
				o.FirstSound = cmp.Or(o.FirstSound, max(time.Since(began), 1))
			}
		case llm.ToolCalled:
			calls = append(calls, e.CallID)
		case llm.Lost:
			return o, e.Err
		case llm.Usage:
			if count(e); over != nil {
				return o, nil
			}
		case llm.ReplyDone:
			if !late && e.Err == nil {
				count(e.Usage)
			}
			switch o.Words = strings.TrimSpace(o.Words); {
			case e.Err != nil:
				return o, e.Err
			case o.FirstSound > 0 && late:
				over = time.After(lateUsageWait)
			case o.FirstSound > 0:
				return o, nil
			case retried:
				return o, errors.New("the model said nothing")
			default:
				for _, id := range calls {
					session.Answer(id, noResult)
				}
				retried = true
				session.Respond(llm.Prompt{Cue: view.Opening.Cue, NoTools: true})
			}
		}
	}
}
