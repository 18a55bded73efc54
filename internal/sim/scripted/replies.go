package scripted

import (
	"maps"
	"slices"
	"time"
)

// replies are a session's responses under way: at most one in the
// conversation, and any number out of band.
type replies struct {
	running []*response
	waiting []func() // for the one in the conversation to end
	begun   int
	last    *response // in the conversation, until it is retracted
	cached  int       // input tokens of the last one, which the next finds cached
}

func (r *replies) find(match func(*response) bool) *response {
	if i := slices.IndexFunc(r.running, match); i >= 0 {
		return r.running[i]
	}
	return nil
}

func (r *replies) active() *response {
	return r.find(func(p *response) bool { return !p.context.OutOfBand })
}

// making reports whether an item belongs to a response under way.
func (r *replies) making(itemID string) bool {
	active := r.active()
	return active != nil && slices.ContainsFunc(active.outputs, func(o *output) bool { return o.ID == itemID })
}

func (r *replies) whenFree(start func()) {
	r.waiting = append(r.waiting, start)
	r.remove(nil)
}

func (r *replies) remove(ended *response) {
	r.running = slices.DeleteFunc(r.running, func(p *response) bool { return p == ended })
	for len(r.waiting) > 0 && r.active() == nil {
		start := r.waiting[0]
		r.waiting = r.waiting[1:]
		start()
	}
}

func (s *Session) createResponse(params object) *refusal {
	c := s.context()
	_, c.Cued = params["instructions"]
	c.OutOfBand = text(params, "conversation") == "none"
	if active := s.replies.active(); active != nil && !c.OutOfBand {
		return refuse("conversation_already_has_active_response", "",
			"Conversation already has an active response in progress: %s.", active.id).withoutBlame()
	}
	change := maps.Clone(params)
	delete(change, "input")
	own, refused := s.changed("response", change)
	if refused != nil {
		return refused
	}
	c.Config = own.Config
	if input, given := params["input"].([]any); given {
		if c.Items, refused = s.readInput(input); refused != nil {
			return refused
		}
	}
	s.startReply(own, c, params["metadata"], s.server.options.Script)
	return nil
}

func (s *Session) readInput(input []any) ([]Item, *refusal) {
	var items []Item
	for _, element := range input {
		o := element.(object)
		if text(o, "type") != "item_reference" {
			items = append(items, s.readItem(o))
		} else if i := s.history.index(text(o, "id")); i >= 0 {
			items = append(items, s.history.items[i])
		} else {
			return nil, refuse("invalid_value", "response.input", "No item has the id '%s'.", text(o, "id"))
		}
	}
	return items, nil
}

func (s *Session) startReply(own settings, c Context, metadata any, script Script) {
	r := &response{session: s, id: s.newID("resp"), settings: own, context: c, metadata: metadata, clock: time.Now()}
	if r.failure = s.server.limitError(c.Model); r.failure != nil {
		r.reply, s.replies.last = Reply{Outcome: Failed, Delay: -r.profile().FirstAudio}, nil
	} else {
		r.reply = unlocked(s, func() Reply { return script(c) })
		if s.replies.begun++; !c.OutOfBand {
			s.replies.last = r
		}
	}
	s.replies.running = append(s.replies.running, r)
	if s.server.options.Record {
		r.logged = len(s.log.Replies)
		s.log.Replies = append(s.log.Replies, ReplyRecord{Context: c, Reply: r.reply, Started: r.clock, Status: "in_progress"})
	}
	r.start()
}

func (s *Session) retractLast() {
	r := s.replies.last
	if r == nil {
		return
	}
	s.replies.last = nil
	s.replies.begun--
	if s.server.options.Record {
		s.log.Replies[r.logged].Retracted = true
	}
	if r.reply.Undo != nil {
		unlocked(s, func() any { r.reply.Undo(); return nil })
	}
}

func (s *Session) cancelResponse(id string) *refusal {
	r, code := s.replies.active(), "response_cancel_not_active"
	if id != "" {
		r, code = s.replies.find(func(p *response) bool { return p.id == id }), "response_cancel_not_found"
	}
	if r == nil {
		return refuse(code, "", "Cancellation failed: no such response is under way.").withoutBlame()
	}
	r.cancel("client_cancelled")
	return nil
}
