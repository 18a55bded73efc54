package aftercall

import (
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/text/contact"
)

func contactOf(record store.Record) string {
	if len(record.Events) > 0 {
		first, _ := record.Events[0].Decode() // what cannot be read names no contact
		if started, ok := first.(*event.CallStarted); ok {
			return contact.Identify(started.Contact, record.From)
		}
	}
	return contact.Identify("", record.From)
}
