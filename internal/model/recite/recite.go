// Package recite has a model make one reply in a session of its own. A model
// that has a conversation is apt to answer a text, and not to read it out.
package recite

import (
	"context"

	"github.com/callengine/callengine/llm"
)

// Once gives each event before the reply's end to take, and returns that end.
// The error is that of a lost session, or of ctx.
func Once(ctx context.Context, model llm.Model, setup llm.Setup, take func(llm.Event)) (llm.ReplyDone, error) {
	ctx, cancel := context.WithCancel(ctx)
	events := make(chan llm.Event)
	session := model.Open(func(event llm.Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	})
	defer session.Close()
	defer cancel() // before Close, which may wait for an event to be taken
	session.Prepare(setup)
	session.Respond(llm.Prompt{})
	for {
		select {
		case <-ctx.Done():
			return llm.ReplyDone{}, ctx.Err()
		case event := <-events:
			switch event := event.(type) {
			case llm.ReplyDone:
				return event, nil
			case llm.Lost:
				return llm.ReplyDone{}, event.Err
			default:
				take(event)
			}
		}
	}
}
