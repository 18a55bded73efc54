package openai

import (
	"slices"
	"time"

	"github.com/callengine/callengine/audio"
)

// spokenItems are the model's latest messages, kept so that they can be cut.
type spokenItems struct {
	out   *outbox
	items []*spokenItem
}

// spokenItem is a message of the model's.
type spokenItem struct {
	id        string
	reply     *reply
	converter *audio.Converter
	size      int  // bytes of audio that the server holds
	hasWords  bool // some of its transcript has been reported
	ended     bool // its response has
	whole     bool // the server's text goes no further than its audio
	cut       bool
	heard     time.Duration // if cut
}

func (s *spokenItems) find(id string) *spokenItem {
	for _, item := range slices.Backward(s.items) {
		if item.id == id {
			return item
		}
	}
	return nil
}

// of returns a message of a reply, which may be new. format is the engine's.
func (s *spokenItems) of(reply *reply, id string, format audio.Format) *spokenItem {
	if item := s.find(id); item != nil && item.reply == reply {
		return item
	}
	item := &spokenItem{id: id, reply: reply}
	if s.out.wire != format {
		item.converter = audio.NewConverter(s.out.wire, format)
	}
	if len(s.items) == maxRemembered {
		s.items = slices.Delete(s.items, 0, 1)
	}
	s.items = append(s.items, item)
	reply.own(id)
	return item
}

// end sends the cuts that waited for a reply to end.
func (s *spokenItems) end(reply *reply, completed bool) {
	for _, item := range slices.Clone(s.items) {
		if item.reply == reply {
			item.ended, item.converter, item.whole = true, nil, completed
			if item.cut {
				s.sendCut(item)
			}
		}
	}
}

// remove takes all of a reply that has ended out of the conversation.
func (s *spokenItems) remove(reply *reply) {
	s.items = slices.DeleteFunc(s.items, func(item *spokenItem) bool { return item.reply == reply })
	for _, id := range reply.items {
		s.out.deleteItem(tagRetract, id)
	}
	reply.items = nil
}

// cut waits for the item's response to end: a truncate sent earlier cuts the
// audio but leaves the model believing that it said every word.
func (s *spokenItems) cut(id string, heard time.Duration) {
	item := s.find(id)
	if item == nil || item.cut && heard >= item.heard {
		return
	}
	item.cut, item.heard = true, heard
	if item.ended {
		s.sendCut(item)
	}
}

func (s *spokenItems) sendCut(item *spokenItem) {
	length := s.out.wire.Duration(item.size).Truncate(time.Millisecond)
	end := min(item.heard.Truncate(time.Millisecond), length)
	switch {
	case end <= 0:
		s.items = slices.DeleteFunc(s.items, func(other *spokenItem) bool { return other == item })
		item.reply.items = slices.DeleteFunc(item.reply.items, func(id string) bool { return id == item.id })
		s.out.deleteItem(tagCut, item.id)
	case end < length || !item.whole:
		item.size, item.whole = s.out.wire.Size(end), true
		s.out.send(clientEvent{
			Type: "conversation.item.truncate", EventID: s.out.newID(tagCut),
			ItemID: item.id, ContentIndex: new(0), AudioEndMS: end.Milliseconds(),
		})
	}
}
