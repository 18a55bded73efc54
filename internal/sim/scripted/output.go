package scripted

// output is an item that a response is making, and sends the events that show it.
type output struct {
	Item
	response *response
	index    int
	closed   bool
}

func (r *response) open(it Item) *output {
	s := r.session
	it.ID, it.Incomplete = s.newID("item"), true
	o := &output{Item: it, response: r, index: len(r.outputs)}
	r.outputs = append(r.outputs, o)
	shown := it.wire("in_progress")
	s.link.send("response.output_item.added", object{"response_id": r.id, "output_index": o.index, "item": shown})
	if !r.context.OutOfBand {
		s.link.send("conversation.item.added", object{"previous_item_id": s.history.before(len(s.history.items)), "item": shown})
		s.history.items = append(s.history.items, it)
	}
	if it.Kind == Assistant {
		o.send("response.content_part.added", object{"part": o.part()})
	}
	return o
}

func (o *output) send(kind string, event object) {
	event["response_id"], event["item_id"], event["output_index"] = o.response.id, o.ID, o.index
	if o.Kind == ToolCall {
		event["call_id"] = o.CallID
	} else {
		event["content_index"] = 0
	}
	o.response.session.link.send(kind, event)
}

func (o *output) part() object {
	if o.spoken {
		return object{"type": "audio", "transcript": o.Text}
	}
	return object{"type": "text", "text": o.Text}
}

// store changes the conversation's copy, which the client may have truncated
// or deleted.
func (o *output) store(change func(*Item)) {
	change(&o.Item)
	history := &o.response.session.history
	if i := history.index(o.ID); i >= 0 {
		change(&history.items[i])
	}
}

func (o *output) addText(delta string) {
	if delta == "" {
		return
	}
	o.store(func(it *Item) { it.Text += delta })
	kind := "response.output_text.delta"
	if o.Kind == ToolCall {
		kind = "response.function_call_arguments.delta"
	} else if o.spoken {
		kind = "response.output_audio_transcript.delta"
	}
	o.send(kind, object{"delta": delta})
}

func (o *output) addSound(sound []byte) {
	if len(sound) == 0 {
		return
	}
	r := o.response
	o.store(func(it *Item) { it.Audio += r.settings.Output.Duration(len(sound)) })
	r.session.spoke = true
	r.session.link.sendAudio(r.id, o.ID, o.index, sound)
}

// close sends the same events for an unfinished item as for a finished one:
// only its status tells them apart.
func (o *output) close(finished bool) {
	if o.closed {
		return
	}
	o.closed = true
	o.store(func(it *Item) { it.Incomplete = !finished })
	switch {
	case o.Kind == ToolCall:
		o.send("response.function_call_arguments.done", object{"name": o.Name, "arguments": o.Text})
	case o.spoken:
		o.send("response.output_audio.done", object{})
		o.send("response.output_audio_transcript.done", object{"transcript": o.Text})
	default:
		o.send("response.output_text.done", object{"text": o.Text})
	}
	if o.Kind == Assistant {
		o.send("response.content_part.done", object{"part": o.part()})
	}
	s, shown := o.response.session, o.wire(o.status())
	s.link.send("conversation.item.done", object{"previous_item_id": s.history.before(s.history.index(o.ID)), "item": shown})
	s.link.send("response.output_item.done", object{"response_id": o.response.id, "output_index": o.index, "item": shown})
}
