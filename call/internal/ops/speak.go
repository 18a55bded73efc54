package ops

import (
	"context"
	"fmt"
	"strings"

	"github.com/callengine/callengine/call/internal/clips"
	"github.com/callengine/callengine/call/internal/floor"
	"github.com/callengine/callengine/call/internal/loop"
	"github.com/callengine/callengine/call/internal/visit"
	"github.com/callengine/callengine/internal/line/carrier"
	"github.com/callengine/callengine/internal/template"
)

// say has the words rendered and queued, and reports whether the list must wait for
// that. It does not wait until they have been heard: an entering agent has no line yet.
func (r *Runner) say(l *List, text string) (waits bool) {
	if text = strings.TrimSpace(text); text == "" || r.ended {
		return false
	}
	if r.Line.TextOnly {
		r.seats.Recite(l.Visit, nil, text, floor.Hangup)
		return false
	}
	order, yields := r.Voice.OrderOf(l.Visit.Agent, text), floor.Sentence
	if l.unstoppable {
		yields = floor.Hangup
	}
	render := func(ctx context.Context) (*clips.Clip, error) { return r.Voice.Cache.Await(ctx, order) }
	loop.Beside(r.loop, 0, render, func(clip *clips.Clip, err error) {
		switch {
		case r.ended:
		case err != nil:
			l.err = fmt.Errorf("the words of `say` could not be rendered: %w", err)
		default:
			r.seats.Recite(l.Visit, clip.Sound, clip.Words, yields)
		}
		r.goOn(l)
	})
	return true
}

func (r *Runner) press(text string) error {
	keys, err := carrier.Keys(text)
	if err == nil && !r.ended {
		r.Line.Dialpad.Press(keys, r.seats.Active.Playout.Last())
	}
	return err
}

// RehearseVoicemail has the words of an agent's on_voicemail rendered ahead of the beep.
func (r *Runner) RehearseVoicemail(v *visit.Visit) {
	scope := r.values.Scope(v)
	for _, operation := range v.Agent.OnVoicemail {
		text := strings.TrimSpace(operation.Say.Fill(scope))
		if text != "" && !visit.Reads(operation.Say.Refs(), template.RootResult, template.RootStatus) {
			r.Voice.Cache.Get(r.Voice.OrderOf(v.Agent, text))
		}
	}
}

// Voicemail runs an agent's on_voicemail. It may be Done when it returns.
func (r *Runner) Voicemail(v *visit.Visit) *List {
	return r.start(&List{Visit: v, name: "on_voicemail", operations: v.Agent.OnVoicemail, unstoppable: true})
}
