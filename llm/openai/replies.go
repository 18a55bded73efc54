package openai

import (
	"cmp"

	"github.com/callengine/callengine/audio"
	"github.com/callengine/callengine/llm"
)

// maxRemembered is how many spoken items can be cut, how many turns forgotten,
// and how many items one reply may make.
const maxRemembered = 256

// replies asks for responses, follows them and stops them. The server allows
// one at a time, and starts them by itself as well unless the engine has the turns.
type replies struct {
	out          *outbox
	report       func(llm.Event)
	spoken       spokenItems
	format       audio.Format
	instructions string
	follows      bool // the engine has the turns
	textOnly     bool // the caller reads

	queued    *llm.Prompt // waits for a stopped reply to end, and for what must be deleted first
	withdrawn int         // queued requests that were stopped, and are owed their events
	requested bool        // response.create was sent, and no response has started since
	current   *reply
	last      *reply // has ended, and no other has been asked for
	stopping  stopping
	retracted bool // the current or requested reply
}

// stopping is how far the cancelling of the current or requested reply has come.
type stopping uint8

const (
	notStopping stopping = iota
	stopBlind            // response.cancel was sent before the response had an id
	stopMissed           // and it found nothing to cancel
	stopSent
)

func (r *replies) busy() bool { return r.requested || r.current != nil }

// request leaves the sending to advance.
func (r *replies) request(prompt llm.Prompt) {
	if r.busy() && r.stopping == notStopping {
		return
	}
	if r.queued == nil && r.follows {
		r.out.hold()
	}
	r.queued, r.last = &prompt, nil
}

// advance sends a request that need wait no longer. settled says that the
// conversation is as the engine has asked.
func (r *replies) advance(settled bool) {
	if r.busy() {
		return
	}
	for ; r.withdrawn > 0; r.withdrawn-- {
		r.report(llm.ReplyStarted{})
		r.report(llm.ReplyDone{Cancelled: true})
	}
	if r.queued != nil && settled {
		r.out.send(clientEvent{Type: "response.create", EventID: r.out.newID(tagReply), Response: responseConfig(r.instructions, *r.queued)})
		r.queued, r.requested = nil, true
	}
}

func (r *replies) cancel() {
	if r.queued != nil && r.follows {
		r.withdrawn++
	}
	r.queued = nil
	if r.busy() && r.stopping == notStopping {
		r.sendCancel()
	}
}

func (r *replies) retract() {
	switch {
	case r.queued != nil || r.withdrawn > 0: // the server has not heard of it
	case r.busy():
		r.retracted = true
	case r.last != nil:
		r.spoken.remove(r.last)
	}
	r.cancel()
}

func (r *replies) sendCancel() {
	event := clientEvent{Type: "response.cancel"}
	if r.retracted {
		event.EventID = r.out.newID(tagRetract)
	}
	r.stopping = stopBlind
	if r.current != nil {
		r.stopping, event.ResponseID = stopSent, r.current.id
	}
	r.out.send(event)
}

// becomeIdle follows the end of a reply, or of a request that came to nothing.
func (r *replies) becomeIdle() {
	r.requested, r.current, r.stopping, r.retracted = false, nil, notStopping, false
}

// onRace deals with an error that only says that the server moved first, and
// reports whether e is one.
func (r *replies) onRace(e *serverError) bool {
	switch {
	case e.alreadyReplying():
		if r.stopping == notStopping {
			r.requested = false
		}
	case e.nothingToCancel():
		if r.stopping == stopBlind {
			if r.stopping = stopMissed; r.current != nil {
				r.sendCancel()
			}
		}
	default:
		return false
	}
	return true
}

// onRefused turns a refused request into a failed reply, which the engine
// knows how to retry.
func (r *replies) onRefused(err error) {
	if !r.requested {
		r.report(llm.Problem{Err: err})
		return
	}
	r.report(llm.ReplyStarted{})
	r.report(llm.ReplyDone{Cancelled: r.stopping != notStopping, Err: err})
	r.becomeIdle()
}

// onDoubt follows an error that may have been about response.create. To wait
// for a response that never comes would leave the session mute for good.
func (r *replies) onDoubt(err error) {
	if r.follows { // whose engine counts on an end to each request
		r.onRefused(err)
		return
	}
	if r.requested {
		r.becomeIdle()
	}
	r.report(llm.Problem{Err: err})
}

func (r *replies) handle(event *serverEvent) {
	if event.Type == "response.created" {
		r.start(event.Response.ID)
		return
	}
	reply := r.current
	if id := cmp.Or(event.ResponseID, event.Response.ID); reply == nil || id != "" && id != reply.id {
		return
	}
	item := func() *spokenItem { return r.spoken.of(reply, event.ItemID, r.format) }
	switch event.Type {
	case audioDelta:
		reply.onAudio(item(), event.audio)
	case "response.output_audio_transcript.delta":
		reply.onWords(item(), event.Delta)
	case "response.output_audio_transcript.done":
		if !item().hasWords {
			reply.onWords(item(), event.Transcript)
		}
	case "response.output_text.delta", "response.output_text.done":
		reply.onText(item(), event)
	case "response.output_item.added":
		if reply.onItem(event.Item, false); event.Item.Phase == "commentary" {
			reply.report(llm.Preamble{ItemID: event.Item.ID})
		}
	case "response.output_item.done":
		reply.onItem(event.Item, event.Item.Status == "completed")
	case "response.done":
		r.finish(&event.Response)
	}
}

func (r *replies) start(id string) {
	if r.current != nil {
		// The server has moved on without closing the last response.
		r.finish(&response{Status: "cancelled"})
		r.queued = nil
	}
	r.requested, r.last = false, nil
	r.current = &reply{id: id, textOnly: r.textOnly, finished: map[string]bool{}, report: func(event llm.Event) {
		if !r.retracted {
			r.report(event)
		}
	}}
	r.report(llm.ReplyStarted{})
	if r.stopping == stopMissed {
		r.sendCancel()
	}
}

func (r *replies) finish(response *response) {
	r.report(r.current.outcome(response, r.stopping != notStopping))
	if r.retracted {
		r.spoken.remove(r.current)
	} else {
		r.spoken.end(r.current, response.Status == "completed")
	}
	if r.queued == nil && r.withdrawn == 0 {
		r.last = r.current
	}
	r.becomeIdle()
}
