package scripted

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"
)

// conversation is the items of a session, in order.
type conversation struct {
	items   []Item
	created int // conversation.item.create events so far
}

// index searches from the end, where nearly all changes are.
func (c *conversation) index(id string) int {
	for i := len(c.items) - 1; i >= 0; i-- {
		if c.items[i].ID == id {
			return i
		}
	}
	return -1
}

// before is the id ahead of a place, as previous_item_id gives it.
func (c *conversation) before(index int) any {
	if index <= 0 {
		return nil
	}
	return c.items[index-1].ID
}

func (c *conversation) withCallID(kind Kind, callID string) int {
	return slices.IndexFunc(c.items, func(it Item) bool { return it.Kind == kind && it.CallID == callID })
}

// wire is the item as events show it.
func (it Item) wire(status string) object {
	o := object{"id": it.ID, "type": it.Kind, "status": status}
	switch it.Kind {
	case ToolCall:
		o["name"], o["call_id"], o["arguments"] = it.Name, it.CallID, it.Text
		return o
	case ToolResult:
		o["call_id"], o["output"] = it.CallID, it.Text
		return o
	}
	o["type"], o["role"] = "message", it.Kind
	if it.Commentary {
		o["phase"] = "commentary"
	}
	switch {
	case status == "in_progress":
		o["content"] = []object{}
	case it.Kind == Assistant && it.spoken:
		o["content"] = []object{{"type": "output_audio", "transcript": it.Text}}
	case it.Kind == Assistant:
		o["content"] = []object{{"type": "output_text", "text": it.Text}}
	case it.spoken:
		o["content"] = []object{{"type": "input_audio", "transcript": nil}}
	default:
		o["content"] = []object{{"type": "input_text", "text": it.Text}}
	}
	return o
}

func (it Item) status() string {
	if it.Incomplete {
		return "incomplete"
	}
	return "completed"
}

// utterance is one audio part of a caller's item.
type utterance struct {
	text   string
	length time.Duration
}

// readItem reads an item that the grammar has passed.
func (s *Session) readItem(o object) Item {
	it := Item{ID: cmp.Or(text(o, "id"), s.newID("item")), Kind: Kind(cmp.Or(text(o, "role"), text(o, "type"))), FromClient: true}
	switch it.Kind {
	case ToolCall:
		it.Name, it.CallID, it.Text = text(o, "name"), cmp.Or(text(o, "call_id"), s.newID("call")), text(o, "arguments")
		return it
	case ToolResult:
		it.CallID, it.Text = text(o, "call_id"), text(o, "output")
		return it
	}
	var texts []string
	for _, part := range get[[]any](o, "content") {
		part := part.(object)
		words := text(part, "text")
		if encoded, spoken := part["audio"].(string); spoken {
			sound, _ := base64.StdEncoding.DecodeString(encoded)
			u := s.understand(sound, it)
			words = u.text
			it.Audio, it.spoken = it.Audio+u.length, true
			if s.server.options.Record {
				s.log.ItemAudio[it.ID] = append(s.log.ItemAudio[it.ID], sound...)
			}
		}
		texts = append(texts, words)
	}
	it.Text = strings.Join(texts, "\n")
	return it
}

func (s *Session) createItem(event object) *refusal {
	if s.history.created++; s.history.created == s.faults.DropAtItem {
		s.link.drop()
		return nil
	}
	if id := text(event, "item", "id"); id != "" && s.history.index(id) >= 0 {
		return refuse("item_create_duplicate_item_id", "item.id", "An item with id '%s' already exists.", id)
	}
	place := len(s.history.items)
	if previous, given := event["previous_item_id"].(string); given {
		if place = s.history.index(previous) + 1; place == 0 && previous != "root" {
			return refuse("item_create_invalid_previous_item_id", "previous_item_id", "No item has the id '%s'.", previous)
		}
	}
	it := s.readItem(child(event, "item"))
	if it.Kind == ToolResult {
		call := s.history.withCallID(ToolCall, it.CallID)
		if call < 0 {
			return refuse("invalid_tool_call_id", "", "Tool call ID '%s' not found in conversation.", it.CallID).withoutEventID()
		}
		it.Name = s.history.items[call].Name
		if s.history.withCallID(ToolResult, it.CallID) >= 0 {
			s.violation("a second result for " + it.CallID) // the service stores both
		}
		if s.server.options.Record {
			s.log.Results[it.CallID] = append(s.log.Results[it.CallID], it.Text)
		}
	}
	s.insertItem(place, it) // the service transcribes only what is committed
	return nil
}

func (s *Session) insertItem(place int, it Item) {
	s.history.items = slices.Insert(s.history.items, place, it)
	event := object{"previous_item_id": s.history.before(place), "item": it.wire("completed")}
	s.link.send("conversation.item.added", event)
	s.link.send("conversation.item.done", event)
}

func (s *Session) findItem(verb, id string) (int, *refusal) {
	i := s.history.index(id)
	if i < 0 {
		return i, refuse("item_"+verb+"_invalid_item_id", "item_id", "No item has the id '%s'.", id)
	}
	return i, nil
}

func (s *Session) deleteItem(id string) *refusal {
	i, refused := s.findItem("delete", id)
	if s.replies.making(id) {
		s.violation("delete of " + id + " before its response.done, which is not known to work")
	}
	if refused == nil {
		s.history.items = slices.Delete(s.history.items, i, i+1)
		s.link.send("conversation.item.deleted", object{"item_id": id})
	}
	return refused
}

func (s *Session) retrieveItem(id string) *refusal {
	i, refused := s.findItem("retrieve", id)
	if refused == nil {
		it := s.history.items[i]
		s.link.send("conversation.item.retrieved", object{"item": it.wire(it.status())})
	}
	return refused
}

func (s *Session) truncateItem(id string, end time.Duration) *refusal {
	i, refused := s.findItem("truncate", id)
	if refused != nil {
		return refused
	}
	it := &s.history.items[i]
	switch {
	case it.Kind != Assistant || !it.spoken:
		return refuse("unsupported_content_type", "", "Only the model's audio can be truncated.").withoutEventID()
	case end > it.Audio:
		return refuse("invalid_value", "audio_end_ms", "Audio content of %dms is already shorter than %dms.",
			it.Audio.Milliseconds(), end.Milliseconds()).withoutEventID()
	case s.replies.making(id):
		s.violation("truncate of " + id + " before its response.done, which leaves its text whole")
	case end < it.Audio:
		letters := []rune(it.Text)
		it.Text = string(letters[:int64(len(letters))*int64(end)/int64(it.Audio)])
	}
	it.Audio, it.Truncated = end, true
	s.link.send("conversation.item.truncated", object{"item_id": id, "content_index": 0, "audio_end_ms": end.Milliseconds()})
	return nil
}
