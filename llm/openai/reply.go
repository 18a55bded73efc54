package openai

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/callengine/callengine/llm"
)

var errNoSound = errors.New("the model answered in text, with no audio")

// reply is one response, and turns its output into events.
type reply struct {
	id             string
	report         func(llm.Event)
	items          []string        // that it has in the conversation
	finished       map[string]bool // by call id, for each tool call that has started
	hasSound, text bool
	called         bool
	textOnly       bool // so its text needs no sound
}

func (r *reply) own(itemID string) {
	if itemID != "" && len(r.items) < maxRemembered && !slices.Contains(r.items, itemID) {
		r.items = append(r.items, itemID)
	}
}

func (r *reply) onAudio(item *spokenItem, data []byte) {
	item.size += len(data)
	if item.converter != nil {
		data = item.converter.Convert(make([]byte, 0, len(data)), data)
	}
	if len(data) > 0 {
		r.hasSound = true
		r.report(llm.Audio{ItemID: item.id, Data: data})
	}
}

func (r *reply) onWords(item *spokenItem, text string) {
	if text != "" {
		item.hasWords, r.text = true, true
		r.report(llm.Words{ItemID: item.id, Text: text})
	}
}

// onText takes text that has no sound.
func (r *reply) onText(item *spokenItem, event *serverEvent) {
	switch {
	case !r.textOnly:
		r.text = r.text || event.Delta != "" || event.Text != ""
		item.cut = true // nobody will hear it
	case item.hasWords:
		r.onWords(item, event.Delta)
	default:
		r.onWords(item, cmp.Or(event.Delta, event.Text))
	}
}

func (r *reply) onItem(item serverItem, completed bool) {
	r.own(item.ID)
	finished, started := r.finished[item.CallID]
	if item.Type != "function_call" || item.Name == "" || finished || !started && len(r.finished) == maxRemembered {
		return
	}
	r.finished[item.CallID] = completed
	if !started {
		r.report(llm.ToolStarted{CallID: item.CallID, Name: item.Name})
	}
	if completed {
		r.called = true
		r.report(llm.ToolCalled{CallID: item.CallID, Arguments: item.Arguments})
	}
}

// outcome reads the response's last event. stopped says that the client asked for its end.
func (r *reply) outcome(response *response, stopped bool) llm.ReplyDone {
	for _, item := range response.Output {
		r.onItem(item, item.Status == "completed")
	}
	done := llm.ReplyDone{Cancelled: response.Status == "cancelled" || stopped, Usage: response.Usage.tokens()}
	gave := r.hasSound || r.called || r.textOnly && r.text
	switch details := response.StatusDetails; {
	case response.Status == "failed":
		done.Err = fmt.Errorf("the reply failed: %w", details.Error.err())
	case done.Cancelled:
	case response.Status == "incomplete":
		if done.CutShort = cmp.Or(details.Reason, "no reason given"); !gave {
			done.Err = fmt.Errorf("the reply ended before it began (%s)", done.CutShort)
		}
	case gave:
	case r.text:
		done.Err = errNoSound
	default:
		done.Silent = len(r.finished) == 0
	}
	return done
}
