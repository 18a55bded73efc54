package aftercall

import (
	"github.com/callengine/callengine/event"
	"github.com/callengine/callengine/internal/node/store"
	"github.com/callengine/callengine/internal/text/contact"
)

func contactOf(record store.Record) string {
	return contact.Identify(startOf(record).Contact, record.From)
}

// startOf is empty if the call's first event cannot be read.
func startOf(record store.Record) event.CallStarted {
	if len(record.Events) > 0 {
		first, _ := record.Events[0].Decode()
		if started, ok := first.(*event.CallStarted); ok {
			return *started
		}
	}
	return event.CallStarted{}
}
